"""A frame's flowers: a count's detections, with people's corrections laid over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survey.counting.detections import Detections
from survey.geometry import iou
from survey.records.entries import Box, Count, FlowerFix, Review, Stamp

GUESSES = 5
SAME_PLACE_IOU = 0.4
SAME_BOX_IOU = 0.75


class Flower(NamedTuple):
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
    scores = (
        np.take_along_axis(found.class_scores, best, axis=1)
        .astype(float)
        .round(4)
        .tolist()
    )
    named, indexes = np.unique(best, return_inverse=True)
    labels = [row.tolist() for row in indexes.reshape(best.shape)]
    guesses = [
        list(zip(*pair, strict=True)) for pair in zip(labels, scores, strict=True)
    ]
    boxes = found.boxes.astype(float).round(1).tolist()
    return {
        "species": [species[index] for index in named],
        "detections": list(zip(boxes, guesses, strict=True)),
    }


def detected(count: Count) -> list[Flower]:
    names = count.species
    return [
        Flower(
            box,
            names[guesses[0][0]],
            box,
            tuple([(names[index], score) for index, score in guesses]),
        )
        for box, guesses in count.detections
    ]


def reviewed(review: Review) -> list[Flower]:
    return [
        Flower(box, species, box, checked=True, added=added)
        for box, species, added in review.flowers
    ]


def corrected(
    flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]
) -> list[Flower]:
    """Each flower's last fix replaces the one detection that it overlaps most.

    A flower added to `base` itself replaces nothing, as it may touch a neighbour. A later count may have
    found it, and then it must not be there twice.
    """
    if not fixes:
        return list(flowers)
    final = _last_per_flower(flowers, base, fixes)
    origins, fixed = (
        np.array([fix.origin for fix in final]),
        np.array([fix.box for fix in final]),
    )
    boxes = np.array([flower.box for flower in flowers]).reshape(-1, 4)
    overlap = np.maximum(iou(origins, boxes), iou(fixed, boxes) - 0.01)
    overlap[[fix.added_to == base for fix in final]] = 0
    target: dict[int, int] = {}
    for row, column in sorted(
        np.argwhere(overlap >= SAME_PLACE_IOU).tolist(),
        key=lambda pair: -overlap[pair[0], pair[1]],
    ):
        if row not in target and column not in target.values():
            target[row] = column
    result: list[Flower | None] = list(flowers)
    for row, fix in enumerate(final):
        flower = (
            Flower(fix.box, fix.species, fix.origin, (), True, bool(fix.added_to))
            if fix.species
            else None
        )
        if row in target:
            result[target[row]] = flower and flower._replace(
                guesses=flowers[target[row]].guesses
            )
        else:
            result.append(flower)
    return [flower for flower in result if flower]


def _last_per_flower(
    flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]
) -> list[FlowerFix]:
    """Fixes with one origin are about one flower. So are some others, made on other copies, counts or reviews."""
    last = {fix.origin: index for index, fix in enumerate(fixes)}
    fixes = [fixes[index] for index in sorted(last.values())]
    origins, boxes = (
        np.array([fix.origin for fix in fixes]),
        np.array([fix.box for fix in fixes]),
    )
    added = np.array([bool(fix.added_to) for fix in fixes])
    same_origin, same_box = (
        iou(both, both) >= SAME_BOX_IOU for both in (origins, boxes)
    )
    same = (same_origin & np.outer(~added, ~added)) | (
        same_box & np.outer(added, added)
    )
    # One person added it, and another named it in a count that had found it. A deletion is no such pair:
    # deleting a box and drawing it again must leave one flower.
    named = np.array([bool(fix.species) and fix.added_to != base for fix in fixes])
    same |= same_box & np.outer(named, named) & (added[:, None] != added)
    # A review makes a moved box its flower's origin, and may have been undone since.
    found = {flower.origin for flower in flowers}
    from_review = ~added & np.array([fix.origin not in found for fix in fixes])
    moved = (boxes != origins.round(1)).any(axis=1)
    same |= (boxes[:, None] == origins).all(axis=2) & np.outer(moved, from_review)
    return [
        fix
        for fix, overruled in zip(fixes, np.triu(same, 1).any(axis=1), strict=True)
        if not overruled
    ]
