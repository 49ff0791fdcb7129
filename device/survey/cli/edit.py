"""This module defines `survey edit`."""

import getpass
import re
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import print_json_lines, say
from survey.cli.records import open_survey, scope_options
from survey.names import printable
from survey.records.queries import Scope
from survey.workflows.editing import EditOutcome, FrameEditor, edit_records, undo_edit
from survey.workflows.settling import list_conflicts, settle

DURATION = re.compile(
    r"""
    (?P<sign>[-+]?)
    (?=\d)  # At least one of the parts must follow.
    (?:(?P<days>\d{1,5})d)?
    (?:(?P<hours>\d{1,6})h)?
    (?:(?P<minutes>\d{1,6})m)?
    (?:(?P<seconds>\d{1,9})s)?
    """,
    re.VERBOSE,
)

author_option = click.option(
    "--by", "author", help="Who makes the edit.  [default: your user name]"
)


def frame_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments and options that `_editor` takes."""
    command = click.argument("names", metavar="[FRAMES]...", nargs=-1)(command)
    command = author_option(command)
    command = options.data(command)
    return scope_options(command)


@click.group()
def edit() -> None:
    """Correct frames, undoably. Name FRAMES by the start of their ids or as 'last', or
    choose them by place and day."""


@edit.command()
@click.option("--to-site", help="[default: the same site]")
@click.option("--to-plot", required=True)
@frame_options
def move(to_site: str | None, to_plot: str, **chosen: Any) -> None:
    """Move frames to another plot."""
    _show(_editor(**chosen).move(to_site, to_plot))


@edit.command()
@click.option("--add", help="Time to add, such as 2h30m, -1d or 45s.")
@click.option(
    "--was",
    type=click.DateTime(),
    help="A time that the wrong clock gave; use with --really.",
)
@click.option(
    "--really", type=click.DateTime(), help="The true local time at that moment."
)
@frame_options
def shift(
    add: str | None, was: datetime | None, really: datetime | None, **chosen: Any
) -> None:
    """Shift the times of frames that a wrong clock stamped."""
    duration = _parse_duration(add or "")
    if duration is not None and not was and not really:
        _show(_editor(**chosen).shift(duration))
    elif was and really and not add:
        _show(_editor(**chosen).correct_clock(was, really))
    else:
        raise click.UsageError(
            "give --add, such as --add=-1h30m, or both --was and --really"
        )


@edit.command()
@frame_options
def void(**chosen: Any) -> None:
    """Leave frames out of all results. Their photos stay."""
    _show(_editor(**chosen).void())


@edit.command()
@frame_options
def accept(**chosen: Any) -> None:
    """Let doubtful or repeated frames into the totals."""
    _show(_editor(**chosen).accept())


@edit.command()
@click.argument("batch", metavar="[EDIT]", required=False)
@author_option
@options.data
def undo(batch: str | None, author: str | None, data: Path | None) -> None:
    """Take an edit back; by default your own last one in this survey folder."""
    undone = undo_edit(open_survey(data), author, batch)
    click.echo(f"Undid {undone.corrections} correction(s) of edit {undone.batch}.")


@edit.command()
@options.data
@options.as_json
def log(data: Path | None, as_json: bool) -> None:
    """List the edits that are in force, and what each did to which frame."""
    records = edit_records(open_survey(data))
    if as_json:
        print_json_lines(records)
        return
    lines = []
    for record in records:
        made = record["made"][:16].replace("T", " ")
        lines.append(f"Edit {record['edit']} by {record['author']}, {made}")
        for change in record["changes"]:
            lines.append(f"  frame {change['frame_id'][:12]}: {change['change']}")
    _print_lines(lines)


@edit.command()
@options.data
@options.as_json
def conflicts(data: Path | None, as_json: bool) -> None:
    """List what copies of the survey say differently, unaware of each other."""
    listed = list_conflicts(open_survey(data))
    if as_json:
        print_json_lines(asdict(conflict) for conflict in listed)
        return
    lines = []
    for conflict in listed:
        lines.append(
            f"Conflict {conflict.conflict}: {conflict.about}, {conflict.topic}"
        )
        for number, side in enumerate(conflict.sides, 1):
            standing = "  [holds for now]" if side.holds else ""
            lines.append(f"  {number}. {side.says}{standing}")
    _print_lines(lines)
    if listed:
        say("To settle one: survey edit settle CONFLICT SIDE")


@edit.command("settle")
@click.argument("conflict")
@click.argument("side", type=int)
@author_option
@options.data
def settle_conflict(
    conflict: str, side: int, author: str | None, data: Path | None
) -> None:
    """Settle a conflict by keeping the side that has this number."""
    kept = settle(open_survey(data), conflict, side, author or getpass.getuser())
    click.echo(f"Settled conflict {conflict}. Kept: {printable(kept)}")


def _print_lines(lines: list[str]) -> None:
    if lines:
        click.echo("\n".join(printable(line) for line in lines))
    else:
        say("There are none.")


def _editor(
    names: tuple[str, ...], scope: Scope, author: str | None, data: Path | None
) -> FrameEditor:
    has_scope = scope != Scope()
    if (names and has_scope) or not (names or has_scope):
        raise click.UsageError(
            "either name the frames, "
            "or choose them with --site, --plot, --from and --to"
        )
    return FrameEditor(open_survey(data), author or getpass.getuser(), names, scope)


def _parse_duration(text: str) -> timedelta | None:
    """Read a duration such as -1h30m. Return None if the text is not one."""
    match = DURATION.fullmatch(text)
    if not match:
        return None
    duration = timedelta(
        days=int(match["days"] or 0),
        hours=int(match["hours"] or 0),
        minutes=int(match["minutes"] or 0),
        seconds=int(match["seconds"] or 0),
    )
    return -duration if match["sign"] == "-" else duration


def _show(outcome: EditOutcome) -> None:
    message = f"Changed {outcome.corrections} frame(s)."
    if outcome.corrections:
        message += f" To take it back: survey edit undo {outcome.batch}"
    click.echo(message)
