"""This module defines `survey species`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_json_lines, print_records
from survey.cli.records import open_survey
from survey.importing.species import Catalogue, import_species
from survey.records.entries import Species


@click.group()
def species() -> None:
    """Import and list what is known about species."""


@species.command("import")
@click.argument("file", type=options.EXISTING_FILE)
@options.data
@options.as_json
def import_file(file: Path, data: Path | None, as_json: bool) -> None:
    """Import from CSV or xlsx: species, and optionally scientific name, common name,
    family, count unit, flowers per FCU, FCUs per plant, nectar (µg sugar per flower
    per day) and sensitive."""
    imported = import_species(open_survey(data, create=True), file)
    if as_json:
        print_json_lines(entry.model_dump() for entry in imported)
        return
    filled_fields = []
    for field in Species.columns():
        if any(getattr(entry, field) is not None for entry in imported):
            filled_fields.append(field)
    click.echo(f"Imported {len(imported)} species, with {', '.join(filled_fields)}.")


@species.command("list")
@options.data
@options.as_json
def list_species(data: Path | None, as_json: bool) -> None:
    """List the species. An empty value is unknown."""
    catalogue = Catalogue(open_survey(data))
    names = [catalogue.known[key].name for key in sorted(catalogue.known)]
    print_records([catalogue[name].model_dump() for name in names], as_json)
