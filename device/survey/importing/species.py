"""Species tables: the few facts that ship with the tool, and those that users add."""

from pathlib import Path

from survey.importing.cells import MISSING, TableRow
from survey.importing.nectar import (
    NECTAR,
    NECTAR_UNIT,
    require_nectar_headings,
    require_nectar_unit,
)
from survey.importing.sensitivity import SENSITIVE_HEADINGS, is_sensitive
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
    NECTAR: (
        "nectar",
        "nectarugperflowerday",
        "nectarperflower",
        "nectarugperflowerperday",
        "nectarperflowerperday",
        "nectarugperflower",
        "nectarug",
        "nektar",
    ),
    NECTAR_UNIT: (
        "nectarunit",
        "nectarunits",
        "unitofnectar",
        "unitsofnectar",
        "unitnectar",
        "nectareenheid",
        "nektareinheit",
    ),
    "sensitive": SENSITIVE_HEADINGS,
}
_NUMBERS = ("flowers_per_fcu", "fcus_per_plant", NECTAR)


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
        require_nectar_unit(row)
        facts = [field for field in row.cells if field not in ("name", NECTAR_UNIT)]
        values = {field: _value(row, field) for field in facts}
        values["name"] = known.get(blank.key, blank).name
        species = blank.model_copy(update=values)
        earlier = listed.get(species.key, species)
        if earlier.contradicts(species):
            raise ValueError(f"{name} is listed twice, with different details")
        listed[species.key] = earlier.with_details_of(species)

    rows = read_table(path, COLUMNS, name_fields=("name", "scientific_name"))
    require_nectar_headings(path, rows)
    process_rows(path, rows, add_row)
    return listed


def _value(row: TableRow, field: str) -> str | float | bool | None:
    """Read one fact. An empty cell means unknown, and is never read as zero."""
    text = row.text(field)
    if text.lower() in MISSING:
        return None
    if field == "sensitive":
        return is_sensitive(row)
    if field not in _NUMBERS:
        return text
    number = row.number(field)
    if number is None:
        return text
    may_be_zero = field == NECTAR
    if number < 0 or (number == 0 and not may_be_zero):
        raise ValueError(
            f"{field} cannot be {number:g}; leave it empty if it is unknown"
        )
    return number
