"""`survey-train finder` trains a model that finds any flower and names none."""

from pathlib import Path
from typing import Any

import click

from survey.cli import options
from survey.cli.printing import say
from survey_trainer.cli import shared
from survey_trainer.cli.shared import EXISTING_FOLDER, POSITIVE
from survey_trainer.finder.recipe import FinderSettings, train_finder


@click.command()
@shared.datasets
@click.option(
    "-o",
    "--out",
    type=options.FOLDER,
    default="runs/finder",
    show_default=True,
    help="The run's folder. An unfinished run in it resumes.",
)
@click.option(
    "--ground",
    multiple=True,
    required=True,
    type=EXISTING_FOLDER,
    help="A folder of photos of flowerless ground. Each folder is used as often.",
)
@click.option(
    "--wild-shapes",
    type=EXISTING_FOLDER,
    help="The folder of the wild-flower photos that docs/finder.md lists.",
)
@click.option(
    "--scenes",
    type=POSITIVE,
    default=48_000,
    show_default=True,
    help="The length of training.",
)
@shared.seed
@shared.data_credits
def finder(datasets: tuple[Path, ...], **settings: Any) -> None:
    """Train a finder of any flower, on flowers cut out of DATASETS."""
    photos = shared.read_photos(datasets, None)
    card = train_finder(photos, FinderSettings(**settings), say)
    shared.print_accuracy(card)
    say(f"Next: survey-export onnx {settings['out']}")
