"""Training the built-in finder: the edge network, with one class for any flower."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from survey.errors import SurveyError
from survey.models.card import ModelCard
from survey.models.notices import FINDER_NAME
from survey.names import UNKNOWN_FLOWER
from survey_trainer.datasets.model import LabelledPhoto, in_split
from survey_trainer.datasets.reader import read_background
from survey_trainer.evaluation.inference import in_model_terms
from survey_trainer.finder.materials import gather
from survey_trainer.finder.scenes import Composer
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.presets import EDGE
from survey_trainer.networks.weights import pretrained_network
from survey_trainer.preparation.splits import assign_splits
from survey_trainer.training import loop, run_folder
from survey_trainer.training.calibration import with_accuracy
from survey_trainer.training.crops import Example, as_example
from survey_trainer.training.optimising import averaged_adamw
from survey_trainer.training.photo_cache import PhotoCache
from survey_trainer.training.validation import Validation

THRESHOLD = 0.57
BATCH_SIZE = 8
SCENES_PER_EPOCH = 4000
SCENE_PX = 320
LARGE_SCENE_PX = 544
BATCHES_PER_LARGE_ONE = 12
"""One batch in this many has large scenes, with room for the largest flowers."""
SCENES_PER_SWARD = 150
"""One picture of dense vegetation is drawn for this many scenes, which share it."""
ROIS_PER_SCENE = 40
"""The second stage trains on only the likeliest proposals, so its negatives are hard."""
BACKBONE_RATE = 8e-4


@dataclass(frozen=True, slots=True)
class FinderSettings:
    """The options of `survey-train finder`, whose `--help` describes each of them."""

    out: Path
    ground: tuple[Path, ...]
    wild_shapes: Path | None
    scenes: int
    seed: int
    credits: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Scenes:
    """Makes training examples. Each depends only on the seed and on its number."""

    composer: Composer
    seed: int

    def __call__(self, number: int) -> Example:
        rng = np.random.default_rng([self.seed, number])
        large = (number // BATCH_SIZE + 1) % BATCHES_PER_LARGE_ONE == 0
        side_px = LARGE_SCENE_PX if large else SCENE_PX
        # Every third large scene has small flowers. A batch of large ones alone
        # would give the batch norms statistics unlike those of any photo.
        large_flowers = large and number % 3 > 0
        pixels, boxes = self.composer.compose(side_px, large_flowers, rng)
        labels = np.zeros(len(boxes), np.int64)
        return as_example(Image.fromarray(pixels), boxes, labels)


def train_finder(
    photos: Sequence[LabelledPhoto],
    settings: FinderSettings,
    on_notice: Callable[[str], None],
) -> ModelCard:
    """Trains on scenes composed from the training photos, and scores on the real rest."""
    out = settings.out
    out.mkdir(parents=True, exist_ok=True)
    run_folder.claim(out, photos, replace(settings, out=Path()))
    photos = assign_splits(photos, "photo", settings.seed)
    card = _card(settings, photos)
    valid = in_model_terms(in_split(photos, "valid"), card)
    if not valid:
        raise SurveyError("there are no validation photos; give more labelled photos")
    cache = PhotoCache(out / "cache", card.pixels_per_m2)
    cache.fill(valid)
    validation = Validation(valid, card, cache)

    on_notice("Cutting out flowers, and drawing ground for them.")
    grounds = [read_background(folder) for folder in settings.ground]
    materials = gather(in_split(photos, "train"), settings.wild_shapes, grounds)
    swards = math.ceil(settings.scenes / SCENES_PER_SWARD)
    composer = Composer(materials, swards, np.random.default_rng(settings.seed))

    torch.manual_seed(settings.seed)
    network = pretrained_network(card, "imagenet")
    network.roi_heads.fg_bg_sampler.batch_size_per_image = ROIS_PER_SCENE
    network.rpn.proposals_per_image = ROIS_PER_SCENE
    epochs = math.ceil(settings.scenes / SCENES_PER_EPOCH)
    # An epoch holds whole batches, so that the large scenes stay together.
    batches_per_epoch = math.ceil(settings.scenes / epochs / BATCH_SIZE)
    plan = loop.Plan(
        example=Scenes(composer, settings.seed),
        examples_per_epoch=batches_per_epoch * BATCH_SIZE,
        epochs=epochs,
        batch_size=BATCH_SIZE,
        optimisation=averaged_adamw(BACKBONE_RATE),
        validate=validation.quick().ap50,
        seed=settings.seed,
    )
    loop.train(network, plan, out, devices=1, nodes=1)

    card = with_accuracy(card, validation.outcomes(network))
    run_folder.finish(out, Checkpoint(network, card), valid)
    shutil.rmtree(cache.folder)
    return card


def _card(settings: FinderSettings, photos: Sequence[LabelledPhoto]) -> ModelCard:
    """The finder's card. docs/finder.md says how these settings were chosen."""
    return ModelCard(
        **EDGE.card_fields(),
        name=FINDER_NAME,
        backbone=EDGE.backbone,
        species=(UNKNOWN_FLOWER,),
        thresholds=(THRESHOLD,),
        pixels_per_m2=EDGE.max_pixels_per_m2,
        coarsest_pixels_per_m2=12_500,
        second_look_below_pixels_per_m2=EDGE.second_look_below_pixels_per_m2,
        second_look_above_pixels_per_m2=250_000,
        most_enlargement=2,
        turn_to_standard=True,
        suppress_nested=True,
        largest_fcu_px=LARGE_SCENE_PX,
        trial_only=True,
        credits=settings.credits,
        photos={
            split: tuple(sorted(p.identity() for p in in_split(photos, split)))
            for split in ("train", "valid")
        },
    )
