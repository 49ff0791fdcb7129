"""`survey plots` and `survey species`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_records

_table = click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)


@click.group()
def plots() -> None:
    """Import and list sites and plots."""


@plots.command("import")
@_table
@click.option("--site", help="For rows that name none.")
@options.data
@options.as_json
def import_plots(
    file: Path, site: str | None, data: Path | None, as_json: bool
) -> None:
    """Import plots from CSV, xlsx or GeoJSON: plot, and optionally site, latitude, longitude, habitat, notes."""
    from survey.importing.plots import import_plots

    found = import_plots(options.open_survey(data, create=True), file, site)
    if as_json:
        print_records([plot.model_dump() for plot in found], as_json)
    else:
        placed = sum(plot.latitude is not None for plot in found)
        click.echo(f"Imported {len(found)} plots, {placed} of them with a position.")


@plots.command("list")
@options.data
@options.as_json
def list_plots(data: Path | None, as_json: bool) -> None:
    """List the plots, in the order of a round."""
    from survey.records.plot_list import in_order

    print_records(
        [plot.model_dump() for plot in in_order(options.open_survey(data))], as_json
    )


@click.group()
def species() -> None:
    """Import and list what is known about species."""


@species.command("import")
@_table
@options.data
@options.as_json
def import_species(file: Path, data: Path | None, as_json: bool) -> None:
    """Import from CSV or xlsx: species, and optionally scientific name, common name, family, count unit,
    flowers per FCU, FCUs per plant, nectar (µg sugar per flower per day) and sensitive."""
    from survey.importing.species import import_species

    found = import_species(options.open_survey(data, create=True), file)
    if as_json:
        print_records([entry.model_dump() for entry in found], as_json)
    else:
        filled = [
            field
            for field in type(found[0]).model_fields
            if any(getattr(entry, field) is not None for entry in found)
        ]
        click.echo(f"Imported {len(found)} species, with {', '.join(filled)}.")


@species.command("list")
@options.data
@options.as_json
def list_species(data: Path | None, as_json: bool) -> None:
    """List the species. An empty value is unknown."""
    from survey.importing.species import Catalogue

    known = Catalogue(options.open_survey(data)).known
    print_records([entry.model_dump() for _, entry in sorted(known.items())], as_json)
