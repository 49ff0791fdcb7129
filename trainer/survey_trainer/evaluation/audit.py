"""What a dataset holds, and what in it deserves a second look."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from difflib import SequenceMatcher
from typing import Any

import numpy as np
from PIL import Image

from survey.counting.counter import FlowerCounter
from survey.errors import NotAssessed
from survey.geometry import Rect, iou, sides
from survey.ground.footprint import working_size
from survey.imaging.photo import Photo
from survey.imaging.sharpness import sharpness
from survey.names import species_key
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import Finding, LabelledPhoto, boxes_per_species
from survey_trainer.datasets.reader import UNKNOWN_SIZE
from survey_trainer.evaluation.inference import run_model
from survey_trainer.preparation.copies import near_copies

SMALLEST_FCU_MM = 10
DUPLICATE_IOU = 0.85
BLURRED_BELOW = 0.3
OBJECT_PX = 64
"""Objects are judged at this size at most: what matters is blur relative to the flower."""


def figures(photos: Sequence[LabelledPhoto]) -> dict[str, Any]:
    counts = boxes_per_species(photos)
    return {
        "photos": len(photos),
        "empty_photos": sum(not photo.names for photo in photos),
        "boxes": counts.total(),
        "boxes_per_species": dict(counts.most_common()),
        "photos_per_species": dict(
            Counter(name for photo in photos for name in set(photo.names))
        ),
        "splits": _grouped(photos, [photo.split for photo in photos]),
        "months": _grouped(
            photos, [f"{day.month:02}" if day else None for day in map(day_of, photos)]
        ),
        "habitats": _grouped(photos, [habitat_of(photo) for photo in photos]),
    }


def _grouped(
    photos: Sequence[LabelledPhoto], keys: Sequence[str | None]
) -> dict[str, dict[str, Any]]:
    groups = defaultdict(list)
    for key, photo in zip(keys, photos, strict=True):
        groups[key or "unknown"].append(photo)
    return {
        key: {
            "photos": len(members),
            "boxes_per_species": dict(boxes_per_species(members).most_common()),
        }
        for key, members in sorted(groups.items())
    }


def label_findings(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    """Those that need no pixels."""
    yield from _misspelt(photos)
    first_copy: dict[str, LabelledPhoto] = {}
    for photo in photos:
        if (other := first_copy.setdefault(photo.fingerprint(), photo)) is not photo:
            yield _twice(photo, other)
        if photo.size != UNKNOWN_SIZE:
            long_sides_mm = (
                1000 * sides(photo.boxes).max(axis=1) / photo.pixels_per_m2**0.5
            )
            for index in np.flatnonzero(long_sides_mm < SMALLEST_FCU_MM):
                yield _about(
                    "under 10 mm",
                    photo,
                    index,
                    f"is {long_sides_mm[index]:.1f} mm across",
                )
        yield from _duplicate_boxes(photo)


def _duplicate_boxes(photo: LabelledPhoto) -> Iterator[Finding]:
    """A block at a time, because all pairs of a crowded photo would not fit in memory."""
    for start in range(0, len(photo.boxes), 256):
        overlap = iou(photo.boxes[start : start + 256], photo.boxes[: start + 256])
        on_earlier = np.tril(overlap >= DUPLICATE_IOU, start - 1)
        for row in np.flatnonzero(on_earlier.any(axis=1)):
            detail = f"lies on a box of {photo.names[on_earlier[row].argmax()]}"
            yield _about("duplicate box", photo, start + row, detail)


def _misspelt(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    ranked = boxes_per_species(photos).most_common()
    keys = [species_key(name) for name, _ in ranked]
    letters = np.array(
        [
            np.bincount([ord(letter) % 32 for letter in key], minlength=32)
            for key in keys
        ],
        np.int16,
    )
    lengths = np.array([len(key) for key in keys])
    bars = np.where(lengths <= 8, 0.8, 0.9)
    shown_in = {name: photo for photo in reversed(photos) for name in photo.names}
    for index, (rare, few) in enumerate(ranked):
        # The letters that two names share bound their likeness, and rule out nearly every pair at once.
        at_most = (
            2
            * np.minimum(letters[:index], letters[index]).sum(axis=1)
            / (lengths[:index] + lengths[index])
        )
        for other in np.flatnonzero(at_most >= bars[:index]):
            (common, many), a, b = ranked[other], keys[other], keys[index]
            if few > many / 2 or re.sub(r"\d", "", a) == re.sub(r"\d", "", b):
                continue
            if SequenceMatcher(None, a, b).ratio() >= bars[other]:
                detail = f"({few} boxes) may be {common} ({many} boxes)"
                yield _about(
                    "likely misspelt",
                    shown_in[rare],
                    shown_in[rare].names.index(rare),
                    detail,
                )


def pixel_findings(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    """Blurred objects, damaged photos, and copies in two splits that were resized or saved again."""
    photos = [photo for photo in photos if photo.path.exists()]
    with ThreadPoolExecutor(4) as pool:
        for findings in pool.map(_inspect, photos):
            yield from findings
    for photo, other in (
        near_copies(photos) if len({photo.split for photo in photos}) > 1 else ()
    ):
        if other.split != photo.split and other.fingerprint() != photo.fingerprint():
            yield _twice(photo, other)


def _inspect(photo: LabelledPhoto) -> list[Finding]:
    size = working_size(photo.size, photo.footprint, 7.5e6)
    try:
        image = Image.fromarray(Photo.open(photo.path).decode(size))
    except NotAssessed as error:
        return [Finding("damaged photo", photo.path, str(error))]
    findings = []
    for index, box in enumerate(photo.boxes / photo.size.xyxy * size.xyxy):
        patch = image.crop(Rect(*np.rint(box).astype(int).tolist()))
        if min(patch.size) >= 16:
            patch.thumbnail((OBJECT_PX, OBJECT_PX))
            if (value := sharpness(np.asarray(patch))) < BLURRED_BELOW:
                findings.append(
                    _about(
                        "blurred object",
                        photo,
                        index,
                        f"has a sharpness of {value:.2f}",
                    )
                )
    return findings


def model_findings(
    photos: Sequence[LabelledPhoto], counter: FlowerCounter
) -> list[Finding]:
    """Where the model is sure and the labels disagree, the surest first."""
    photos = [photo for photo in photos if photo.path.exists()]
    all_boxes = {
        photo.path: photo.boxes for photo in photos
    }  # Those of species outside the model too.
    run, species = run_model(counter, photos), counter.config.species
    ranked = []
    for photo, outcome in zip(run.photos, run.outcomes, strict=True):
        found = outcome.found.above(counter.config.thresholds)
        unlabelled = (
            iou(found.boxes, all_boxes[photo.path]).max(axis=1, initial=0) < 0.3
        )
        overlap = iou(found.boxes, photo.boxes)
        for row, (label, score) in enumerate(
            zip(found.labels, found.scores, strict=True)
        ):
            guess = f"{species[label]} ({score:.2f})"
            if unlabelled[row]:
                ranked.append(
                    (
                        score,
                        Finding(
                            "likely missed",
                            photo.path,
                            guess,
                            tuple(found.boxes[row].tolist()),
                        ),
                    )
                )
            elif (
                overlap[row].max(initial=0) >= 0.5
                and outcome.true_labels[index := overlap[row].argmax()] != label
            ):
                ranked.append(
                    (
                        score,
                        _about(
                            "likely mislabelled", photo, index, f"looks like {guess}"
                        ),
                    )
                )
    return [finding for _, finding in sorted(ranked, key=lambda pair: -pair[0])]


def _about(kind: str, photo: LabelledPhoto, index: Any, detail: str) -> Finding:
    return Finding(
        kind,
        photo.path,
        f"{photo.names[index]} {detail}",
        tuple(photo.boxes[index].tolist()),
    )


def _twice(photo: LabelledPhoto, other: LabelledPhoto) -> Finding:
    if photo.split == other.split:
        return Finding("same photo twice", photo.path, f"is also {other.path}")
    return Finding(
        "same photo in two splits",
        photo.path,
        f"({photo.split}) is also {other.path} ({other.split})",
    )
