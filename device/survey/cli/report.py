"""`survey report`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from survey.cli import options
from survey.cli.printing import plain, print_records, print_table, say

if TYPE_CHECKING:
    from survey.analysis.summary import Summary
    from survey.records.queries import Scope

FORMAT_NAMES = ("csv", "matrix", "xlsx", "geojson", "dwca", "html")
PRINTABLE = ("csv", "geojson", "html")
BLUR = ("1", "0.1", "0.01", "0.001", "none")


@click.command()
@click.option(
    "--format",
    "name",
    type=click.Choice(FORMAT_NAMES),
    help="[default: by the suffix of -o]",
)
@click.option("-o", "--output", type=options.FILE, help="The file to write.")
@options.scope
@click.option("--title", default="", help="dwca: the dataset's title.")
@click.option(
    "--creator",
    default="",
    help='dwca: a person as "Surname, Given name", or an organisation.',
)
@click.option("--contact", default="", help="dwca: an email address.")
@click.option(
    "--licence",
    "--license",
    "licence",
    default="",
    help="dwca: CC0, CC-BY or CC-BY-NC.",
)
@click.option("--description", default="", help="dwca: the dataset's abstract.")
@click.option(
    "--country", "country_code", default="", help="dwca: a two-letter country code."
)
@click.option(
    "--blur",
    type=click.Choice(BLUR),
    default="0.1",
    show_default=True,
    help="dwca: degrees, for sensitive sites.",
)
@options.data
@options.as_json
def report(
    name: str | None,
    output: Path | None,
    scope: "Scope",
    blur: str,
    data: Path | None,
    as_json: bool,
    **about: Any,
) -> None:
    """Write the results in a format, or with neither --format nor -o, print a summary.

    Only the Darwin Core Archive (dwca) is made for publishing: the other formats show where plots are.
    """
    from survey.analysis.summary import summarise
    from survey.reports.formats import render
    from survey.reports.output import format_for, require_harmless, write_report
    from survey.reports.publication import Publication

    survey = options.open_survey(data)
    if output:
        require_harmless(output)
        name = name or format_for(output)
    elif name and (as_json or name not in PRINTABLE):
        raise click.UsageError("name the file to write with -o")
    if (
        name != "dwca"
        and click.get_current_context().get_parameter_source("blur")
        != click.core.ParameterSource.DEFAULT
    ):
        raise click.UsageError(
            "only --format dwca can be blurred; the other formats are exact, and not for publishing"
        )
    if not name:
        _print_summary(summarise(survey, scope), as_json)
        return
    about["licence"] = about["licence"].upper()
    publication, notices = (
        Publication(**about, blur_degrees=None if blur == "none" else float(blur)),
        list[str](),
    )
    content = render(name, survey, scope, publication, notices.append)
    for notice in notices:
        say(notice, "yellow")
    if not output:
        click.echo(content, nl=False)
        return
    files = [str(path) for path in write_report(name, content, output)]
    written = {"format": name, "files": files, "notices": notices}
    click.echo(json.dumps(written) if as_json else plain(f"Wrote {', '.join(files)}."))


def _print_summary(summary: "Summary", as_json: bool) -> None:
    from survey.analysis import rows
    from survey.analysis.figures import CONVERSIONS
    from survey.reports.templating import figure

    total = rows.pool_record(summary, summary.total)
    sites, species = rows.site_records(summary), rows.species_records(summary)

    def cells(record: rows.Record, *more: str) -> list[object]:
        interval = (
            ""
            if record["low_95"] is None
            else f"{figure(record['low_95'])} to {figure(record['high_95'])}"
        )
        density = f"{figure(record['fcus_per_m2'])} ({record['area_basis']})"
        return [
            figure(record["fcus"]),
            density,
            interval,
            record["n_plots"],
            *(figure(record[key]) for key in more),
        ]

    if as_json:
        levels = {
            "total": [{**total, "frames": summary.frames, "notices": summary.notices}],
            "site": sites,
        }
        levels["species"] = species
        print_records(
            [
                {"level": level, **record}
                for level, records in levels.items()
                for record in records
            ],
            True,
        )
    elif summary.frames:
        header = ["FCUs", "Per m²", "95% interval", "Plots"]
        names = [
            row.name + " (outside the model)" * row.outside_model
            for row in summary.species
        ]
        print_table(
            ["Species", *header],
            (
                [name, *cells(record)]
                for name, record in zip(names, species, strict=True)
            ),
        )
        click.echo()
        places = [*sites, {"site": "All sites", **total}] if len(sites) > 1 else sites
        table = (
            [record["site"], *cells(record, "richness", "shannon")] for record in places
        )
        print_table(["Site", *header, "Richness", "Shannon"], table)
        for key, share, label in CONVERSIONS:
            if total[share]:
                click.echo(
                    f"{label}: {figure(total[key])} ({total['area_basis']}), from {total[share]:.0%} of the FCUs"
                )
    for notice in summary.notices:
        say(notice, "yellow")
