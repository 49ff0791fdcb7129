"""The CSV formats: one row per frame and species, and the matrices that vegan reads."""

import io
import re
from collections.abc import Iterable
from functools import lru_cache

from survey.analysis.rows import species_cells, visit_name, visit_records
from survey.analysis.visits import UNNAMED, Results
from survey.models.card import TRIAL_NOTICE

LONG_COLUMNS = "frame_id,site,plot,place,date,time,species,count,area_m2,area_basis,status,reason,model,device,notes"

# Spreadsheets in decimal-comma locales start a new cell at a semicolon.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=[\s\"]*[=+\-@])(?!-?\d+(?:\.\d+)?\Z)")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


@lru_cache(maxsize=8192)
def text_cell(text: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would run as a formula."""
    text = _FORMULA_START.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cells(values: Iterable[object], unknown: str = "") -> str:
    return ",".join(
        [
            unknown
            if value is None
            else f"{value:.10g}"
            if isinstance(value, int | float)
            else text_cell(str(value))
            for value in values
        ]
    )


def long_csv(results: Results) -> bytes:
    file = io.BytesIO()
    file.write(f"{LONG_COLUMNS}\r\n".encode())
    names = {label: text_cell(name) for label, name in results.spellings.items()}
    for visit in results.visits:
        site, plot = visit.plot.site, visit.plot.name
        place = _cells([site, plot, f"{site} / {plot}", visit.day])
        flags = [flag for flag in visit.flags if flag != TRIAL_NOTICE]
        for frame in visit.frames:
            sample = (
                visit.samples[frame.treatment] if frame.status == "counted" else None
            )
            status, reason = (
                ("counted", None)
                if sample
                else ("not_assessed", frame.reason or "not counted yet")
            )
            notes = "; ".join(
                [*flags, TRIAL_NOTICE] if sample and sample.trial else flags
            )
            before = f"{frame.id},{place},{frame.taken[11:]}"
            after = _cells(
                [
                    frame.area_m2,
                    frame.area_basis,
                    status,
                    reason,
                    sample and sample.method,
                    frame.device,
                    notes,
                ]
            )
            middles = [
                f"{names[label]},{fcus}" for label, fcus in frame.counts.items()
            ] or [",0" if sample else ","]
            file.write(
                "".join(
                    [f"{before},{middle},{after}\r\n" for middle in middles]
                ).encode()
            )
    return file.getvalue()


def matrix_tables(results: Results) -> dict[str, bytes]:
    """Their rows are the same visits in the same order."""
    species = [name for name in results.species if name not in UNNAMED]
    environment = list(visit_records(results))

    def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> bytes:
        named = (
            [visit_name(visit), *row]
            for visit, row in zip(results.visits, rows, strict=True)
        )
        lines = [_cells(["visit", *header]), *(_cells(row, "NA") for row in named)]
        return ("\r\n".join(lines) + "\r\n").encode()

    return {
        "counts.csv": table(
            species, (species_cells(visit, species) for visit in results.visits)
        ),
        "densities.csv": table(
            species,
            (species_cells(visit, species, per_m2=True) for visit in results.visits),
        ),
        "environment.csv": table(
            environment[0] if environment else [],
            (record.values() for record in environment),
        ),
    }
