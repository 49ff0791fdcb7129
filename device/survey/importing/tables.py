"""The reader that all imports share: it finds a table's header, columns and rows."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from survey.errors import SurveyError
from survey.importing.cells import TableRow, decimal_mark_of
from survey.importing.furniture import data_rows
from survey.importing.sheets import Sheet, SheetRow, is_filled, read_sheets
from survey.names import tidy

log = logging.getLogger(__name__)

MAX_ROWS = 200_000
HEADER_SEARCH_ROWS = 50
MAX_PROBLEMS_SHOWN = 50
_TOTALS = (
    *("total", "totals", "subtotal", "grand total", "sum", "mean", "average"),
    *("totaal", "eindtotaal", "gemiddelde", "summe", "gesamt", "mittelwert"),
)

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
    a row is about. A workbook's table may be spread over several sheets. Titles above
    the header, repeats of it and totals are skipped.
    """
    headers = _find_headers(path, columns, name_fields)
    table: list[TableRow] = []
    for header in headers:
        title = header.sheet.title if len(headers) > 1 else ""
        table += _read_sheet(path, header, title, columns, name_fields)
        require_few_rows(path, len(table))
    return table


def _read_sheet(
    path: Path,
    found: _HeaderCandidate,
    title: str,
    columns: Columns,
    name_fields: Sequence[str],
) -> Iterator[TableRow]:
    source = f"{path} sheet {title!r}" if title else str(path)
    header = found.row
    separator = found.sheet.separator
    body = [*found.rows_below, *islice(found.sheet.rows, MAX_ROWS + 1)]
    require_few_rows(path, len(body))
    if body and body[-1].open_quote:
        raise SurveyError(
            f"{source} row {body[-1].number} opens a quote that is never closed"
        )
    body = data_rows(source, header, body)

    column_of = find_columns(source, header.cells, columns)
    _warn_of_unread_columns(source, header.cells, column_of)
    headings = {field: str(header.cells[column]) for field, column in column_of.items()}
    mark = decimal_mark_of((cell for row in body for cell in row.cells), separator)
    for row in body:
        where = f"{source} row {row.number}"
        if separator and len(row.cells) > header.width:
            raise SurveyError(
                f"{where} has more cells than the header; "
                f"put quotes round values with '{separator}'"
            )
        cells = {
            field: row.cells[column] if column < len(row.cells) else None
            for field, column in column_of.items()
        }
        is_filled_in = any(is_filled(cell) for cell in cells.values())
        if is_filled_in and not _is_total(row, cells, name_fields):
            unread = {
                str(heading): cell
                for column, (heading, cell) in enumerate(
                    zip(header.cells, row.cells, strict=False)
                )
                if column not in column_of.values() and is_filled(cell)
            }
            yield TableRow(where, cells, mark, headings, title, unread)


def _find_headers(
    path: Path, columns: Columns, name_fields: Sequence[str]
) -> list[_HeaderCandidate]:
    """Find the header of a text file, or of each sheet that holds part of the table.

    A text file has a sheet for each separator, so this also decides its separator.
    """
    sheets = read_sheets(path)
    found = [
        header
        for sheet in sheets
        if (header := _best_header(sheet, columns, name_fields))
    ]
    if not found:
        examples = columns[name_fields[0]][:2]
        raise SurveyError(f"{path}: no column is headed {' or '.join(examples)}")
    visible = [header for header in found if not header.sheet.is_hidden] or found
    best = max(visible, key=lambda header: header.known_fields)
    if best.sheet.separator:
        return [best]

    chosen = [
        header for header in visible if header is best or _heads_a_table(header, best)
    ]
    read = {header.sheet.title for header in chosen}
    unread = [repr(sheet.title) for sheet in sheets if sheet.title not in read]
    if unread:
        log.warning("%s: these sheets are not read: %s", path, ", ".join(unread[:20]))
    return chosen


def _best_header(
    sheet: Sheet, columns: Columns, name_fields: Sequence[str]
) -> _HeaderCandidate | None:
    """Return the row near the top of a sheet that has the most known headings."""
    candidates = []
    top = list(islice(sheet.rows, HEADER_SEARCH_ROWS))
    for index, row in enumerate(top):
        fields = {_field_of(cell, columns) for cell in row.cells} - {None}
        if fields.intersection(name_fields):
            below = top[index + 1 :]
            candidates.append(_HeaderCandidate(row, len(fields), sheet, below))
    return max(candidates, key=lambda candidate: candidate.known_fields, default=None)


def _heads_a_table(header: _HeaderCandidate, best: _HeaderCandidate) -> bool:
    """Tell a sheet of the table from a legend, which has a row to explain "plot"."""
    if header.known_fields > 1 or header.row.cells == best.row.cells:
        return True
    return all(len(row.cells) == 1 for row in [header.row, *header.rows_below])


def _is_total(row: SheetRow, cells: dict[str, Any], name_fields: Sequence[str]) -> bool:
    """Tell whether a row's name, or else its first filled cell, says "total"."""
    names = [cells.get(field) for field in name_fields]
    label = next(cell for cell in [*names, *row.cells] if is_filled(cell))
    return str(label).strip(" :*").lower() in _TOTALS


def _warn_of_unread_columns(
    source: str, header: Sequence[Any], column_of: dict[str, int]
) -> None:
    unread = [
        tidy(str(heading))[:40]
        for column, heading in enumerate(header)
        if is_filled(heading) and column not in column_of.values()
    ]
    if unread:
        listed = ", ".join(repr(heading) for heading in unread[:20])
        log.warning("%s: these columns are not read: %s", source, listed)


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


def find_columns(
    source: Path | str, header: Sequence[Any], columns: Columns
) -> dict[str, int]:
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
                f"{source}: two columns could be {field}; rename or remove one"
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
