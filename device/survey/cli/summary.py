"""This module prints the summary that `survey report` gives without a format."""

import click

from survey.analysis import rows
from survey.analysis.figures import CONVERSIONS
from survey.analysis.summary import Summary
from survey.cli.printing import print_json_lines, print_table, say
from survey.reports.templating import figure

DENSITY_HEADER = ["FCUs", "Per m²", "95% interval", "Plots"]


def print_summary(summary: Summary, as_json: bool) -> None:
    """Print the figures for each species, each site, and the whole scope."""
    total = rows.pool_record(summary, summary.total)
    if as_json:
        _print_json(summary, total)
    elif summary.frames:
        _print_species(summary)
        click.echo()
        _print_sites(summary, total)
        _print_conversions(total)
    for notice in summary.notices:
        say(notice, "yellow")


def _print_json(summary: Summary, total: rows.Record) -> None:
    about = {"frames": summary.frames, "notices": summary.notices}
    records = [{"level": "total", **total, **about}]
    for record in rows.site_records(summary):
        records.append({"level": "site", **record})
    for record in rows.species_records(summary):
        records.append({"level": "species", **record})
    print_json_lines(records)


def _print_species(summary: Summary) -> None:
    table = []
    records = rows.species_records(summary)
    for species, record in zip(summary.species, records, strict=True):
        name = species.name
        if species.outside_model:
            name += " (outside the model)"
        table.append([name, *_density_cells(record)])
    print_table(["Species", *DENSITY_HEADER], table)


def _print_sites(summary: Summary, total: rows.Record) -> None:
    records = rows.site_records(summary)
    if len(records) > 1:
        records.append({"site": "All sites", **total})
    table = []
    for record in records:
        diversity = [figure(record["richness"]), figure(record["shannon"])]
        table.append([record["site"], *_density_cells(record), *diversity])
    print_table(["Site", *DENSITY_HEADER, "Richness", "Shannon"], table)


def _print_conversions(total: rows.Record) -> None:
    """Print the flowers, plants and nectar per m², where they are known."""
    for column, share_column, label in CONVERSIONS:
        share = total[share_column]
        if share:
            click.echo(
                f"{label}: {figure(total[column])} ({total['area_basis']}), "
                f"from {share:.0%} of the FCUs"
            )


def _density_cells(record: rows.Record) -> list[object]:
    density = f"{figure(record['fcus_per_m2'])} ({record['area_basis']})"
    interval = ""
    if record["low_95"] is not None:
        interval = f"{figure(record['low_95'])} to {figure(record['high_95'])}"
    return [figure(record["fcus"]), density, interval, record["n_plots"]]
