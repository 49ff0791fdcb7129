"""`survey frames` and `survey edit`."""

import getpass
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from survey.cli import options
from survey.cli.printing import print_records, say
from survey.errors import SurveyError

if TYPE_CHECKING:
    from survey.records.corrections import Edit
    from survey.records.current import FrameState
    from survey.records.queries import Scope

_author = click.option(
    "--by", "author", help="Who makes the edit.  [default: your user name]"
)


@click.command()
@options.scope
@click.option(
    "--last",
    type=click.IntRange(1),
    help="Only so many.  [default: 50; all with --json]",
)
@options.data
@options.as_json
def frames(scope: "Scope", last: int | None, data: Path | None, as_json: bool) -> None:
    """List the logged frames."""
    from survey.models.card import TRIAL_NOTICE
    from survey.records.entries import Plot
    from survey.records.queries import any_trial, list_frames

    survey = options.open_survey(data)
    plots, records = survey.journal.latest(Plot), []
    for row in (rows := list_frames(survey, scope, last or (-1 if as_json else 50))):
        plot = plots.get(row["plot_id"])
        record = {
            "frame_id": row["id"] if as_json else row["id"][:12],
            "site": plot and plot.site,
            "plot": plot and plot.name,
        }
        record |= {key: row[key] for key in ("taken", "status", "reason", "left_out")}
        record["fcus"] = int(row["fcus"]) if row["status"] == "counted" else None
        details = (
            "area_m2",
            "area_basis",
            "latitude",
            "longitude",
            "accuracy_m",
            "clock_trusted",
            "device",
            "observer",
        )
        records.append(record | {key: row[key] for key in details if as_json})
    print_records(records, as_json)
    if any_trial(survey, rows):
        say(TRIAL_NOTICE, "yellow")


@click.group()
def edit() -> None:
    """Correct frames, undoably. Name FRAMES by the start of their ids or as 'last', or choose them by place and day."""


def _on_frames(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.argument("names", metavar="[FRAMES]...", nargs=-1),
        _author,
        options.data,
    ):
        command = option(command)
    return options.scope(command)


def _apply(
    change: Callable[["Edit", "FrameState"], None],
    names: tuple[str, ...],
    scope: "Scope",
    author: str | None,
    data: Path | None,
) -> None:
    from survey.records.corrections import Edit, live_corrections
    from survey.records.queries import Scope, frame_starting, list_frames

    if bool(names) == (scope != Scope()):
        raise click.UsageError(
            "either name the frames, or choose them with --site, --plot, --from and --to"
        )
    survey = options.open_survey(data)
    ids = {frame_starting(survey, name) for name in names} or {
        row["id"] for row in list_frames(survey, scope)
    }
    if not ids:
        raise SurveyError("no frame matches")
    action = Edit(survey, author or getpass.getuser())
    with survey.db.transaction():
        for frame_id in sorted(ids):
            try:
                change(action, survey.existing(frame_id))
            except OverflowError:
                raise SurveyError(
                    f"that would put frame {frame_id[:12]} outside the calendar"
                ) from None
    changed = len(live_corrections(survey, action.batch))
    click.echo(
        f"Changed {changed} frame(s)."
        + f" To take it back: survey edit undo {action.batch}" * bool(changed)
    )


@edit.command()
@click.option("--to-site", help="[default: the same site]")
@click.option("--to-plot", required=True)
@_on_frames
def move(to_site: str | None, to_plot: str, **chosen: Any) -> None:
    """Move frames to another plot."""
    from survey.records.entries import UNASSIGNED
    from survey.records.plot_list import plot_named

    def change(action: "Edit", state: "FrameState") -> None:
        plot = plot_named(
            action.survey,
            to_site or (None if state.site == UNASSIGNED else state.site),
            to_plot,
        )
        action.move(state, plot.site, plot.name)

    _apply(change, **chosen)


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
@_on_frames
def shift(
    add: str | None, was: datetime | None, really: datetime | None, **chosen: Any
) -> None:
    """Shift the times of frames that a wrong clock stamped."""
    match = re.fullmatch(
        r"([-+]?)(?=\d)(?:(\d{1,5})d)?(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,9})s)?",
        add or "",
    )
    if match and not was and not really:
        days, hours, minutes, seconds = (
            int(match[1] + (part or "0")) for part in match.groups()[1:]
        )
        change = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        _apply(
            lambda action, state: action.retime(state, state.taken + change), **chosen
        )
    elif was and really and not add:
        # The true date may have another UTC offset than the wrong one.
        _apply(
            lambda action, state: action.retime(
                state, (state.taken.replace(tzinfo=None) + (really - was)).astimezone()
            ),
            **chosen,
        )
    else:
        raise click.UsageError(
            "give --add, such as --add=-1h30m, or both --was and --really"
        )


@edit.command()
@_on_frames
def void(**chosen: Any) -> None:
    """Leave frames out of all results. Their photos stay."""
    _apply(lambda action, state: action.rule(state, "voided"), **chosen)


@edit.command()
@_on_frames
def accept(**chosen: Any) -> None:
    """Let doubtful or repeated frames into the totals."""

    def change(action: "Edit", state: "FrameState") -> None:
        if state.left_out in ("doubtful", "repeated"):
            action.rule(state, "accepted")
        elif chosen["names"]:
            raise SurveyError(
                f"frame {state.id[:12]} is {state.left_out or 'in the totals already'}; see `survey edit undo`"
            )

    _apply(change, **chosen)


@edit.command()
@click.argument("batch", metavar="[EDIT]", required=False)
@_author
@options.data
def undo(batch: str | None, author: str | None, data: Path | None) -> None:
    """Take an edit back; by default the last one."""
    from survey.records.corrections import Edit, live_corrections

    survey = options.open_survey(data)
    batch = batch or next(
        (row["batch"] for row in reversed(live_corrections(survey))), "left"
    )
    click.echo(
        f"Undid {Edit(survey, author or getpass.getuser()).undo(batch)} correction(s) of edit {batch}."
    )


@edit.command()
@options.data
@options.as_json
def log(data: Path | None, as_json: bool) -> None:
    """List the edits that are in force."""
    from survey.records.corrections import live_corrections

    records = []
    for batch, grouped in groupby(
        live_corrections(options.open_survey(data)), lambda row: row["batch"]
    ):
        first, *rest = grouped
        records.append(
            {
                "edit": batch,
                **{key: first[key] for key in ("kind", "author", "made")},
                "corrections": 1 + len(rest),
            }
        )
    print_records(records, as_json)
