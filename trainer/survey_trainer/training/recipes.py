"""What each preset learns from, and for how long."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from survey_trainer.datasets.model import SPLITS, LabelledPhoto
from survey_trainer.networks.presets import EDGE, PAPER, Preset
from survey_trainer.preparation.selection import (
    Selection,
    select_for_edge,
    select_for_paper,
)
from survey_trainer.training.augmenting import SCALE_RANGE
from survey_trainer.training.crops import Crops, Tiles
from survey_trainer.training.loop import Plan
from survey_trainer.training.optimising import PAPER_SGD, averaged_adamw
from survey_trainer.training.run_folder import SUBSET_NAME
from survey_trainer.training.settings import ConflictingSettings, FitSettings
from survey_trainer.training.validation import Validation

CROPS_PER_EPOCH = 2000
CROPS_PER_BOX = 5.5
PAPER_MAX_EPOCHS = 30

Photos = Sequence[LabelledPhoto]


class Recipe(Protocol):
    preset: Preset
    smallest_scale: float
    """How much smaller than in the training photos a flower may be and still count."""
    may_look_twice: bool
    """Whether training shows flowers enlarged, as the counter's second look does."""

    def check(self, settings: FitSettings, background: Photos) -> None:
        """Refuses settings that this recipe would ignore."""

    def select(self, photos: Photos, settings: FitSettings) -> Selection:
        """Chooses the examples and the species, and splits the examples."""

    def plan(
        self,
        train: Photos,
        background: Photos,
        validation: Validation,
        settings: FitSettings,
    ) -> Plan: ...


class EdgeRecipe:
    """Learns from every label, in a fixed number of random crops."""

    preset = EDGE
    smallest_scale = SCALE_RANGE[0]
    may_look_twice = True

    def check(self, settings: FitSettings, background: Photos) -> None:
        pass

    def select(self, photos: Photos, settings: FitSettings) -> Selection:
        return select_for_edge(
            photos, settings.split_by, settings.seed, settings.min_boxes
        )

    def plan(
        self,
        train: Photos,
        background: Photos,
        validation: Validation,
        settings: FitSettings,
    ) -> Plan:
        boxes = sum(len(photo.names) for photo in train)
        total = settings.crops or int(np.clip(CROPS_PER_BOX * boxes, 4000, 200_000))
        epochs = settings.epochs or math.ceil(total / CROPS_PER_EPOCH)
        crops = Crops(
            train,
            background,
            validation.card.species,
            validation.cache,
            settings.crop_px,
            settings.seed,
        )
        return Plan(
            example=crops,
            examples_per_epoch=math.ceil(total / epochs),
            epochs=epochs,
            batch_size=settings.batch_size or 8,
            optimisation=averaged_adamw(backbone_rate=2.5e-4),
            validate=validation.quick().ap50,
            seed=settings.seed,
        )


class PaperRecipe:
    """Learns from a balanced subset of tiles, until validation stops improving."""

    preset = PAPER
    smallest_scale = 0.9  # As if the camera were 10% higher.
    may_look_twice = False

    def check(self, settings: FitSettings, background: Photos) -> None:
        if background or settings.backbone or settings.crops:
            raise ConflictingSettings(
                "--background, --backbone and --crops are for the edge preset"
            )

    def select(self, photos: Photos, settings: FitSettings) -> Selection:
        return select_for_paper(
            photos,
            settings.split_by,
            settings.seed,
            dict(zip(SPLITS, settings.quotas, strict=True)),
            settings.time_limit,
            settings.out / SUBSET_NAME,
        )

    def plan(
        self,
        train: Photos,
        background: Photos,
        validation: Validation,
        settings: FitSettings,
    ) -> Plan:
        tiles = Tiles(train, validation.card.species, validation.cache, settings.seed)
        return Plan(
            example=tiles,
            examples_per_epoch=len(train),
            epochs=settings.epochs or PAPER_MAX_EPOCHS,
            batch_size=settings.batch_size or 4,
            optimisation=PAPER_SGD,
            validate=validation.ap50,
            seed=settings.seed,
        )


RECIPES: dict[str, Recipe] = {EDGE.name: EdgeRecipe(), PAPER.name: PaperRecipe()}
