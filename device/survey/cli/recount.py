"""`survey recount`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from survey.cli import options
from survey.cli.printing import print_table, say
from survey.errors import SurveyError

if TYPE_CHECKING:
    from survey.records.queries import Scope
    from survey.workflows.recounting import RecountChanges

NAMED_FRAMES = 5


@click.command()
@click.option(
    "--model",
    type=options.EXISTING,
    help="Install this model first.  [default: the folder's]",
)
@options.scope
@options.backend
@options.data
@options.as_json
def recount(
    model: Path | None, scope: "Scope", backend: str, data: Path | None, as_json: bool
) -> None:
    """Count the stored photos that the model has not counted, and show what changed.

    Earlier counts and people's corrections are kept. Stop it at any time: the next run goes on from there.
    """
    from survey.models.backends import load_model
    from survey.models.card import TRIAL_NOTICE
    from survey.models.file import ModelFile
    from survey.records.assessing import Assessor
    from survey.records.tallies import lacking_count
    from survey.workflows.recounting import RecountChanges, recount_frames

    survey = options.open_survey(data)
    file, current = (
        ModelFile.load(model) if model else survey.model_file(),
        survey.current_model(),
    )
    if not model and current and current.id != file.id and not current.trial_only:
        raise SurveyError(
            f"the file of the current model, {current.name}, is not in {survey.folder}; give it with --model"
        )
    due = lacking_count(survey, scope, file.id)
    here = [
        frame_id
        for frame_id, suffix in due
        if survey.photo_path(frame_id, suffix).exists()
    ]
    changes = RecountChanges(
        skipped=list({frame_id for frame_id, _ in due}.difference(here))
    )
    assessor = Assessor(load_model(file, backend))
    survey.install_model(file)
    if file.card.trial_only:
        say(TRIAL_NOTICE, "yellow")
    try:
        with click.progressbar(
            here, label="Counting", show_pos=True, file=sys.stderr, hidden=not here
        ) as frames:
            recount_frames(survey, assessor, frames, changes)
    except KeyboardInterrupt:
        say("Stopped. What is counted is kept; run it again for the rest.")
        raise
    finally:
        _show(
            changes,
            file.card.name,
            TRIAL_NOTICE if file.card.trial_only else None,
            as_json,
        )


def _show(
    changes: "RecountChanges", model: str, notice: str | None, as_json: bool
) -> None:
    species, skipped = changes.records(), sorted(changes.skipped)
    if as_json:
        totals = {
            "model": model,
            "recounted": changes.recounted,
            "changed": changes.changed,
            "notice": notice,
        }
        click.echo(
            json.dumps(
                {
                    **totals,
                    "not_assessed": changes.not_assessed,
                    "skipped": skipped,
                    "species": species,
                }
            )
        )
    elif species:
        rows = (
            (
                row["species"],
                row["before"],
                row["after"],
                f"{row['change']:+}",
                row["first_counted"],
            )
            for row in species
        )
        print_table(
            ["Species", "FCUs before", "After", "Change", "In frames first counted"],
            rows,
        )
    counted = changes.recounted - len(changes.not_assessed)
    say(
        f"Counted {counted:,} frame(s) with {model}; the counts of {changes.changed:,} changed."
    )
    for frame_id, reason in list(changes.not_assessed.items())[:NAMED_FRAMES]:
        say(f"Frame {frame_id[:12]} was not assessed: {reason}", "yellow")
    if len(changes.not_assessed) > NAMED_FRAMES:
        say(
            f"In all, {len(changes.not_assessed):,} were not assessed; --json lists them.",
            "yellow",
        )
    if changes.not_assessed:
        say(
            "Those keep any review or earlier count, unless that is the starter model's.",
            "yellow",
        )
    if skipped:
        named = ", ".join(frame_id[:12] for frame_id in skipped[:NAMED_FRAMES])
        say(
            f"Skipped {len(skipped):,} frame(s) whose photo is not here or is damaged, such as {named}. "
            "Sync the photos, or recount where they are.",
            "yellow",
        )
