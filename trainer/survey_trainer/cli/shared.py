"""This module holds the options and output that several trainer commands share."""

from functools import partial
from pathlib import Path

import click

from survey.cli.options import EXISTING, FOLDER
from survey.cli.printing import say
from survey.models.card import ModelCard
from survey_trainer import api
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.training.settings import SPLIT_UNITS

POSITIVE = click.IntRange(1)
EXISTING_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

datasets = click.argument("datasets", nargs=-1, required=True, type=EXISTING)
seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
split_by = click.option(
    "--split-by",
    type=click.Choice(SPLIT_UNITS),
    default="photo",
    show_default=True,
    help="What stays together when the dataset has no splits. A site is a folder; "
    "tile is the paper's split.",
)
quotas = click.option(
    "--quotas",
    type=(POSITIVE, POSITIVE, POSITIVE),
    default=(250, 50, 50),
    show_default=True,
    help="Boxes per species for training, validation and test in the balanced subset.",
)
time_limit = click.option(
    "--time-limit",
    type=click.FloatRange(1),
    default=60,
    show_default=True,
    help="Seconds allowed for balancing.",
)
tiles_out = click.option(
    "-o", "--out", type=FOLDER, help="Write the tiles here, as Pascal VOC."
)
data_credits = click.option(
    "--credit",
    "credits",
    multiple=True,
    help="A data credit, which travels with the model.",
)


def read_photos(
    paths: tuple[Path, ...], area_m2: float | None, need_photos: bool = True
) -> list[LabelledPhoto]:
    """Read the datasets, and tell the user how much was mended or left out."""
    return api.read_photos(paths, area_m2, partial(say, colour="yellow"), need_photos)


def print_accuracy(card: ModelCard) -> None:
    """Tell the user how a newly trained model scored on its validation photos."""
    say(
        f"On the validation photos: AP50 {card.accuracy['ap50']:.3f}, "
        f"count error {card.accuracy['count_error']:.2f}."
    )
