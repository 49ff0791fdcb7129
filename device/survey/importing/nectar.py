"""Nectar is stored in µg of sugar per flower per day. Any other unit is refused.

A table may give the unit in the column's heading, or row by row in another column.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from survey.errors import SurveyError
from survey.importing.cells import MISSING, TableRow

NECTAR = "nectar_ug_per_flower_day"
NECTAR_UNIT = "nectar_unit"
_STORED_UNIT = "µg of sugar per flower per day"
_STORED_UNIT_WORDS = {
    *("nectar", "nektar", "sugar", "sugars", "sucrose", "suiker", "zucker", "mass"),
    *("ug", "mcg", "microgram", "micrograms", "mikrogramm", "mean", "in", "of"),
    *("per", "pro", "flower", "floret", "bloem", "blüte", "day", "d", "dag", "tag"),
}
"""A heading or a unit may have these words. Any other may change the unit."""
_MASSES_AND_VOLUMES = {"ng", "ug", "mcg", "mg", "g", "nl", "ul", "ml"}


def require_nectar_headings(path: Path, rows: Sequence[TableRow]) -> None:
    """Refuse a table whose nectar is headed with another unit than the stored one."""
    headings = {heading for row in rows for heading in _nectar_headings(row)}
    for heading in sorted(headings):
        others = _other_words(heading)
        if others:
            raise SurveyError(
                f"{path}: {heading!r} says {others!r}, but nectar must be in "
                f"{_STORED_UNIT}; convert it and head it 'nectar', or remove the column"
            )


def require_nectar_unit(row: TableRow) -> None:
    """Refuse a row that gives its nectar another unit than the stored one."""
    if row.text(NECTAR).lower() in MISSING:
        return
    units = [row.text(NECTAR_UNIT)]
    # A column that is headed only "unit" is read as the count unit, but may be this.
    if _MASSES_AND_VOLUMES.intersection(_words(row.text("count_unit"))):
        units.append(row.text("count_unit"))
    for unit in units:
        others = _other_words(unit)
        if others and unit.lower() not in MISSING:
            raise ValueError(
                f"the unit {unit!r} says {others!r}, but nectar must be in "
                f"{_STORED_UNIT}; convert it"
            )


def _nectar_headings(row: TableRow) -> list[str]:
    """Return the nectar column's heading, or else those of unread amounts of nectar."""
    if NECTAR in row.headings:
        return [row.headings[NECTAR]]
    return [
        heading
        for heading, cell in row.unread.items()
        if re.search("ne[ck]tar", heading, re.IGNORECASE)
        and re.fullmatch(r"\d[\d.,\s]*", str(cell).strip())
    ]


def _other_words(text: str) -> str:
    """Return the words of a heading or unit that do not describe the stored unit."""
    return " ".join(word for word in _words(text) if word not in _STORED_UNIT_WORDS)


def _words(text: str) -> list[str]:
    # Words that are run together, as in "nectarPerFlower", are taken apart first.
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)
    text = text.casefold().replace("μ", "u")
    text = re.sub(r"24\s*h(ours?|rs?)?\b", " day ", text)
    # An exponent of -1, as in "flower-1", means "per".
    text = re.sub(r"[-−⁻][1¹](?!\d)", " ", text)
    return re.findall(r"[^\W_]+", text)
