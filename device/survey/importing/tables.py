"""Tables that users bring, as CSV or xlsx in any locale: the one reader that all imports share."""

import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from survey.errors import SurveyError
from survey.importing.sheets import SheetRow, is_filled, read_sheets
from survey.names import tidy

log = logging.getLogger(__name__)

MAX_ROWS = 200_000
MAX_CELL_CHARACTERS = 32_767
_TOTALS = ("total", "totaal", "summe", "gesamt")
MISSING = {"", "na", "n/a", "-", "–", "?", "null", "nan", "unknown", "#n/a"}
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"-?\d{1,3}(?P<group>[., '’])\d{3}(?:(?P=group)\d{3})*(?P<decimals>(?!(?P=group))[.,]\d+)?"
)

Columns = Mapping[str, Sequence[str]]
"""Each field's accepted headings, in lower case and letters only."""
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class TableRow:
    where: str
    cells: dict[str, Any]
    decimal_mark: str | None = "."
    """None if the file does not show which it uses."""
    headings: Mapping[str, str] | None = None

    def text(self, field: str) -> str:
        value = self.cells.get(field)
        if isinstance(value, date | time):
            raise ValueError(
                f"{field} is the date {value}; format the column as text and type it again"
            )
        text = (
            ""
            if value is None
            else str(
                int(value) if isinstance(value, float) and value.is_integer() else value
            )
        )
        if len(text) > MAX_CELL_CHARACTERS:
            raise ValueError(
                f"{field} is over the limit of {MAX_CELL_CHARACTERS:,} characters"
            )
        return tidy(text)

    def number(self, field: str, may_be_thousands: bool = True) -> float | None:
        text = self.text(field).replace("−", "-").removesuffix("°")
        if text.lower() in MISSING:
            return None
        if isinstance(self.cells[field], str):
            if (grouped := _GROUPED.fullmatch(text)) and (
                grouped["decimals"] or grouped["group"] not in ".,"
            ):
                text = text.replace(grouped["group"], "")
            elif (
                may_be_thousands
                and _COULD_BE_THOUSANDS.fullmatch(text)
                and text[-4] != self.decimal_mark
            ):
                raise ValueError(
                    f"{field} {text} could be a decimal or thousands; write {text}0 or {text[:-4]}{text[-3:]}"
                )
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise ValueError(f"{field} {text!r} is not a decimal number")
        return number


def heading_key(heading: object) -> str:
    """Without case, spacing, or a unit in brackets."""
    return re.sub(
        r"[(\[].*|[\W\d_]", "", tidy(str(heading)[:200]).casefold().replace("μ", "u")
    )


def field_of(heading: object, columns: Columns) -> str | None:
    key = heading_key(heading) if heading else ""
    return next((field for field, headings in columns.items() if key in headings), None)


def read_table(path: Path, columns: Columns, required: int = 1) -> list[TableRow]:
    """The header is the row, among the first 50 filled, with the most known headings; that also tells the separator.

    One of the first `required` fields must be in it.
    """
    needed = list(columns)[:required]
    candidates = []
    for separator, rows in read_sheets(path):
        for index, line in enumerate(top := list(islice(rows, 50))):
            if set(needed).intersection(
                fields := [field_of(cell, columns) for cell in line.cells]
            ):
                candidates.append(
                    (len(set(fields) - {None}), separator, index, top, rows)
                )
    if not candidates:
        raise SurveyError(
            f"{path}: no column is headed {' or '.join(columns[needed[0]][:2])}"
        )
    _, separator, index, top, rest = max(candidates, key=lambda candidate: candidate[0])
    header, body = top[index].cells, top[index + 1 :] + list(islice(rest, MAX_ROWS + 1))
    require_few_rows(path, len(body))
    if (last := [*top, *body][-1]).open_quote:
        raise SurveyError(
            f"{path} row {last.number} opens a quote that is never closed"
        )
    places = places_of(path, header, columns)
    if unread := [
        tidy(str(cell))[:40]
        for place, cell in enumerate(header)
        if is_filled(cell) and place not in places.values()
    ]:
        log.warning(
            "%s: these columns are not read: %s",
            path,
            ", ".join(map(repr, unread[:20])),
        )
    mark, headings = (
        _decimal_mark(body, separator),
        {field: str(header[place]) for field, place in places.items()},
    )
    table = []
    for number, row, *_ in body:
        if separator and len(row) > top[index].width:
            raise SurveyError(
                f"{path} row {number} has more cells than the header; put quotes round values with '{separator}'"
            )
        cells = {
            field: row[place] if place < len(row) else None
            for field, place in places.items()
        }
        name = next(filter(is_filled, [*map(cells.get, needed), *row]))
        if (
            any(map(is_filled, cells.values()))
            and row != header
            and str(name).strip(" :").lower() not in _TOTALS
        ):
            table.append(TableRow(f"{path} row {number}", cells, mark, headings))
    return table


def require_few_rows(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise SurveyError(f"{path} is over the limit of {MAX_ROWS:,} rows")


def convert_rows(
    path: Path, rows: Sequence[TableRow], convert: Callable[[TableRow], T]
) -> list[T]:
    """All of them, or an error that lists the bad ones."""
    results, problems = [], []
    for row in rows:
        try:
            results.append(convert(row))
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems or not results:
        more = [f"and {len(problems) - 50} more"] * (len(problems) > 50)
        raise SurveyError(
            "\n".join(
                [
                    *(problems[:50] or [f"{path} has no rows"]),
                    *more,
                    "Nothing was imported.",
                ]
            )
        )
    return results


def places_of(path: Path, header: Sequence[Any], columns: Columns) -> dict[str, int]:
    """Each field's column. Its own name outranks its other headings, as "Notes" does "Comment"."""
    fields, places = [field_of(cell, columns) for cell in header], {}
    for field in filter(None, dict.fromkeys(fields)):
        found = [place for place, other in enumerate(fields) if other == field]
        best = [
            place for place in found if heading_key(header[place]) == columns[field][0]
        ] or found
        if len(best) > 1:
            raise SurveyError(
                f"{path}: two columns could be {field}; rename or remove one"
            )
        places[field] = best[0]
    return places


def _decimal_mark(rows: Sequence[SheetRow], separator: str) -> str | None:
    """The one that the unambiguous numbers use, or else the one that goes with the separator."""
    cells = (
        cell.strip() for row in rows for cell in row.cells if isinstance(cell, str)
    )
    marks = {
        m[1]
        for cell in cells
        if (m := re.fullmatch(r"-?\d+([.,])\d+", cell))
        and not _COULD_BE_THOUSANDS.fullmatch(cell)
    }
    return (
        marks.pop()
        if len(marks) == 1
        else None
        if marks
        else {",": ".", ";": ","}.get(separator)
    )
