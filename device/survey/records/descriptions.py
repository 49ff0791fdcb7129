"""This module merges the rows that describe one site, plot or species.

A row states only some details, and names the earlier rows that it replaces. Each
detail is merged on its own, so rows from different copies add up, and what a row
leaves blank stays as it was. Statements that nobody has replaced are *standing*. If
several stand for one detail, the last one holds, but "sensitive" always wins.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

from survey.records.entries import Description, Logged

D = TypeVar("D", bound=Description)


def merged(rows: Sequence[Logged[D]]) -> D:
    """Return the description that one key's rows, oldest first, add up to."""
    fields: dict[str, Any] = {"replaces": None}
    if len(rows) > 1:
        for detail, statements in standing(rows).items():
            fields.update(holding(detail, statements).entry.details()[detail])
    return rows[-1].entry.model_copy(update=fields)


def standing(rows: Sequence[Logged[D]]) -> dict[str, list[Logged[D]]]:
    """Return, for each detail, the rows that state it and have not been replaced."""
    statements: dict[str, list[Logged[D]]] = {}
    for row in rows:
        for detail in row.entry.details():
            kept = [
                earlier
                for earlier in statements.get(detail, [])
                if not _replaces(row.entry, earlier, detail)
            ]
            statements[detail] = [*kept, row]
    return statements


def holding(detail: str, statements: Sequence[Logged[D]]) -> Logged[D]:
    """Return the one of a detail's standing statements that is in force."""
    protective = [row for row in statements if _protects(row.entry, detail)]
    return (protective or statements)[-1]


def disputed(rows: Sequence[Logged[D]]) -> dict[str, list[Logged[D]]]:
    """Return the standing statements of each detail on which they disagree."""
    return {
        detail: statements
        for detail, statements in standing(rows).items()
        if any(
            row.entry.details()[detail] != statements[0].entry.details()[detail]
            for row in statements[1:]
        )
    }


def replacing(entry: D, rows: Sequence[Logged[D]]) -> D:
    """Return a new entry, marked as replacing what these rows say of its details."""
    statements = standing(rows)
    stamps = {
        row.stamp for detail in entry.details() for row in statements.get(detail, [])
    }
    return entry.model_copy(update={"replaces": tuple(sorted(stamps))})


def news(entry: D, rows: Sequence[Logged[D]]) -> D | None:
    """Return an entry without the details that the rows already agree on.

    The result is None if it has nothing to add. Repeating an old value would put it
    in conflict with a change that another copy has made meanwhile. That is wanted only
    for "sensitive", which is therefore always stated again.
    """
    if not rows:
        return entry
    known = merged(rows).details()
    in_dispute = disputed(rows)
    details = [
        detail
        for detail, values in entry.details().items()
        if values != known.get(detail)
        or detail in in_dispute
        or _protects(entry, detail)
    ]
    return entry.stating_only(details) if details else None


def _replaces(entry: Description, earlier: Logged[Description], detail: str) -> bool:
    if entry.replaces is not None:
        return earlier.stamp in entry.replaces
    # A row of format 1 does not say what its author had seen. It is taken to follow
    # the others of that format, but is not trusted to have lifted a protection.
    return earlier.entry.replaces is None and not _protects(earlier.entry, detail)


def _protects(entry: Description, detail: str) -> bool:
    """Tell whether this detail of an entry marks a site or species as sensitive."""
    if detail != "sensitive":
        return False
    return entry.details()[detail] == {"sensitive": True}
