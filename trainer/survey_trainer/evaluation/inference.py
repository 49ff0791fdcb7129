"""Running a model over labelled photos, through the product's counter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from survey.counting.config import CountingConfig
from survey.counting.counter import FlowerCounter
from survey.counting.rescoring import Occasion, rescore
from survey.errors import NotAssessed, SurveyError
from survey.geometry import Rect
from survey.ground.footprint import working_size
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.card import ModelCard
from survey.models.file import ModelFile, is_model_file
from survey.names import OTHER_FLOWER, UNKNOWN_FLOWER
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.reader import with_one_spelling
from survey_trainer.evaluation.metrics import PhotoOutcome
from survey_trainer.preparation.smart_tiles import smart_tiles


@dataclass(frozen=True, slots=True)
class Run:
    """The photos that were counted and their outcomes, in pixels of the whole photo."""

    photos: list[LabelledPhoto]
    outcomes: list[PhotoOutcome]
    not_assessed: dict[str, str]


def open_model(path: Path, backend: str = "auto") -> tuple[FlowerCounter, ModelCard]:
    """Opens a model file, a checkpoint or a run's folder."""
    if is_model_file(path):
        model = load_model(ModelFile.load(path), backend)
        return model.counter, model.file.card
    from survey_trainer.networks.checkpoint import Checkpoint  # It needs torch.

    checkpoint = Checkpoint.load(path)
    return checkpoint.counter(), checkpoint.card


def in_model_terms(
    photos: Sequence[LabelledPhoto], config: CountingConfig
) -> list[LabelledPhoto]:
    """Renames the labels to the model's classes.

    A species that the model lacks becomes "other flower", or is dropped if the model
    has no such class. To a finder, every flower is an "unknown flower".
    """
    fallback = UNKNOWN_FLOWER if config.is_finder else OTHER_FLOWER
    result = []
    for photo in with_one_spelling(photos, config.species):
        names = [name if name in config.species else fallback for name in photo.names]
        known = np.array([name in config.species for name in names], bool)
        kept_names = tuple(compress(names, known))
        result.append(replace(photo, boxes=photo.boxes[known], names=kept_names))
    return result


def keep_learnt_in_training(
    photos: Sequence[LabelledPhoto], parent: ModelCard
) -> list[LabelledPhoto]:
    """Moves to the training split each photo that a parent model has learnt from.

    Such a photo would flatter the child in validation or in a test.
    """
    learnt = _fingerprints(parent, "train")
    return [
        replace(photo, split="train") if photo.fingerprint() in learnt else photo
        for photo in photos
    ]


def _fingerprints(card: ModelCard, split: str) -> set[str]:
    return {identity.split("@")[0] for identity in card.photos.get(split, ())}


def choose(
    photos: Sequence[LabelledPhoto], card: ModelCard, split: str, per_tile: bool
) -> tuple[list[LabelledPhoto], int]:
    """The photos or tiles to score, and how many were left out as seen in training."""
    if per_tile:
        photos = smart_tiles(photos).tiles
        recorded = set(card.photos.get(split, ()))
        balanced_subset = [tile for tile in photos if tile.identity() in recorded]
        if balanced_subset:
            return balanced_subset, 0
    if split == "all":
        return list(photos), 0

    held_out = _fingerprints(card, split)
    candidates = [
        photo
        for photo in photos
        if photo.split == split or photo.fingerprint() in held_out
    ]
    seen = _fingerprints(card, "train")
    if split == "test":
        seen |= _fingerprints(card, "valid")
        candidates = candidates or list(photos)
    unseen = [photo for photo in candidates if photo.fingerprint() not in seen]
    if not unseen:
        raise SurveyError(
            f"there are no {split} photos that the model has not seen; "
            "--split all scores every photo"
        )
    return unseen, len(candidates) - len(unseen)


def occasion_of(photo: LabelledPhoto) -> Occasion:
    return Occasion(day_of(photo), habitat_of(photo))


def run_model(counter: FlowerCounter, photos: Sequence[LabelledPhoto]) -> Run:
    run = Run([], [], {})
    shown = track(
        in_model_terms(photos, counter.config),
        "Counting",
        console=Console(stderr=True),
        transient=True,
    )
    for path, grouped in groupby(shown, lambda photo: photo.path):
        members = list(grouped)
        try:
            run.outcomes.extend(list(_outcomes(counter, members)))
            run.photos.extend(members)
        except NotAssessed as error:
            run.not_assessed[str(path)] = str(error)
    if not run.outcomes:
        reasons = [f"{path}: {reason}" for path, reason in run.not_assessed.items()]
        raise SurveyError("\n".join(["no photo could be assessed", *reasons]))
    return run


def _outcomes(
    counter: FlowerCounter, members: Sequence[LabelledPhoto]
) -> Iterator[PhotoOutcome]:
    """Counts one photo, whole or as the tiles that `members` are."""
    photo = Photo.open(members[0].path)
    config = counter.config
    occasion = occasion_of(members[0])
    if not members[0].region:
        for whole in members:
            found = counter.candidates(counter.view(photo, whole.footprint, occasion))
            yield PhotoOutcome(found, whole.boxes, whole.labels(config.species))
        return
    size = working_size(photo.size, members[0].footprint, config.pixels_per_m2)
    pixels = photo.decode(size)
    scale = size.xyxy / photo.size.xyxy
    for tile in members:
        rect = Rect(*np.rint(np.array(tile.rect) * scale).astype(int).tolist())
        found = counter.detect(rect.crop(pixels), tile.footprint.pixels_per_m2(size))
        found = rescore(found, config, occasion)
        found = found.with_boxes((found.boxes + rect.offset) / scale)
        yield PhotoOutcome(found, tile.boxes, tile.labels(config.species))
