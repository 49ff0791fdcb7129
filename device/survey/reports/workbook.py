"""The xlsx format. Every cell is written with its type, so no name is read as a formula or a date."""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import chain

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

from survey.analysis import rows
from survey.analysis.rows import Record
from survey.analysis.summary import summary_of
from survey.analysis.visits import Results

ROWS_PER_SHEET = 1_048_575


def workbook(results: Results) -> bytes:
    summary, file = summary_of(results), io.BytesIO()
    with Workbook(file, {"constant_memory": True}) as book:
        sheets = _Sheets(book)
        overall = rows.pool_record(summary, summary.total)
        about = [
            *(("notice", notice) for notice in summary.notices),
            *list(overall.items())[:-1],
        ]
        sheets.add_table("Summary", ["all flowers in this report", "value"], about)
        sheets.add("Species", rows.species_records(summary))
        sheets.add("Sites", rows.site_records(summary))
        sheets.add("Rounds", rows.round_records(summary))
        sheets.add("Visits", rows.visit_records(results))
        matrix = (
            [
                *rows.visit_key(visit).values(),
                *rows.species_cells(visit, results.species),
                "; ".join(visit.flags),
            ]
            for visit in results.visits
        )
        sheets.add_table(
            "Counts", ["site", "plot", "date", *results.species, "notes"], matrix
        )
        sheets.add("Frames", _frames(results))
    return file.getvalue()


def _frames(results: Results) -> Iterator[Record]:
    for visit in results.visits:
        key, notes = rows.visit_key(visit), "; ".join(visit.flags)
        for frame in visit.frames:
            counted = frame.status == "counted"
            yield {
                "frame_id": frame.id,
                **key,
                "time": frame.taken[11:],
                "fcus": sum(frame.counts.values()) if counted else None,
                "area_m2": frame.area_m2,
                "area_basis": frame.area_basis,
                "reason": None if counted else frame.reason or "not counted yet",
                "device": frame.device,
                "notes": notes,
            }


class _Sheets:
    def __init__(self, book: Workbook) -> None:
        self.book = book
        self.heading = book.add_format(
            {"bold": True, "bottom": 1, "bg_color": "#e8efe3"}
        )
        self.text = book.add_format({"num_format": "@"})
        self.day = book.add_format({"num_format": "yyyy-mm-dd"})
        self.decimal = book.add_format({"num_format": "#,##0.00"})

    def add(self, name: str, records: Iterable[Record]) -> None:
        rest = iter(records)
        if first := next(rest, None):
            self.add_table(
                name, list(first), (record.values() for record in chain([first], rest))
            )

    def add_table(
        self, name: str, header: Sequence[str], table: Iterable[Iterable[object]]
    ) -> None:
        sheet = self._start(name, header)
        for number, cells in enumerate(table):
            part, row = divmod(number, ROWS_PER_SHEET)
            if part and not row:
                sheet = self._start(f"{name} {part + 1}", header)
            for column, cell in enumerate(cells):
                if isinstance(cell, int | float):
                    sheet.write_number(
                        row + 1,
                        column,
                        cell,
                        self.decimal if isinstance(cell, float) else None,
                    )
                elif isinstance(cell, date):
                    sheet.write_datetime(row + 1, column, cell, self.day)
                elif cell:
                    self._write_text(sheet, row + 1, column, str(cell), self.text)

    def _start(self, name: str, header: Sequence[str]) -> Worksheet:
        sheet = self.book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for column, heading in enumerate(header):
            sheet.set_column(
                column,
                column,
                max(len(heading) + 2, 30 if heading in ("species", "site") else 12),
            )
            self._write_text(sheet, 0, column, heading, self.heading)
        return sheet

    def _write_text(
        self, sheet: Worksheet, row: int, column: int, text: str, style: object
    ) -> None:
        if text.startswith(
            "<r>"
        ):  # XlsxWriter would take it for its own markup, and not escape it.
            sheet.write_rich_string(row, column, text[0], self.text, text[1:], style)
        else:
            sheet.write_string(row, column, text, style)
