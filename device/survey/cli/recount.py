"""This module defines `survey recount`."""

import json
import sys
from pathlib import Path

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.cli.records import open_survey, scope_options
from survey.records.queries import Scope
from survey.workflows.recounting import Recount, RecountChanges

MAX_NAMED_FRAMES = 5
"""A message about frames that were not counted names at most this many."""


@click.command()
@click.option(
    "--model",
    type=options.EXISTING,
    help="Install this model first.  [default: the folder's]",
)
@scope_options
@options.backend
@options.data
@options.as_json
def recount(
    model: Path | None, scope: Scope, backend: str, data: Path | None, as_json: bool
) -> None:
    """Count the stored photos that the model has not counted, and show what changed.

    Earlier counts and people's corrections are kept. Stop it at any time: the next
    run goes on from there.
    """
    job = Recount.prepare(open_survey(data), scope, model, backend)
    if job.changes.notice:
        say(job.changes.notice, "yellow")
    progress_bar = click.progressbar(
        job.frame_ids,
        label="Counting",
        show_pos=True,
        file=sys.stderr,
        hidden=not job.frame_ids,
    )
    try:
        with progress_bar as frame_ids:
            job.run(frame_ids)
    except KeyboardInterrupt:
        say("Stopped. What is counted is kept; run it again for the rest.")
        raise
    finally:
        if as_json:
            _print_json(job.changes)
        else:
            _print_species(job.changes)
        _say_outcome(job.changes)


def _print_json(changes: RecountChanges) -> None:
    fields = {
        "model": changes.model,
        "recounted": changes.recounted,
        "changed": changes.changed,
        "notice": changes.notice,
        "not_assessed": changes.not_assessed,
        "skipped": sorted(changes.skipped),
        "species": changes.records(),
    }
    click.echo(json.dumps(fields))


def _print_species(changes: RecountChanges) -> None:
    header = ["Species", "FCUs before", "After", "Change", "In frames first counted"]
    rows = [
        [
            record["species"],
            record["before"],
            record["after"],
            f"{record['change']:+}",
            record["first_counted"],
        ]
        for record in changes.records()
    ]
    if rows:
        print_table(header, rows)


def _say_outcome(changes: RecountChanges) -> None:
    not_assessed = list(changes.not_assessed.items())
    counted = changes.recounted - len(not_assessed)
    say(
        f"Counted {counted:,} frame(s) with {changes.model}; "
        f"the counts of {changes.changed:,} changed."
    )
    for frame_id, reason in not_assessed[:MAX_NAMED_FRAMES]:
        say(f"Frame {frame_id[:12]} was not assessed: {reason}", "yellow")
    if len(not_assessed) > MAX_NAMED_FRAMES:
        say(
            f"In all, {len(not_assessed):,} were not assessed; --json lists them.",
            "yellow",
        )
    if not_assessed:
        say(
            "Those keep any review or earlier count, unless that is a trial model's.",
            "yellow",
        )
    if changes.skipped:
        first_skipped = sorted(changes.skipped)[:MAX_NAMED_FRAMES]
        examples = ", ".join(frame_id[:12] for frame_id in first_skipped)
        say(
            f"Skipped {len(changes.skipped):,} frame(s) whose photo is not here or is "
            f"damaged, such as {examples}. Sync the photos, or recount where they are.",
            "yellow",
        )
