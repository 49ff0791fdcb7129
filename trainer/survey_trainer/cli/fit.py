"""`survey-train fit` trains a model on labelled photos."""

import json
from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import say
from survey.models.card import ModelCard
from survey_trainer import api
from survey_trainer.cli import shared
from survey_trainer.cli.shared import EXISTING_FOLDER, POSITIVE
from survey_trainer.training.settings import ConflictingSettings, FitSettings


@click.command()
@shared.datasets
@click.option(
    "-o",
    "--out",
    type=options.FOLDER,
    default=FitSettings.out,
    show_default=True,
    help="The run's folder. An unfinished run in it resumes.",
)
@click.option(
    "--preset",
    type=click.Choice(["edge", "paper"]),
    default=FitSettings.preset,
    show_default=True,
)
@click.option(
    "--background",
    multiple=True,
    type=EXISTING_FOLDER,
    help="edge: a folder of photos with no flowers in them.",
)
@click.option("--backbone", help="edge: another timm backbone.")
@click.option(
    "--weights",
    help="Start from a weights file, a timm name, 'finder', 'imagenet' or 'none'.  "
    "[default: ImageNet for edge, COCO for paper]",
)
@click.option(
    "--from",
    "parent",
    type=options.EXISTING,
    help="Fine-tune this run, checkpoint or model file; the species may differ.",
)
@options.area
@click.option(
    "--pixels-per-m2",
    type=options.Between(1, 1e10),
    help="The working resolution.  [default: the photos', capped by the preset]",
)
@shared.split_by
@click.option(
    "--min-boxes",
    type=POSITIVE,
    default=FitSettings.min_boxes,
    show_default=True,
    help="edge: a species with fewer training boxes becomes 'other flower'.",
)
@shared.quotas
@shared.time_limit
@click.option(
    "--crops",
    type=POSITIVE,
    help="edge: the length of training.  [default: 5.5 per box, from 4,000 to 200,000]",
)
@click.option(
    "--crop-px", type=click.IntRange(96), default=FitSettings.crop_px, show_default=True
)
@click.option(
    "--epochs",
    type=POSITIVE,
    help="paper: the most epochs (30). edge: how many the crops are divided into.",
)
@click.option(
    "--batch-size",
    type=POSITIVE,
    help="Per device.  [default: 8 for edge, 4 for paper]",
)
@click.option(
    "--devices",
    type=POSITIVE,
    help="Processes on this machine.  [default: one per GPU]",
)
@click.option("--nodes", type=POSITIVE, default=1, help="Machines that train together.")
@shared.seed
@shared.data_credits
@click.option(
    "--trial-only", is_flag=True, help="Mark the model as not fit for survey results."
)
@options.as_json
def fit(datasets: tuple[Path, ...], as_json: bool, **settings: Any) -> None:
    """Train a model on DATASETS, and choose its thresholds on their validation
    photos."""
    try:
        card = api.fit(datasets, on_notice=say, **settings)
    except ConflictingSettings as error:
        raise click.UsageError(str(error)) from error
    if card:  # Of several processes, only the first gets the card.
        _print_result(card, settings["out"], as_json)


def _print_result(card: ModelCard, out: Path, as_json: bool) -> None:
    cues = card.rescoring.model_dump(include={"neighbours", "season", "habitat"})
    if as_json:
        result = {
            "run": str(out),
            "valid": card.accuracy,
            "thresholds": dict(zip(card.species, card.thresholds, strict=True)),
            "rescoring": cues,
        }
        click.echo(json.dumps(result))
    used = ", ".join(cue for cue, strength in cues.items() if strength)
    say(f"Rescoring by: {used or 'nothing, as no cue helped'}.")
    shared.print_accuracy(card)
    say(
        f"Next: survey-train evaluate DATASET --model {out}, "
        f"then survey-export onnx {out}"
    )
