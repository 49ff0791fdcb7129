"""This module defines `survey report`."""

import json
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from survey.analysis.summary import summarise
from survey.cli import options
from survey.cli.printing import say
from survey.cli.records import open_survey, scope_options
from survey.cli.summary import print_summary
from survey.names import printable
from survey.records.queries import Scope
from survey.reports.formats import FORMATS, render
from survey.reports.publication import BLUR_DEGREES, Publication
from survey.workflows.reporting import choose_format, save_report

TEXT_FORMATS = ("csv", "geojson", "html")
"""Without -o, these formats are printed. The others need a file."""
BLUR_CHOICES = (*map(str, BLUR_DEGREES), "none")


@click.command()
@click.option(
    "--format",
    "format_name",
    type=click.Choice(tuple(FORMATS)),
    help="[default: by the suffix of -o]",
)
@click.option("-o", "--output", type=options.FILE, help="The file to write.")
@scope_options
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
    type=click.Choice(BLUR_CHOICES),
    default="0.1",
    show_default=True,
    help="dwca: degrees, for sensitive sites.",
)
@options.data
@options.as_json
def report(
    format_name: str | None,
    output: Path | None,
    scope: Scope,
    blur: str,
    licence: str,
    data: Path | None,
    as_json: bool,
    **about: Any,
) -> None:
    """Write the results in a format, or with neither --format nor -o, print a summary.

    Only the Darwin Core Archive (dwca) is made for publishing: the other formats show
    where plots are.
    """
    survey = open_survey(data)
    if output:
        format_name = choose_format(output, format_name)
    elif format_name and (as_json or format_name not in TEXT_FORMATS):
        raise click.UsageError("name the file to write with -o")
    if format_name != "dwca" and _was_given("blur"):
        raise click.UsageError(
            "only --format dwca can be blurred; "
            "the other formats are exact, and not for publishing"
        )
    if not format_name:
        print_summary(summarise(survey, scope), as_json)
        return

    publication = Publication(
        **about,
        licence=licence.upper(),
        blur_degrees=None if blur == "none" else float(blur),
    )
    notices: list[str] = []
    if not output:
        content = render(format_name, survey, scope, publication, notices.append)
        _say_notices(notices)
        click.echo(content, nl=False)
        return

    paths = save_report(survey, scope, output, format_name, publication, notices.append)
    _say_notices(notices)
    files = [str(path) for path in paths]
    if as_json:
        written = {"format": format_name, "files": files, "notices": notices}
        click.echo(json.dumps(written))
    else:
        click.echo(printable(f"Wrote {', '.join(files)}."))


def _was_given(option: str) -> bool:
    source = click.get_current_context().get_parameter_source(option)
    return source != ParameterSource.DEFAULT


def _say_notices(notices: list[str]) -> None:
    for notice in notices:
        say(notice, "yellow")
