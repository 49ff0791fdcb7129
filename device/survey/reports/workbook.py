"""The xlsx format.

Every cell is written with its type, so that no name is read as a formula or a date.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import chain

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from survey.analysis import rows
from survey.analysis.rows import Record
from survey.analysis.summary import Summary, summary_of
from survey.analysis.visits import Results

ROWS_PER_SHEET = 1_048_575
"""This is Excel's limit, less the header. A longer table goes on in another sheet."""


def workbook(results: Results) -> bytes:
    """Write the results as an Excel workbook, with a sheet for each table."""
    summary = summary_of(results)
    file = io.BytesIO()
    with Workbook(file, {"constant_memory": True}) as book:
        sheets = _SheetWriter(book)
        sheets.add_table(
            "Summary", ["all flowers in this report", "value"], _summary_rows(summary)
        )
        sheets.add_records("Species", rows.species_records(summary))
        sheets.add_records("Sites", rows.site_records(summary))
        sheets.add_records("Rounds", rows.round_records(summary))
        sheets.add_records("Visits", rows.visit_records(results))
        sheets.add_table(
            "Counts",
            ["site", "plot", "date", *results.species, "notes"],
            _count_rows(results),
        )
        sheets.add_records("Frames", rows.frame_records(results))
    return file.getvalue()


def _summary_rows(summary: Summary) -> list[tuple[str, object]]:
    notices = [("notice", notice) for notice in summary.notices]
    overall = rows.pool_record(summary, summary.total)
    del overall["notes"]  # The notices say the same.
    return [*notices, *overall.items()]


def _count_rows(results: Results) -> Iterator[list[object]]:
    for visit in results.visits:
        yield [
            *rows.visit_key(visit).values(),
            *rows.species_counts(visit, results.species),
            "; ".join(visit.flags),
        ]


class _SheetWriter:
    """Adds tables to a workbook as sheets, all in one style."""

    def __init__(self, book: Workbook) -> None:
        self.book = book
        self.heading_format = book.add_format(
            {"bold": True, "bottom": 1, "bg_color": "#e8efe3"}
        )
        self.text_format = book.add_format({"num_format": "@"})
        self.date_format = book.add_format({"num_format": "yyyy-mm-dd"})
        self.decimal_format = book.add_format({"num_format": "#,##0.00"})

    def add_records(self, name: str, records: Iterable[Record]) -> None:
        """Add a sheet that is headed by the records' keys, unless there are none."""
        remaining = iter(records)
        first = next(remaining, None)
        if first:
            table = (record.values() for record in chain([first], remaining))
            self.add_table(name, list(first), table)

    def add_table(
        self, name: str, header: Sequence[str], table: Iterable[Iterable[object]]
    ) -> None:
        """Add a sheet, or several if the table is too long for one."""
        sheet = self._new_sheet(name, header)
        for index, values in enumerate(table):
            full_sheets, row = divmod(index, ROWS_PER_SHEET)
            if full_sheets > 0 and row == 0:
                sheet = self._new_sheet(f"{name} {full_sheets + 1}", header)
            self._write_row(sheet, row + 1, values)

    def _new_sheet(self, name: str, header: Sequence[str]) -> Worksheet:
        sheet = self.book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for column, heading in enumerate(header):
            min_width = 30 if heading in ("species", "site") else 12
            sheet.set_column(column, column, max(len(heading) + 2, min_width))
            self._write_text(sheet, 0, column, heading, self.heading_format)
        return sheet

    def _write_row(self, sheet: Worksheet, row: int, values: Iterable[object]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, float):
                sheet.write_number(row, column, value, self.decimal_format)
            elif isinstance(value, int):
                sheet.write_number(row, column, value)
            elif isinstance(value, date):
                sheet.write_datetime(row, column, value, self.date_format)
            elif value:
                self._write_text(sheet, row, column, str(value), self.text_format)

    def _write_text(
        self, sheet: Worksheet, row: int, column: int, text: str, style: object
    ) -> None:
        if text.startswith("<r>"):
            # XlsxWriter takes such a string for its own rich-text markup, and does not
            # escape it. Written as rich text in two parts, it is escaped.
            sheet.write_rich_string(
                row, column, text[0], self.text_format, text[1:], style
            )
        else:
            sheet.write_string(row, column, text, style)
