"""What is known about species: the few facts that we ship, under the tables that users import."""

import re
from pathlib import Path
from typing import Any

from survey.errors import SurveyError
from survey.importing.tables import MISSING, TableRow, convert_rows, read_table
from survey.names import species_name
from survey.records.entries import Species
from survey.records.folder import SurveyFolder

SHIPPED = Path(__file__).with_name("species_facts.csv")
COLUMNS = {
    "name": ("species", "name", "label", "speciesname", "taxon", "soort", "art"),
    "scientific_name": (
        "scientificname",
        "latinname",
        "wetenschappelijkenaam",
        "wissenschaftlichername",
    ),
    "common_name": (
        "commonname",
        "vernacularname",
        "englishname",
        "nederlandsenaam",
        "deutschername",
    ),
    "family": ("family", "familie"),
    "count_unit": (
        "countunit",
        "fcu",
        "fcutype",
        "unit",
        "floralcountunit",
        "teleenheid",
        "zähleinheit",
    ),
    "flowers_per_fcu": ("flowersperfcu", "flowersfcu", "flowersperunit"),
    "fcus_per_plant": (
        "fcusperplant",
        "fcuperplant",
        "fcusplant",
        "fcuplant",
        "unitsperplant",
    ),
    "nectar_ug_per_flower_day": (
        "nectar",
        "nectarugperflowerday",
        "nectarperflower",
        "nectarugperflowerperday",
        "nektar",
    ),
    "sensitive": ("sensitive", "sensitivity", "gevoelig", "kwetsbaar", "sensibel"),
}
_NUMBERS = ("flowers_per_fcu", "fcus_per_plant", "nectar_ug_per_flower_day")
_OTHER_UNIT = re.compile(r"\b(mg|g|ml|[uµμ]l)\b", re.IGNORECASE)
_SENSITIVE = {
    **dict.fromkeys(
        [
            "yes",
            "y",
            "true",
            "1",
            "x",
            "ja",
            "waar",
            "wahr",
            "sensitive",
            "low",
            "medium",
            "high",
            "extreme",
        ],
        True,
    ),
    **dict.fromkeys(
        [
            "no",
            "n",
            "false",
            "0",
            "nee",
            "nein",
            "onwaar",
            "falsch",
            "none",
            "not sensitive",
        ],
        False,
    ),
}


class Catalogue:
    def __init__(self, survey: SurveyFolder) -> None:
        self.shipped = _read(SHIPPED, {})
        self.known = self.shipped | survey.journal.latest(Species)

    def __getitem__(self, name: str) -> Species:
        unknown = Species(name=name)
        return self.known.get(unknown.key, unknown)


def import_species(survey: SurveyFolder, path: Path) -> list[Species]:
    """A species that is known already keeps what the file has no column for."""
    known = Catalogue(survey).known
    listed = list(_read(path, known).values())
    survey.add(*(species for species in listed if species != known.get(species.key)))
    return listed


def _read(path: Path, known: dict[str, Species]) -> dict[str, Species]:
    listed: dict[str, Species] = {}

    def convert(row: TableRow) -> None:
        name = species_name(row.text("name") or row.text("scientific_name"))
        if not name:
            raise ValueError("it has no species name")
        blank = Species(name=name)
        values = {field: _value(row, field) for field in row.cells if field != "name"}
        species = known.get(blank.key, blank).model_copy(update=values)
        if listed.setdefault(species.key, species) != species:
            raise ValueError(f"{name} is listed twice, with different details")

    rows = read_table(path, COLUMNS, required=2)
    nectar = (
        (rows[0].headings or {}).get("nectar_ug_per_flower_day", "") if rows else ""
    )
    if _OTHER_UNIT.search(nectar):
        raise SurveyError(
            f"{path}: {nectar!r} must be in µg of sugar per flower per day; convert it"
        )
    convert_rows(path, rows, convert)
    return listed


def _value(row: TableRow, field: str) -> Any:
    """An empty cell is unknown, never zero."""
    text = row.text(field)
    if text.lower() in MISSING:
        return None
    if field == "sensitive":
        if text.lower() not in _SENSITIVE:
            raise ValueError(
                f"sensitive is {text!r}; write yes or no, or leave it empty"
            )
        return _SENSITIVE[text.lower()]
    if field in _NUMBERS and (number := row.number(field)) is not None:
        if number < 0 or (number == 0 and field != "nectar_ug_per_flower_day"):
            raise ValueError(
                f"{field} cannot be {number:g}; leave it empty if it is unknown"
            )
        return number
    return text
