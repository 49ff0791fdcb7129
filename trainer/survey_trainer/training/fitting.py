"""From labelled photos to a checkpoint."""

import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from torchvision.models.detection import FasterRCNN

from survey.errors import SurveyError
from survey.geometry import sides
from survey.models.card import ModelCard
from survey.models.file import BUILT_IN
from survey_trainer.datasets.model import SPLITS, in_split
from survey_trainer.datasets.reader import with_one_spelling
from survey_trainer.evaluation.inference import in_model_terms, keep_learnt_in_training
from survey_trainer.networks.checkpoint import Checkpoint
from survey_trainer.networks.folding import measure_norms
from survey_trainer.networks.weights import (
    inherited_network,
    load_parent,
    pretrained_network,
)
from survey_trainer.preparation.selection import Selection
from survey_trainer.training import loop, run_folder
from survey_trainer.training.calibration import calibrate, clearly_best
from survey_trainer.training.photo_cache import PhotoCache
from survey_trainer.training.recipes import RECIPES, Photos, Recipe
from survey_trainer.training.settings import FitSettings
from survey_trainer.training.validation import Validation


def fit(
    photos: Photos,
    background: Photos,
    settings: FitSettings,
    on_notice: Callable[[str], None],
) -> ModelCard | None:
    """Trains a model into `settings.out`. Of several processes, only one gets the card."""
    if settings.preset not in RECIPES:
        raise SurveyError(f"there is no preset {settings.preset!r}; use edge or paper")
    RECIPES[settings.preset].check(settings, background)
    parent = _parent(settings)
    if parent:
        photos = with_one_spelling(photos, parent.card.species)
        photos = keep_learnt_in_training(photos, parent.card)
    recipe = RECIPES[parent.card.preset if parent else settings.preset]

    out = settings.out
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".lock"):  # Processes that share the folder prepare it once.
        run_folder.claim(out, photos, replace(settings, out=Path()))
        selection = recipe.select(photos, settings)
        card = _draft_card(selection, recipe, settings, parent.card if parent else None)
        train = in_model_terms(in_split(selection.examples, "train"), card)
        valid = in_model_terms(in_split(selection.examples, "valid"), card)
        torch.manual_seed(settings.seed)
        if parent:
            network = inherited_network(card, parent)
        else:
            weights = settings.weights or recipe.preset.default_weights
            network = pretrained_network(card, weights)
        cache = PhotoCache(out / "cache", card.pixels_per_m2)
        cache.fill([*train, *valid, *background])

    for name, reason in _species_left_out(selection, parent).items():
        on_notice(f"{name}: {reason}")
    on_notice(
        f"Training {len(card.species)} classes on {len(train)} photos or tiles; "
        f"{len(valid)} are for validation."
    )
    validation = Validation(valid, card, cache)
    plan = recipe.plan(train, background, validation, settings)
    if parent:
        measure_norms(network, [plan.example(n)[0] for n in range(plan.batch_size)])
    if not loop.train(network, plan, out, settings.devices, settings.nodes):
        return None

    card = _calibrated(network, recipe, train, validation)
    validated = {photo.path for photo in valid}
    whole_photos = [photo for photo in photos if photo.path in validated]
    run_folder.finish(out, Checkpoint(network, card), whole_photos)
    shutil.rmtree(cache.folder)
    return card


def _parent(settings: FitSettings) -> Checkpoint | None:
    """The model that training goes on from, or None if it starts from plain weights."""
    if settings.parent:
        parent = load_parent(settings.parent)
    elif settings.weights == "finder":
        parent = load_parent(BUILT_IN)
    else:
        return None
    if parent.card.is_finder:
        # It learnt no species from its photos, so they may still test a model that does.
        return replace(parent, card=parent.card.model_copy(update={"photos": {}}))
    return parent


def _species_left_out(
    selection: Selection, parent: Checkpoint | None
) -> dict[str, str]:
    """The reason for each species that the new model will not know by name."""
    reasons = {}
    if parent and not parent.card.is_finder:
        for name in parent.card.species:
            if name not in selection.species:
                reasons[name] = "no boxes here; add its dataset to keep it"
    return reasons | selection.left_out


def _draft_card(
    selection: Selection,
    recipe: Recipe,
    settings: FitSettings,
    parent: ModelCard | None,
) -> ModelCard:
    """The model's card, complete but for what calibration will measure."""
    train = in_split(selection.examples, "train")
    resolutions = [photo.pixels_per_m2 for photo in train]
    usual = min(float(np.median(resolutions)), recipe.preset.max_pixels_per_m2)
    working = settings.pixels_per_m2 or usual
    largest_px = max(
        sides(photo.boxes).max(initial=1)
        * math.sqrt(min(1, working / photo.pixels_per_m2))
        for photo in train
    )
    used = {
        split: {photo.identity() for photo in in_split(selection.examples, split)}
        for split in SPLITS
    }
    backbone = settings.backbone or recipe.preset.backbone
    credits = settings.credits
    if parent:
        backbone = parent.backbone
        credits = (*parent.credits, *credits)
        used["train"].update(parent.photos.get("train", ()))
    return ModelCard(
        **recipe.preset.card_fields(),
        name=settings.out.resolve().name,
        backbone=backbone,
        species=selection.species,
        thresholds=(0.5,) * len(selection.species),
        pixels_per_m2=working,
        coarsest_pixels_per_m2=min(working, *resolutions) * recipe.smallest_scale**2,
        largest_fcu_px=math.ceil(largest_px),
        trial_only=settings.trial_only,
        credits=tuple(dict.fromkeys(credits)),
        photos={split: tuple(sorted(ids)) for split, ids in used.items()},
    )


def _calibrated(
    network: FasterRCNN, recipe: Recipe, train: Photos, validation: Validation
) -> ModelCard:
    """The card with its thresholds and rescoring, and a second look if that helps."""
    card = validation.card
    options = [validation]
    limit = recipe.preset.second_look_below_pixels_per_m2
    coarsest = min(card.pixels_per_m2, *(p.pixels_per_m2 for p in validation.photos))
    if recipe.may_look_twice and coarsest < limit:
        twice = card.model_copy(update={"second_look_below_pixels_per_m2": limit})
        options.append(replace(validation, card=twice))
    return clearly_best(
        [
            calibrate(option.card, train, option.photos, option.outcomes(network))
            for option in options
        ]
    )
