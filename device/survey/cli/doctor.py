"""This module defines `survey doctor`."""

import json
from dataclasses import asdict
from pathlib import Path

import click

from survey.cli import options
from survey.cli.records import open_survey
from survey.names import printable
from survey.rig.doctor import Check, examine
from survey.rig.settings import load_settings

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
STATE_WIDTH = 9
NAME_WIDTH = 10


@click.command()
@click.option("--source", type=click.UNPROCESSED, help="The camera, as for capture.")
@click.option(
    "--wait",
    "wait_s",
    type=options.Between(0),
    default=5,
    show_default=True,
    help="Seconds to wait for a fix.",
)
@options.data
@options.backend
@options.as_json
def doctor(
    source: str | None, wait_s: float, data: Path | None, backend: str, as_json: bool
) -> None:
    """Check that the rig is ready: camera, fix, clock, back end, model and room."""
    survey = open_survey(data, create=True)
    settings = load_settings(survey.folder)
    if source:
        settings = settings.model_copy(update={"source": source})
    states = set()
    for check in examine(survey, settings, backend, wait_s):
        states.add(check.state)
        click.echo(json.dumps(asdict(check)) if as_json else _as_text(check))
    if "failed" in states:
        raise SystemExit(1)


def _as_text(check: Check) -> str:
    state = click.style(check.state.ljust(STATE_WIDTH), COLOURS[check.state])
    lines = f"{check.detail}\n{check.mend}".strip().splitlines()
    indented_newline = "\n" + " " * (STATE_WIDTH + NAME_WIDTH)
    text = indented_newline.join(printable(line) for line in lines)
    return state + check.name.ljust(NAME_WIDTH) + text
