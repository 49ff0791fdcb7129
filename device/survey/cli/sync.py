"""This module defines `survey sync`."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn

import click

from survey.cli import options
from survey.cli.printing import say
from survey.cli.progress import progress_bars
from survey.cli.records import open_survey
from survey.errors import SurveyError
from survey.sync.outcome import SyncOutcome
from survey.workflows.syncing import pair_if_code, sync_once


@click.command()
@click.argument("target", type=click.UNPROCESSED, required=False)
@click.option(
    "--collect",
    is_flag=True,
    help="On the hub: take in the stick at TARGET, "
    "and leave on it what rigs should get.",
)
@click.option(
    "--photos/--no-photos", default=True, help="Send the photos after the counts."
)
@click.option(
    "--every",
    "every_s",
    type=options.Between(1),
    help="Keep running, and sync every so many seconds that TARGET is in reach.",
)
@click.option(
    "--join",
    is_flag=True,
    help="Make this survey and TARGET's one, although they have been separate. "
    "They then share their plots and frames for good.",
)
@options.data
@options.as_json
def sync(
    target: str | None,
    collect: bool,
    photos: bool,
    every_s: float | None,
    join: bool,
    data: Path | None,
    as_json: bool,
) -> None:
    """Send counts and photos to TARGET, and fetch plots, species, corrections and the
    model.

    TARGET is a hub's URL, its pairing code, or a folder on a stick. By default it is
    the paired hub.
    """
    survey = open_survey(data, create=True)
    if collect and not target:
        raise click.UsageError("--collect needs the stick's folder")
    if join and every_s:
        raise click.UsageError("--join is for one sync; leave out --every")
    if collect and not photos:
        raise click.UsageError(
            "--no-photos is for rigs; --collect takes in all that is on the stick"
        )
    target = pair_if_code(survey, target, join)

    def sync_with_progress() -> SyncOutcome:
        with progress_bars() as progress:
            return sync_once(survey, target, collect, photos, join, progress)

    if every_s:
        _keep_syncing(sync_with_progress, every_s, collect, as_json)
    outcome = sync_with_progress()
    _show(outcome, collect, as_json)
    if outcome.problems:
        raise SystemExit(1)


def _keep_syncing(
    run_sync: Callable[[], SyncOutcome], every_s: float, collect: bool, as_json: bool
) -> NoReturn:
    """Sync again and again, and speak only of changes and of new errors."""
    nothing_happened = SyncOutcome()
    last_error = None
    while True:
        try:
            outcome = run_sync()
            if outcome != nothing_happened:
                _show(outcome, collect, as_json)
            last_error = None
        except (SurveyError, OSError) as error:
            if str(error) != last_error:
                say(error, "yellow")
            last_error = str(error)
        time.sleep(every_s)


def _show(outcome: SyncOutcome, collected: bool, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(asdict(outcome)))
    else:
        verb = "taken in" if collected else "sent"
        click.echo(
            f"{outcome.rows_sent} records sent, {outcome.rows_received} received; "
            f"{outcome.photos_sent} photos {verb}."
        )
    if outcome.photos_mended:
        say(f"{outcome.photos_mended} photos that were lost here are back.")
    if outcome.new_model:
        say(f"The model {outcome.new_model} passed its self-test, and is now in use.")
    for problem in outcome.problems:
        say(f"Problem: {problem}", "red")
