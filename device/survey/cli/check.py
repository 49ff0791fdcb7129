"""This module defines `survey check`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey.errors import SurveyError
from survey.records.salvage import Salvage
from survey.records.status import name_frames
from survey.workflows.checking import check_survey


@click.command()
@click.option(
    "--rebuild",
    is_flag=True,
    help="Also salvage a damaged database, "
    "and derive the current counts again from the journal.",
)
@options.data
@options.as_json
def check(rebuild: bool, data: Path | None, as_json: bool) -> None:
    """Verify the database and every photo's hash, and take in photos that a crash left
    unlogged."""
    outcome = check_survey(data or options.default_folder(), rebuild)
    if as_json:
        fields = asdict(outcome)
        if not outcome.salvage:
            del fields["salvage"]
        click.echo(json.dumps(fields))
    else:
        click.echo(
            f"The database is sound. {outcome.verified} photos verified, "
            f"{outcome.freed} freed, {len(outcome.recovered)} taken in."
        )
    if outcome.salvage:
        _say_salvaged(outcome.salvage)
    for frame_id in outcome.recovered:
        say(
            f"Frame {frame_id[:12]} has no plot yet; "
            "give it one with `survey edit move`, then `survey recount`.",
            "yellow",
        )
    if outcome.awaited_photos:
        say(
            f"No photo has arrived for {name_frames(outcome.awaited_photos)}. "
            "Sync their rigs, to send them or to learn that they are lost.",
            "yellow",
        )
    if outcome.problems:
        advice = (
            "To mend a photo, sync with a copy that has it, "
            "or offer a good one to `survey capture --source`."
        )
        raise SurveyError("\n".join([*outcome.problems, advice]))
    if outcome.salvage and outcome.salvage.lost:
        raise SurveyError(
            "not everything could be salvaged. A hub gets its rigs' records back when "
            "they sync, and keeps all that a rig had sent it. A backup may hold more."
        )


def _say_salvaged(salvage: Salvage) -> None:
    say(f"The database was damaged. {salvage.rows:,} records were salvaged.")
    if salvage.damaged_file:
        say(f"The damaged file is kept as {salvage.damaged_file}.")
    for loss in salvage.lost:
        say(f"Lost: {loss}", "yellow")
    if not salvage.lost:
        say("Nothing was lost.")
