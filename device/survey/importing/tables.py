"""The reader that all imports share: it finds a table's header, columns and rows."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from survey.errors import SurveyError
from survey.importing.cells import TableRow, decimal_mark_of
from survey.importing.sheets import Sheet, SheetRow, is_filled, read_sheets
from survey.names import tidy

log = logging.getLogger(__name__)

MAX_ROWS = 200_000
HEADER_SEARCH_ROWS = 50
MAX_PROBLEMS_SHOWN = 50
_TOTALS = ("total", "totaal", "summe", "gesamt")

Columns = Mapping[str, Sequence[str]]
"""This maps each field to its accepted headings, as `heading_key` gives them.

The first heading is the field's own name, and the others are synonyms.
"""


@dataclass(frozen=True, slots=True)
class _HeaderCandidate:
    """A row that could be the header."""

    row: SheetRow
    known_fields: int
    sheet: Sheet
    rows_below: list[SheetRow]
    """The search has taken these from `sheet.rows` already."""


def read_table(
    path: Path, columns: Columns, name_fields: Sequence[str]
) -> list[TableRow]:
    """Read the rows of a CSV file or an xlsx workbook.

    The header must have at least one of `name_fields`, the fields that can say what
    a row is about. Titles above the header, repeats of it and totals are skipped.
    """
    found = _find_header(path, columns, name_fields)
    header = found.row
    separator = found.sheet.separator
    body = [*found.rows_below, *islice(found.sheet.rows, MAX_ROWS + 1)]
    require_few_rows(path, len(body))
    if body and body[-1].open_quote:
        raise SurveyError(
            f"{path} row {body[-1].number} opens a quote that is never closed"
        )

    column_of = find_columns(path, header.cells, columns)
    _warn_of_unread_columns(path, header.cells, column_of)
    headings = {field: str(header.cells[column]) for field, column in column_of.items()}
    mark = decimal_mark_of((cell for row in body for cell in row.cells), separator)
    table = []
    for row in body:
        where = f"{path} row {row.number}"
        if separator and len(row.cells) > header.width:
            raise SurveyError(
                f"{where} has more cells than the header; "
                f"put quotes round values with '{separator}'"
            )
        cells = {
            field: row.cells[column] if column < len(row.cells) else None
            for field, column in column_of.items()
        }
        is_empty = not any(is_filled(cell) for cell in cells.values())
        if is_empty or row.cells == header.cells or _is_total(row, cells, name_fields):
            continue
        table.append(TableRow(where, cells, mark, headings))
    return table


def _find_header(
    path: Path, columns: Columns, name_fields: Sequence[str]
) -> _HeaderCandidate:
    """Find the row that has the most known headings, near the top of any sheet.

    A text file has a sheet for each separator, so this also decides its separator.
    """
    candidates = []
    for sheet in read_sheets(path):
        top = list(islice(sheet.rows, HEADER_SEARCH_ROWS))
        for index, row in enumerate(top):
            fields = {_field_of(cell, columns) for cell in row.cells} - {None}
            if fields.intersection(name_fields):
                below = top[index + 1 :]
                candidates.append(_HeaderCandidate(row, len(fields), sheet, below))
    if not candidates:
        examples = columns[name_fields[0]][:2]
        raise SurveyError(f"{path}: no column is headed {' or '.join(examples)}")
    return max(candidates, key=lambda candidate: candidate.known_fields)


def _is_total(row: SheetRow, cells: dict[str, Any], name_fields: Sequence[str]) -> bool:
    """Tell whether a row's name, or else its first filled cell, says "total"."""
    names = [cells.get(field) for field in name_fields]
    label = next(cell for cell in [*names, *row.cells] if is_filled(cell))
    return str(label).strip(" :").lower() in _TOTALS


def _warn_of_unread_columns(
    path: Path, header: Sequence[Any], column_of: dict[str, int]
) -> None:
    unread = [
        tidy(str(heading))[:40]
        for column, heading in enumerate(header)
        if is_filled(heading) and column not in column_of.values()
    ]
    if unread:
        listed = ", ".join(repr(heading) for heading in unread[:20])
        log.warning("%s: these columns are not read: %s", path, listed)


def heading_key(heading: object) -> str:
    """Reduce a heading to its letters, in lower case, without any unit in brackets."""
    text = tidy(str(heading)[:200]).casefold().replace("μ", "u")
    return re.sub(r"[(\[].*|[\W\d_]", "", text)


def _field_of(heading: object, columns: Columns) -> str | None:
    if not heading:
        return None
    key = heading_key(heading)
    for field, headings in columns.items():
        if key in headings:
            return field
    return None


def find_columns(path: Path, header: Sequence[Any], columns: Columns) -> dict[str, int]:
    """Return the index of the column of each field that the header has.

    A field's own name wins over its synonyms: "Notes" is read, and not "Comment".
    """
    matches: dict[str, list[int]] = {}
    for column, heading in enumerate(header):
        field = _field_of(heading, columns)
        if field:
            matches.setdefault(field, []).append(column)

    column_of = {}
    for field, found in matches.items():
        own_name = columns[field][0]
        exact = [column for column in found if heading_key(header[column]) == own_name]
        best = exact or found
        if len(best) > 1:
            raise SurveyError(
                f"{path}: two columns could be {field}; rename or remove one"
            )
        column_of[field] = best[0]
    return column_of


def require_few_rows(path: Path, rows: int) -> None:
    """Refuse a table that has more rows than the limit."""
    if rows > MAX_ROWS:
        raise SurveyError(f"{path} is over the limit of {MAX_ROWS:,} rows")


def process_rows(
    path: Path, rows: Sequence[TableRow], process: Callable[[TableRow], None]
) -> None:
    """Call `process` on every row, then report all its ValueErrors as one error."""
    if not rows:
        raise SurveyError(f"{path} has no rows\nNothing was imported.")
    problems = []
    for row in rows:
        try:
            process(row)
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems:
        lines = problems[:MAX_PROBLEMS_SHOWN]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - MAX_PROBLEMS_SHOWN} more")
        raise SurveyError("\n".join([*lines, "Nothing was imported."]))
