"""Running a model over labelled photos, through the product's counter."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from survey.counting.config import OTHER_FLOWER, CountingConfig
from survey.counting.counter import FlowerCounter
from survey.counting.rescoring import Occasion, rescore
from survey.errors import NotAssessed, SurveyError
from survey.geometry import Rect
from survey.ground.footprint import working_size
from survey.imaging.photo import Photo
from survey.models.backends import load_model
from survey.models.card import ModelCard
from survey.models.file import ModelFile
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.datasets.reader import with_one_spelling
from survey_trainer.evaluation.metrics import PhotoOutcome
from survey_trainer.preparation.smart_tiles import smart_tiles


@dataclass(frozen=True, slots=True)
class Run:
    """Boxes are in pixels of the whole photos."""

    photos: list[LabelledPhoto]
    outcomes: list[PhotoOutcome]
    not_assessed: dict[str, str]


def open_model(path: Path, backend: str = "auto") -> tuple[FlowerCounter, ModelCard]:
    """A model file, a checkpoint, or a run's folder."""
    if zipfile.is_zipfile(path) or path.suffix == ".wfm":
        model = load_model(ModelFile.load(path), backend)
        return model.counter, model.file.card
    from survey_trainer.networks.checkpoint import Checkpoint

    checkpoint = Checkpoint.load(path)
    return checkpoint.counter(), checkpoint.card


def in_model_terms(
    photos: Sequence[LabelledPhoto], config: CountingConfig
) -> list[LabelledPhoto]:
    """Species that the model lacks become its "other flower" class, or are dropped if it has none."""
    result = []
    for photo in with_one_spelling(photos, config.species):
        names = [
            name if name in config.species else OTHER_FLOWER for name in photo.names
        ]
        known = np.array([name in config.species for name in names], bool)
        result.append(
            replace(
                photo, boxes=photo.boxes[known], names=tuple(compress(names, known))
            )
        )
    return result


def as_before(
    photos: Sequence[LabelledPhoto], parent: ModelCard
) -> list[LabelledPhoto]:
    """A photo that the parent learnt from, even one tile of it, cannot validate or test its child."""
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
    """The photos or tiles to score, and how many of a given split were left out as seen in training."""
    if per_tile:
        photos = smart_tiles(photos).tiles
        recorded = set(card.photos.get(split, ()))
        if own := [
            tile for tile in photos if tile.identity() in recorded
        ]:  # The paper's balanced subset.
            return own, 0
    if split == "all":
        return list(photos), 0
    seen = _fingerprints(card, "train") | (
        _fingerprints(card, "valid") if split == "test" else set()
    )
    held_out = _fingerprints(card, split)
    in_that_split = [
        photo
        for photo in photos
        if photo.split == split or photo.fingerprint() in held_out
    ]
    candidates = in_that_split or (photos if split == "test" else [])
    unseen = [photo for photo in candidates if photo.fingerprint() not in seen]
    if not unseen:
        raise SurveyError(
            f"there are no {split} photos that the model has not seen; --split all scores every photo"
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
        raise SurveyError(
            "\n".join(
                [
                    "no photo could be assessed",
                    *(f"{p}: {why}" for p, why in run.not_assessed.items()),
                ]
            )
        )
    return run


def _outcomes(
    counter: FlowerCounter, members: Sequence[LabelledPhoto]
) -> Iterator[PhotoOutcome]:
    photo, species = Photo.open(members[0].path), counter.config.species
    occasion = occasion_of(members[0])
    if not members[0].region:
        for whole in members:
            yield PhotoOutcome(
                counter.candidates(counter.view(photo, whole.footprint, occasion)),
                whole.boxes,
                whole.labels(species),
            )
        return
    size = working_size(photo.size, members[0].footprint, counter.config.pixels_per_m2)
    pixels, scale = photo.decode(size), size.xyxy / photo.size.xyxy
    for tile in members:
        rect = Rect(*np.rint(np.array(tile.rect) * scale).astype(int).tolist())
        found = rescore(
            counter.detect(rect.crop(pixels), tile.footprint.pixels_per_m2(size)),
            counter.config,
            occasion,
        )
        yield PhotoOutcome(
            found.with_boxes((found.boxes + rect.offset) / scale),
            tile.boxes,
            tile.labels(species),
        )
