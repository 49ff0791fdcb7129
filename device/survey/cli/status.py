"""`survey status`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import plain
from survey.records.status import Status, is_survey, open_database, read_status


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
        trial = (
            " (for trying the tool, not for survey results)" if found.trial_only else ""
        )
        click.echo(
            f"{folder}\n"
            f"Frames:   {found.frames} logged: {found.counted} counted, {found.not_assessed} not assessed, "
            f"{found.waiting} waiting to be counted\n"
            f"Left out: {found.left_out} (doubtful, repeated, retaken or voided)\n"
            f"Unsynced: {found.unsynced}\n"
            f"Model:    {plain(found.model or 'none yet')}{trial}"
        )
