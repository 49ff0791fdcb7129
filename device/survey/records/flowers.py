"""A frame's flowers: a count's detections, with people's corrections laid over them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from survey.counting.detections import Detections
from survey.counting.geometry import iou
from survey.records.entries import Box, Count, FlowerFix, Review, Stamp

GUESSES = 5
SAME_PLACE_IOU = 0.4
SAME_ORIGIN_IOU = 0.75


@dataclass(frozen=True, slots=True)
class Flower:
    box: Box
    species: str
    origin: Box
    """Names the flower in a correction, however its box has been changed."""
    guesses: tuple[tuple[str, float], ...] = ()
    """The model's, best first."""
    checked: bool = False
    """A person chose or confirmed its species."""
    added: bool = False

    @property
    def score(self) -> float:
        return self.guesses[0][1] if self.guesses and not self.checked else 1.0


def stored_form(found: Detections, species: Sequence[str]) -> dict[str, object]:
    """The `species` and `detections` of a `Count`."""
    best = np.argsort(-found.class_scores, axis=1, kind="stable")[:, :GUESSES]
    scores = np.take_along_axis(found.class_scores, best, axis=1).astype(float).round(4).tolist()
    named, indexes = np.unique(best, return_inverse=True)
    labels = [row.tolist() for row in indexes.reshape(best.shape)]
    guesses = [list(zip(*pair, strict=True)) for pair in zip(labels, scores, strict=True)]
    boxes = found.boxes.astype(float).round(1).tolist()
    return {"species": [species[index] for index in named], "detections": list(zip(boxes, guesses, strict=True))}


def detected(count: Count) -> list[Flower]:
    names = count.species
    return [
        Flower(box, names[guesses[0][0]], box, tuple((names[index], score) for index, score in guesses))
        for box, guesses in count.detections
    ]


def reviewed(review: Review) -> list[Flower]:
    return [Flower(box, species, box, checked=True, added=added) for box, species, added in review.flowers]


def corrected(flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]) -> list[Flower]:
    """Each flower's last fix replaces the one detection that it overlaps most.

    A flower added to `base` itself replaces nothing, as it may touch a neighbour. A later count may have
    found it, and then it must not be there twice.
    """
    if not fixes:
        return list(flowers)
    origins = np.array([fix.origin for fix in fixes])
    overruled = np.triu(iou(origins, origins), 1).max(axis=1) >= SAME_ORIGIN_IOU
    final = [fix for fix, dropped in zip(fixes, overruled, strict=True) if not dropped]
    boxes = np.array([flower.box for flower in flowers]).reshape(-1, 4)
    overlap = np.maximum(iou(origins[~overruled], boxes), iou(np.array([fix.box for fix in final]), boxes) - 0.01)
    overlap[[fix.added_to == base for fix in final]] = 0
    target: dict[int, int] = {}
    for row, column in sorted(
        np.argwhere(overlap >= SAME_PLACE_IOU).tolist(), key=lambda pair: -overlap[pair[0], pair[1]]
    ):
        if row not in target and column not in target.values():
            target[row] = column
    result: list[Flower | None] = list(flowers)
    for row, fix in enumerate(final):
        flower = Flower(fix.box, fix.species, fix.origin, (), True, bool(fix.added_to)) if fix.species else None
        if row in target:
            result[target[row]] = flower and replace(flower, guesses=flowers[target[row]].guesses)
        else:
            result.append(flower)
    return [flower for flower in result if flower]
