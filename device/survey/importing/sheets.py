"""Reading the filled rows of a CSV file or an xlsx workbook, within limits on size."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.parsers.expat import ExpatError

from survey.errors import SurveyError
from survey.importing.text import (
    MAX_TEXT_BYTES,
    read_text,
    require_modest_xml,
    require_small,
)

MAX_COLUMNS = 16_384
MAX_CELLS = 10_000_000
"""Empty cells count towards this limit."""
MAX_UNPACKED_BYTES = 100_000_000
_SEPARATORS = ",;\t|"


class SheetRow(NamedTuple):
    """A row that has at least one filled cell, with its number in the file."""

    number: int
    cells: Sequence[Any]
    """These end at the last cell that is filled."""
    width: int = 0
    """This is the number of cells, including empty ones at the end."""
    open_quote: bool = False
    """This marks the last row of a text file that ends inside a quote."""


class Sheet(NamedTuple):
    """A sheet of a workbook, or a text file as split at one separator."""

    separator: str
    """For a sheet of a workbook, this is empty."""
    rows: Iterator[SheetRow]
    title: str = ""
    """For a text file, this is empty."""
    is_hidden: bool = False


def read_sheets(path: Path) -> list[Sheet]:
    """Return a workbook's sheets, or a text file as split at each usual separator."""
    require_small(path)
    if zipfile.is_zipfile(path):
        return _read_workbook(path)
    if path.suffix.lower() in (".xls", ".xlsx"):
        raise SurveyError(
            f"{path} is damaged, locked or in Excel's old format; "
            "save it as .xlsx or CSV"
        )
    text = read_text(path).replace("\0", "")
    separators = max(text.count(separator) for separator in _SEPARATORS)
    lines = max(text.count("\r"), text.count("\n"))
    _require_few_cells(path, separators + lines)
    csv.field_size_limit(2 * MAX_TEXT_BYTES)
    data = text.encode() + b"\n\n"
    return [
        Sheet(separator, _read_delimited(path, data, separator))
        for separator in _SEPARATORS
    ]


def _read_delimited(path: Path, data: bytes, separator: str) -> Iterator[SheetRow]:
    """Yield the filled rows of UTF-8 text, which must end in an empty line.

    If that empty line does not come out as an empty row, it was inside a quote that
    was never closed.
    """
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    cells: list[str] = []
    for number, cells in enumerate(reader, 1):
        row = _filled_row(path, number, cells)
        if row:
            yield row
    if cells:
        yield SheetRow(number, (), open_quote=True)


def _read_workbook(path: Path) -> list[Sheet]:
    try:
        _require_modest_parts(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _workbook_sheets(path)
    except SurveyError:
        raise
    except Exception as error:
        # zipfile, zlib, the XML parser and openpyxl each have their own exceptions.
        raise SurveyError(
            f"{path} is not a readable .xlsx workbook ({error})"
        ) from error


def _workbook_sheets(path: Path) -> list[Sheet]:
    import openpyxl

    file = io.BytesIO(path.read_bytes())
    book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    sheets = []
    cells_seen = 0
    for sheet in book.worksheets:
        # Some programs state a wrong size for a sheet, which would hide rows.
        sheet.reset_dimensions()
        rows = []
        for number, cells in enumerate(sheet.values, 1):
            cells_seen += max(1, len(cells))
            _require_few_cells(path, cells_seen)
            row = _filled_row(path, number, cells) if cells else None
            if row:
                rows.append(row)
        is_hidden = sheet.sheet_state != "visible"
        sheets.append(Sheet("", iter(rows), sheet.title, is_hidden))
    return sheets


def _require_modest_parts(path: Path) -> None:
    """Refuse a workbook whose parts would take too much memory to unpack or parse."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise SurveyError(
                f"{path} unpacks to more than the limit of "
                f"{MAX_UNPACKED_BYTES // 10**6} MB"
            )
        for part in archive.infolist():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is not compressed as Excel does it")
            # Parts that are not XML, such as pictures, are let through. Reading only
            # the stated size stops a part that would unpack to more.
            with suppress(ExpatError), archive.open(part) as file:
                require_modest_xml(path, file.read(part.file_size))


def _filled_row(path: Path, number: int, cells: Sequence[Any]) -> SheetRow | None:
    """Return the row without its trailing empty cells, or None if all are empty."""
    if len(cells) > MAX_COLUMNS:
        raise SurveyError(
            f"{path} row {number} is over the limit of {MAX_COLUMNS:,} columns"
        )
    width = len(cells)
    while width and not is_filled(cells[width - 1]):
        width -= 1
    if width == 0:
        return None
    return SheetRow(number, tuple(cells[:width]), len(cells))


def is_filled(cell: object) -> bool:
    """Tell whether a cell holds anything but white space."""
    return cell is not None and bool(str(cell).strip())


def _require_few_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise SurveyError(
            f"{path} is over the limit of {MAX_CELLS:,} cells; "
            "delete its empty rows and columns"
        )
