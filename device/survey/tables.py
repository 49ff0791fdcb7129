"""Tables that users bring, as CSV or xlsx in any locale: the one reader that all imports share."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, time
from itertools import compress, islice
from pathlib import Path
from typing import Any, TypeVar

from survey.errors import SurveyError
from survey.names import tidy
from survey.text import MAX_TEXT_BYTES, read_text, require_small

MAX_ROWS = 200_000
MISSING = {"", "na", "n/a", "-", "–", "?", "null", "nan", "unknown", "#n/a"}
_COULD_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"-?\d{1,3}(?P<group>[., '’])\d{3}(?:(?P=group)\d{3})*(?P<decimals>(?!(?P=group))[.,]\d+)?")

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
            raise ValueError(f"{field} is the date {value}; format the column as text and type it again")
        return (
            "" if value is None else tidy(str(int(value) if isinstance(value, float) and value.is_integer() else value))
        )

    def number(self, field: str, may_be_thousands: bool = True) -> float | None:
        text = self.text(field).replace("−", "-").removesuffix("°")
        if text.lower() in MISSING:
            return None
        if isinstance(self.cells[field], str):
            if (grouped := _GROUPED.fullmatch(text)) and (grouped["decimals"] or grouped["group"] not in ".,"):
                text = text.replace(grouped["group"], "")
            elif may_be_thousands and _COULD_BE_THOUSANDS.fullmatch(text) and text[-4] != self.decimal_mark:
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
    return re.sub(r"[(\[].*|[\W\d_]", "", tidy(str(heading)).casefold().replace("μ", "u"))


def field_of(heading: object, columns: Columns) -> str | None:
    return next((field for field, headings in columns.items() if heading_key(heading) in headings), None)


def read_table(path: Path, columns: Columns, required: int = 1) -> list[TableRow]:
    """The header is the row, among the first 50, with the most known headings; that also tells the separator.

    One of the first `required` fields must be in it.
    """
    needed = list(columns)[:required]
    candidates = []
    for separator, rows in _sheets(require_small(path)):
        for index, row in enumerate(top := list(islice(rows, 50))):
            if set(needed).intersection(fields := [field_of(cell, columns) for cell in row]):
                candidates.append((len(set(fields) - {None}), separator, fields, index, top, rows))
    if not candidates:
        raise SurveyError(f"{path}: no column is headed {' or '.join(columns[needed[0]][:2])}")
    _, separator, fields, index, top, rest = max(candidates, key=lambda candidate: candidate[0])
    fields = _one_column_each(path, top[index], fields, columns)
    body = top[index + 1 :] + list(islice(rest, MAX_ROWS + 50))
    if len(body) > MAX_ROWS + 3:
        raise SurveyError(f"{path} is over the limit of {MAX_ROWS:,} rows")
    if separator and [*top, *body][-1]:
        raise SurveyError(f"{path} row {index + 1 + len(body)} opens a quote that is never closed")
    mark = _decimal_mark(body, separator)
    table, headings = [], {field: str(cell) for field, cell in zip(fields, top[index], strict=True) if field}
    for number, row in enumerate(body, index + 2):
        filled = [column for column, cell in enumerate(row) if cell is not None and str(cell).strip()]
        if separator and filled and filled[-1] >= len(fields):
            raise SurveyError(
                f"{path} row {number} has more cells than the header; put quotes round values with '{separator}'"
            )
        if any(fields[column] for column in filled if column < len(fields)) and list(row) != list(top[index]):
            cells = {field: cell for field, cell in zip(fields, [*row, *[None] * len(fields)], strict=False) if field}
            table.append(TableRow(f"{path} row {number}", cells, mark, headings))
    return table


def convert_rows(path: Path, rows: Sequence[TableRow], convert: Callable[[TableRow], T]) -> list[T]:
    """All of them, or an error that lists the bad ones."""
    results, problems = [], []
    for row in rows:
        try:
            results.append(convert(row))
        except ValueError as error:
            problems.append(f"{row.where}: {error}")
    if problems or not results:
        more = [f"and {len(problems) - 50} more"] * (len(problems) > 50)
        raise SurveyError("\n".join([*(problems[:50] or [f"{path} has no rows"]), *more, "Nothing was imported."]))
    return results


def _one_column_each(path: Path, header: Sequence[Any], fields: list[str | None], columns: Columns) -> list[str | None]:
    """A field's own name outranks its other headings, as "Notes" does "Comment"."""
    own = [field and heading_key(cell) == columns[field][0] for cell, field in zip(header, fields, strict=True)]
    named = set(compress(fields, own))
    fields = [field if is_own or field not in named else None for field, is_own in zip(fields, own, strict=True)]
    if twice := [field for field in fields if field and fields.count(field) > 1]:
        raise SurveyError(f"{path}: two columns could be {twice[0]}; rename or remove one")
    return fields


def _sheets(path: Path) -> Iterable[tuple[str, Iterable[Sequence[Any]]]]:
    if not zipfile.is_zipfile(path):
        if path.suffix.lower() in (".xls", ".xlsx"):
            raise SurveyError(f"{path} is damaged, locked or in Excel's old format; save it as .xlsx or CSV")
        text = read_text(path).replace("\0", "") + "\n\n\n"  # An unclosed quote swallows these empty rows.
        csv.field_size_limit(2 * MAX_TEXT_BYTES)
        return [
            (mark, csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)) for mark in ",;\t|"
        ]
    import openpyxl

    try:
        if sum(member.file_size for member in zipfile.ZipFile(path).infolist()) > 4 * MAX_TEXT_BYTES:
            raise SurveyError(f"{path} unpacks to more than the limit of {4 * MAX_TEXT_BYTES // 10**6} MB")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
            return [("", iter(list(islice(sheet.values, MAX_ROWS + 100)))) for sheet in book.worksheets]
    except SurveyError:
        raise
    except Exception as error:  # zipfile, zlib, the XML parser and openpyxl each have their own.
        raise SurveyError(f"{path} is not a readable .xlsx workbook ({error})") from error


def _decimal_mark(rows: Sequence[Sequence[Any]], separator: str) -> str | None:
    """The one that the unambiguous numbers use, or else the one that goes with the separator."""
    cells = (cell.strip() for row in rows for cell in row if isinstance(cell, str))
    marks = {
        m[1]
        for cell in cells
        if (m := re.fullmatch(r"-?\d+([.,])\d+", cell)) and not _COULD_BE_THOUSANDS.fullmatch(cell)
    }
    return marks.pop() if len(marks) == 1 else None if marks else {",": ".", ";": ","}.get(separator)
