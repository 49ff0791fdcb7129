"""`survey sync`, `survey free` and `survey backup`."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from survey.cli import options
from survey.cli.printing import say
from survey.errors import SurveyError

if TYPE_CHECKING:
    from survey.records.folder import SurveyFolder
    from survey.sync.syncing import Progress, SyncOutcome


@click.command()
@click.argument("target", required=False)
@click.option(
    "--collect",
    is_flag=True,
    help="On the hub: take in the stick at TARGET, and leave on it what rigs should get.",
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
@options.data
@options.as_json
def sync(
    target: str | None,
    collect: bool,
    photos: bool,
    every_s: float | None,
    data: Path | None,
    as_json: bool,
) -> None:
    """Send counts and photos to TARGET, and fetch plots, species, corrections and the model.

    TARGET is a hub's URL, its pairing code, or a folder on a stick. By default it is the paired hub.
    """
    from survey.sync.pairing import PREFIX, Pairing

    survey = options.open_survey(data, create=True)
    if collect and not target:
        raise click.UsageError("--collect needs the stick's folder")
    if collect and not photos:
        raise click.UsageError(
            "--no-photos is for rigs; --collect takes in all that is on the stick"
        )
    if target and target.strip().startswith(PREFIX):
        Pairing.from_code(target).save(survey.folder)
        target = None
    last_trouble = None
    while every_s:
        try:
            if (outcome := _once(survey, target, collect, photos)) != type(outcome)():
                _show(outcome, collect, as_json)
            last_trouble = None
        except (SurveyError, OSError) as error:
            if str(error) != last_trouble:
                say(last_trouble := str(error), "yellow")
        time.sleep(every_s)
    _show(outcome := _once(survey, target, collect, photos), collect, as_json)
    raise SystemExit(bool(outcome.problems))


def _once(
    survey: "SurveyFolder", target: str | None, collect: bool, photos: bool
) -> "SyncOutcome":
    from survey.sync import collecting, stick, syncing
    from survey.sync.pairing import Pairing

    with _progress_bars() as progress:
        if target and "://" not in target:
            peer = stick.Stick(Path(target))
            try:
                return (
                    collecting.collect(survey, peer, progress)
                    if collect
                    else syncing.sync(survey, peer, photos, progress)
                )
            except OSError as error:
                raise SurveyError(
                    f"{target} is full or was pulled out ({error}); nothing is lost, sync again"
                ) from error
        from survey.sync.client import HubClient

        pairing = Pairing.load(survey.folder)
        address = target or (pairing and pairing.url)
        if not address or collect:
            raise SurveyError(
                "name a stick's folder, a hub's URL, or the code from `survey hub pair`"
            )
        with closing(HubClient(address, pairing)) as hub:
            return syncing.sync(survey, hub, photos, progress)


@contextmanager
def _progress_bars() -> Iterator["Progress"]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TaskID

    console, tasks = Console(stderr=True), dict[str, TaskID]()
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:

        def advance(what: str, done: int, total: int) -> None:
            if what not in tasks:
                tasks[what] = bars.add_task(what)
            bars.update(tasks[what], completed=done, total=total)

        yield advance


def _show(outcome: "SyncOutcome", collected: bool, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(asdict(outcome)))
    else:
        photos = f"{outcome.photos_sent} photos {'taken in' if collected else 'sent'}"
        click.echo(
            f"{outcome.rows_sent} records sent, {outcome.rows_received} received; {photos}."
        )
    if outcome.new_model:
        say(f"The model {outcome.new_model} passed its self-test, and is now in use.")
    for problem in outcome.problems:
        say(f"Problem: {problem}", "red")


@click.command()
@options.data
def free(data: Path | None) -> None:
    """Delete this rig's copies of the photos that a hub has confirmed by hash."""
    from survey.records.exchange import photos_in_state
    from survey.records.freeing import free_photos

    survey = options.open_survey(data)
    number, size = free_photos(survey)
    click.echo(
        f"Freed {number} photos ({size / 1e6:,.0f} MB). There is room for about {survey.room_photos():,}."
    )
    if uncounted := len(photos_in_state(survey, "confirmed")):
        say(
            f"{uncounted} more are at the hub, but still to be counted here: run `survey recount`, and free again."
        )
    if unconfirmed := len(photos_in_state(survey, "held", "sent")):
        say(f"{unconfirmed} more are not confirmed by a hub yet: run `survey sync`.")


@click.command()
@click.argument("target", type=options.FOLDER)
@options.data
def backup(target: Path, data: Path | None) -> None:
    """Make or update a consistent copy of the survey in TARGET, even while capture runs."""
    from survey.records.backup import back_up

    if problems := back_up(options.open_survey(data), target):
        raise SurveyError("\n".join([f"{target} holds all but these:", *problems]))
    click.echo(
        f"Backed up to {target}. To restore, copy it back, or use it with --data."
    )
