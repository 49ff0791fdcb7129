"""This module defines `survey free` and `survey backup`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey.cli.progress import progress_bars
from survey.cli.records import open_survey
from survey.errors import SurveyError
from survey.records.backup import back_up
from survey.records.exchange import photos_in_state
from survey.workflows.syncing import free_once


@click.command()
@click.argument("target", type=click.UNPROCESSED, required=False)
@options.data
def free(target: str | None, data: Path | None) -> None:
    """Delete this rig's copies of the photos that the hub proves it holds.

    TARGET is a hub's URL or a stick's folder, and must be in reach. By default it is
    the one that was last synced with, or else the paired hub.
    """
    survey = open_survey(data)
    with progress_bars() as progress:
        outcome = free_once(survey, target, progress)
    click.echo(
        f"Freed {outcome.photos} photos ({outcome.size_bytes / 1e6:,.0f} MB). "
        f"There is room for about {survey.room_photos():,}."
    )
    if outcome.unproven:
        say(
            f"{outcome.unproven} were kept, because a sound copy at the hub could not "
            "be proved. The next sync mends that.",
            "yellow",
        )
    if outcome.no_room:
        say(
            f"{outcome.no_room} were kept, because the stick is full. "
            "Collect it at the hub, and free again."
        )
    uncounted = len(photos_in_state(survey, "confirmed")) - outcome.no_room
    if uncounted > 0:
        say(
            f"{uncounted} more are at the hub, but still to be counted here: "
            "run `survey recount`, and free again."
        )
    unconfirmed = photos_in_state(survey, "held", "sent")
    if unconfirmed:
        say(
            f"{len(unconfirmed)} more are not confirmed by a hub yet: "
            "run `survey sync`."
        )


@click.command()
@click.argument("target", type=options.FOLDER)
@options.data
def backup(target: Path, data: Path | None) -> None:
    """Make or update a consistent copy of the survey in TARGET, even while capture
    runs."""
    problems = back_up(open_survey(data), target)
    if problems:
        raise SurveyError("\n".join([f"{target} holds all but these:", *problems]))
    click.echo(
        f"Backed up to {target}. To restore, move the survey folder aside and copy "
        "this one to its place, or use it with --data."
    )
