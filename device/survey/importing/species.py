"""Species tables: the few facts that ship with the tool, and those that users add."""

import re
from pathlib import Path

from survey.errors import SurveyError
from survey.importing.cells import MISSING, TableRow
from survey.importing.tables import process_rows, read_table
from survey.names import species_key, species_name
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
_NECTAR_WORDS = {
    *("nectar", "nektar", "sugar", "sugars", "sucrose", "suiker", "zucker", "mass"),
    *("ug", "mcg", "microgram", "micrograms", "mikrogramm", "mean", "in", "of"),
    *("per", "pro", "flower", "floret", "bloem", "blüte", "day", "d", "dag", "tag"),
}
"""A nectar column's heading may have these words. Any other may change its unit."""
_YES = {"yes", "y", "true", "1", "x", "ja", "waar", "wahr"}
_NO = {"no", "n", "false", "0", "nee", "nein", "onwaar", "falsch"}
_SENSITIVE = _YES | {"sensitive", "low", "medium", "high", "extreme"}
_NOT_SENSITIVE = _NO | {"none", "not sensitive"}


class Catalogue:
    """What is known about each species. Imported facts replace the shipped ones."""

    def __init__(self, survey: SurveyFolder) -> None:
        self.shipped = _read_species(SHIPPED, known={})
        self.known = dict(self.shipped)
        for key, species in survey.journal.latest(Species).items():
            self.known[key] = self.shipped.get(key, species).with_details_of(species)
        self._sensitive_names: set[str] = set()
        for species in self.known.values():
            if species.sensitive:
                self._sensitive_names |= _names_of(species)

    def __getitem__(self, name: str) -> Species:
        """Return a species' facts, which are all None if it is not in the catalogue.

        It is sensitive if any entry for the same plant is, because a red list gives
        scientific names, while a model may use other labels.
        """
        unknown = Species(name=name)
        species = self.known.get(unknown.key, unknown)
        if self._sensitive_names & _names_of(species):
            return species.model_copy(update={"sensitive": True})
        return species


def _names_of(species: Species) -> set[str]:
    """Return the keys of a species' label and of its scientific name."""
    names = (species.name, species.scientific_name)
    return {species_key(name) for name in names if name}


def import_species(survey: SurveyFolder, path: Path) -> list[Species]:
    """Import a species table, and return the species that it lists.

    A species that is known already keeps the facts that the file leaves blank.
    """
    known = Catalogue(survey).known
    listed = list(_read_species(path, known).values())
    survey.describe(*listed)
    return [known.get(entry.key, entry).with_details_of(entry) for entry in listed]


def _read_species(path: Path, known: dict[str, Species]) -> dict[str, Species]:
    """Return a table's species by key, each spelled as it is known already."""
    listed: dict[str, Species] = {}

    def add_row(row: TableRow) -> None:
        name = _value(row, "name") or _value(row, "scientific_name")
        name = species_name(str(name or ""))
        if not name:
            raise ValueError("it has no species name")
        blank = Species(name=name)
        values = {field: _value(row, field) for field in row.cells if field != "name"}
        values["name"] = known.get(blank.key, blank).name
        species = blank.model_copy(update=values)
        earlier = listed.get(species.key, species)
        if earlier.contradicts(species):
            raise ValueError(f"{name} is listed twice, with different details")
        listed[species.key] = earlier.with_details_of(species)

    rows = read_table(path, COLUMNS, name_fields=("name", "scientific_name"))
    for heading in {row.headings.get("nectar_ug_per_flower_day", "") for row in rows}:
        _require_nectar_per_flower(path, heading)
    process_rows(path, rows, add_row)
    return listed


def _require_nectar_per_flower(path: Path, heading: str) -> None:
    """Refuse a nectar column whose heading names another unit than the stored one."""
    # Words that are run together, as in "nectarPerFlower", are taken apart first.
    text = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading)
    text = text.casefold().replace("μ", "u")
    text = re.sub(r"24\s*h(ours?|rs?)?\b", " day ", text)
    # An exponent of -1, as in "flower-1", means "per".
    text = re.sub(r"[-−⁻][1¹](?!\d)", " ", text)
    others = [
        word for word in re.findall(r"[^\W_]+", text) if word not in _NECTAR_WORDS
    ]
    if others:
        raise SurveyError(
            f"{path}: {heading!r} says {' '.join(others)!r}, but nectar must be in µg "
            "of sugar per flower per day; convert it, and head it 'nectar'"
        )


def _value(row: TableRow, field: str) -> str | float | bool | None:
    """Read one fact. An empty cell means unknown, and is never read as zero."""
    text = row.text(field)
    if text.lower() in MISSING:
        return None
    if field == "sensitive":
        return _is_sensitive(text)
    if field not in _NUMBERS:
        return text
    number = row.number(field)
    if number is None:
        return text
    may_be_zero = field == "nectar_ug_per_flower_day"
    if number < 0 or (number == 0 and not may_be_zero):
        raise ValueError(
            f"{field} cannot be {number:g}; leave it empty if it is unknown"
        )
    return number


def _is_sensitive(text: str) -> bool:
    if text.lower() in _SENSITIVE:
        return True
    if text.lower() in _NOT_SENSITIVE:
        return False
    raise ValueError(f"sensitive is {text!r}; write yes or no, or leave it empty")
