"""This module defines `survey check`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey.cli.records import open_survey
from survey.errors import SurveyError
from survey.workflows.checking import check_survey


@click.command()
@click.option(
    "--rebuild",
    is_flag=True,
    help="Also derive the current counts again from the journal.",
)
@options.data
@options.as_json
def check(rebuild: bool, data: Path | None, as_json: bool) -> None:
    """Verify the database and every photo's hash, and take in photos that a crash left
    unlogged."""
    outcome = check_survey(open_survey(data), rebuild)
    if as_json:
        click.echo(json.dumps(asdict(outcome)))
    else:
        click.echo(
            f"The database is sound. {outcome.verified} photos verified, "
            f"{outcome.freed} freed, {len(outcome.recovered)} taken in."
        )
    for frame_id in outcome.recovered:
        say(
            f"Frame {frame_id[:12]} has no plot yet; "
            "give it one with `survey edit move`, then `survey recount`.",
            "yellow",
        )
    if outcome.problems:
        advice = "To mend a photo, offer a good copy to `survey capture --source`."
        raise SurveyError("\n".join([*outcome.problems, advice]))
