"""This module defines `survey free` and `survey backup`."""

from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import say
from survey.cli.records import open_survey
from survey.errors import SurveyError
from survey.records.backup import back_up
from survey.records.exchange import photos_in_state
from survey.records.freeing import free_photos


@click.command()
@options.data
def free(data: Path | None) -> None:
    """Delete this rig's copies of the photos that a hub has confirmed by hash."""
    survey = open_survey(data)
    photos, size_bytes = free_photos(survey)
    click.echo(
        f"Freed {photos} photos ({size_bytes / 1e6:,.0f} MB). "
        f"There is room for about {survey.room_photos():,}."
    )
    uncounted = photos_in_state(survey, "confirmed")
    if uncounted:
        say(
            f"{len(uncounted)} more are at the hub, but still to be counted here: "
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
        f"Backed up to {target}. To restore, copy it back, or use it with --data."
    )
