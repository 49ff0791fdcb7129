"""This module defines `survey plots`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_json_lines, print_records
from survey.cli.records import open_survey
from survey.importing.plots import import_plots
from survey.names import printable
from survey.records.plot_list import in_order, mark_site


@click.group()
def plots() -> None:
    """Import and list sites and plots."""


@plots.command("import")
@click.argument("file", type=options.EXISTING_FILE)
@click.option("--site", help="For rows that name none.")
@options.data
@options.as_json
def import_file(file: Path, site: str | None, data: Path | None, as_json: bool) -> None:
    """Import plots from CSV, xlsx or GeoJSON: plot, and optionally site, latitude,
    longitude, habitat, notes, sensitive."""
    imported = import_plots(open_survey(data, create=True), file, site)
    if as_json:
        print_json_lines(plot.model_dump() for plot in imported)
        return
    placed = [plot for plot in imported if plot.latitude is not None]
    click.echo(
        f"Imported {len(imported)} plots, {len(placed)} of them with a position."
    )


@plots.command("list")
@options.data
@options.as_json
def list_plots(data: Path | None, as_json: bool) -> None:
    """List the plots, in the order of a round."""
    records = [plot.model_dump() for plot in in_order(open_survey(data))]
    print_records(records, as_json)


@plots.command()
@click.argument("site")
@click.argument("marking", type=click.Choice(["sensitive", "not-sensitive"]))
@options.data
def mark(site: str, marking: str, data: Path | None) -> None:
    """Say whether a site must be blurred when it is published."""
    marked = mark_site(open_survey(data), site, marking == "sensitive")
    name = printable(marked.name)
    if marked.sensitive:
        click.echo(f"{name} will be blurred, whatever is recorded there.")
    else:
        click.echo(
            f"{name} will be published exact, "
            "unless a species that is marked sensitive is recorded there."
        )
