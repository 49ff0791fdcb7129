"""This module defines `survey status`. It imports little, so that it starts fast."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.models.notices import FINDER_NAME
from survey.names import printable
from survey.records.status import (
    Status,
    is_survey,
    name_frames,
    open_database,
    read_status,
)


@click.command()
@options.data
@options.as_json
def status(data: Path | None, as_json: bool) -> None:
    """Show what is logged, waiting to be counted, and unsynced."""
    folder = data or options.default_folder()
    found = read_status(open_database(folder)) if is_survey(folder) else Status()
    if as_json:
        click.echo(json.dumps({"folder": str(folder), **asdict(found)}))
    elif not is_survey(folder):
        click.echo(
            f"Nothing is logged in {folder}. Name another survey folder with --data."
        )
    else:
        _print_status(folder, found)


def _print_status(folder: Path, found: Status) -> None:
    model = printable(found.model or "none yet")
    if found.model == FINDER_NAME:
        model += " (names no species; not checked on this meadow)"
    elif found.trial_only:
        model += " (for trying the tool, not for survey results)"
    click.echo(
        f"{folder}\n"
        f"Frames:   {found.frames} logged: {found.counted} counted, "
        f"{found.not_assessed} not assessed, {found.waiting} waiting to be counted\n"
        f"Left out: {found.left_out} (doubtful, repeated, retaken or voided)\n"
        f"Unsynced: {found.unsynced}\n"
        f"Model:    {model}"
    )
    if found.awaited_photos:
        click.echo(
            f"Awaited:  {found.awaited_photos} photos that no rig has sent yet; "
            "`survey check` names their frames"
        )
    if found.lost_photos:
        click.echo(f"Lost:     no sound photo of {name_frames(found.lost_photos)}")
    if found.conflicts:
        click.echo(f"Conflicts: {found.conflicts}; see `survey edit conflicts`")
