"""The filled rows of a CSV file or an xlsx workbook, within the limits."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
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
"""Empty ones included."""
MAX_UNPACKED_BYTES = 100_000_000
_SEPARATORS = ",;\t|"


class SheetRow(NamedTuple):
    number: int
    cells: Sequence[Any]
    """Up to the last that is filled."""
    width: int = 0
    """With the empty ones after it."""
    open_quote: bool = False


def read_sheets(path: Path) -> list[tuple[str, Iterator[SheetRow]]]:
    """Text gives a reading for each separator. A workbook gives its sheets, with "" as their separator."""
    if zipfile.is_zipfile(require_small(path)):
        return [("", iter(rows)) for rows in _workbook(path)]
    if path.suffix.lower() in (".xls", ".xlsx"):
        raise SurveyError(
            f"{path} is damaged, locked or in Excel's old format; save it as .xlsx or CSV"
        )
    text = read_text(path).replace("\0", "")
    _require_few_cells(
        path, max(map(text.count, _SEPARATORS)) + max(map(text.count, "\r\n"))
    )
    csv.field_size_limit(2 * MAX_TEXT_BYTES)
    data = text.encode() + b"\n\n"
    return [(separator, _delimited(path, data, separator)) for separator in _SEPARATORS]


def _delimited(path: Path, data: bytes, separator: str) -> Iterator[SheetRow]:
    """`data` ends in an empty line, which only an unclosed quote swallows."""
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    cells: list[str] = []
    for number, cells in enumerate(
        csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    ):
        yield from _if_filled(path, number, cells)
    if cells:
        yield SheetRow(number, (), open_quote=True)


def _workbook(path: Path) -> list[list[SheetRow]]:
    import openpyxl

    try:
        _require_modest_parts(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            book = openpyxl.load_workbook(
                io.BytesIO(path.read_bytes()), read_only=True, data_only=True
            )
            sheets, seen = [], 0
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
                sheets.append(rows := list[SheetRow]())
                for number, cells in enumerate(sheet.values, 1):
                    _require_few_cells(path, seen := seen + max(1, len(cells)))
                    rows += _if_filled(path, number, cells) if cells else ()
            return sheets
    except SurveyError:
        raise
    except (
        Exception
    ) as error:  # zipfile, zlib, the XML parser and openpyxl each have their own.
        raise SurveyError(
            f"{path} is not a readable .xlsx workbook ({error})"
        ) from error


def _require_modest_parts(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise SurveyError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB"
            )
        for part in archive.infolist():
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is not compressed as Excel does it")
            # Pictures are no XML. Asking for the stated size keeps a part from unpacking past it.
            with suppress(ExpatError), archive.open(part) as file:
                require_modest_xml(path, file.read(part.file_size))


def _if_filled(path: Path, number: int, cells: Sequence[Any]) -> Iterable[SheetRow]:
    if len(cells) > MAX_COLUMNS:
        raise SurveyError(
            f"{path} row {number} is over the limit of {MAX_COLUMNS:,} columns"
        )
    width = len(cells)
    while width and not is_filled(cells[width - 1]):
        width -= 1
    return [SheetRow(number, tuple(cells[:width]), len(cells))] if width else []


def is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _require_few_cells(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise SurveyError(
            f"{path} is over the limit of {MAX_CELLS:,} cells; delete its empty rows and columns"
        )
