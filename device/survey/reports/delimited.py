"""The CSV formats: a long table, and the matrices that the R package vegan reads.

The cells are quoted here, and not by the `csv` module. That module cannot be told to
quote the semicolons and tabs at which some spreadsheets split a line, short of
quoting all text. It is also slower on the long table, as it scans a frame's cells
again for each species.
"""

import io
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from survey.analysis import rows
from survey.analysis.visits import Results, Visit
from survey.names import UNNAMED

LONG_COLUMNS = (
    "frame_id",
    "site",
    "plot",
    "place",
    "date",
    "time",
    "species",
    "count",
    "area_m2",
    "area_basis",
    "status",
    "reason",
    "model",
    "device",
    "notes",
)
LINE_END = "\r\n"

_FORMULA_START = re.compile(
    r"""
    (?: ^ | (?<=;) )          # A cell starts here; in some locales, after any ";".
    (?= [\s"]* [=+\-@] )      # It begins as a formula does.
    (?! -?\d+ (?:\.\d+)? \Z ) # It is not just a negative number.
    """,
    re.VERBOSE,
)
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def long_csv(results: Results) -> bytes:
    """Write a table with one row for each frame and species found in it."""
    file = io.BytesIO()
    file.write((_join(LONG_COLUMNS) + LINE_END).encode())
    species_cells = {
        label: _text_cell(name) for label, name in results.spellings.items()
    }
    for visit in results.visits:
        file.write("".join(_long_lines(visit, species_cells)).encode())
    return file.getvalue()


def _long_lines(visit: Visit, species_cells: dict[str, str]) -> Iterator[str]:
    site = visit.plot.site
    plot = visit.plot.name
    visit_cells = _join([site, plot, f"{site} / {plot}", visit.day])
    # The trial notice goes only on the frames that it applies to.
    visit_flags = [flag for flag in visit.flags if flag not in visit.notices]
    for frame in visit.frames:
        counted = frame.status == "counted"
        method = None
        flags = visit_flags
        if counted:
            sample = visit.samples[frame.treatment]
            method = sample.method
            if sample.notice:
                flags = [*visit_flags, sample.notice]

        # The cells before the species and after the count are the same in all of a
        # frame's rows.
        before = f"{frame.id},{visit_cells},{rows.time_of_day(frame)}"
        after = _join(
            [
                frame.area_m2,
                frame.area_basis,
                "counted" if counted else "not_assessed",
                rows.reason_not_counted(frame),
                method,
                frame.device,
                "; ".join(flags),
            ]
        )
        counts = frame.counts
        for label, fcus in counts.items():
            yield f"{before},{species_cells[label]},{fcus},{after}{LINE_END}"
        if not counts:
            # A frame without flowers keeps a row. Only a counted one gets a 0.
            count = "0" if counted else ""
            yield f"{before},,{count},{after}{LINE_END}"


def matrix_tables(results: Results) -> dict[str, bytes]:
    """Write three tables, by file name, that have the same visits as their rows."""
    visits = results.visits
    species = [name for name in results.species if name not in UNNAMED]
    counts = (rows.species_counts(visit, species) for visit in visits)
    densities = (rows.species_densities(visit, species) for visit in visits)
    environment = list(rows.visit_records(results))
    variables = list(environment[0]) if environment else []
    return {
        "counts.csv": _matrix(visits, species, counts),
        "densities.csv": _matrix(visits, species, densities),
        "environment.csv": _matrix(
            visits, variables, (record.values() for record in environment)
        ),
    }


def _matrix(
    visits: list[Visit], columns: list[str], table: Iterable[Iterable[object]]
) -> bytes:
    lines = [_join(["visit", *columns])]
    for visit, values in zip(visits, table, strict=True):
        lines.append(_join([rows.visit_name(visit), *values], missing="NA"))
    return (LINE_END.join(lines) + LINE_END).encode()


def _join(values: Iterable[object], missing: str = "") -> str:
    """Format values as cells, and join them with commas."""
    cells = []
    for value in values:
        if value is None:
            cells.append(missing)
        elif isinstance(value, int | float):
            cells.append(f"{value:.10g}")
        else:
            cells.append(_text_cell(str(value)))
    return ",".join(cells)


@lru_cache(maxsize=8192)
def _text_cell(text: str) -> str:
    """Quote text if needed, and put an apostrophe before what could be a formula."""
    text = _FORMULA_START.sub("'", text)
    if _NEEDS_QUOTES.search(text):
        return '"' + text.replace('"', '""') + '"'
    return text
