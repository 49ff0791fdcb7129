"""A flower is a box with a species. This module converts flowers to and from entries.

People's corrections are laid over these flowers by `fixes.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survey.counting.detections import Detections
from survey.records.entries import Box, Count, Review

GUESSES = 5
"""A count stores this many of the most likely species for each detection."""


class Flower(NamedTuple):
    """A flower is one floral count unit (FCU) in a frame, as it stands now."""

    box: Box
    species: str
    origin: Box
    """This is its first box. A fix names the flower by it, even after a move."""
    guesses: tuple[tuple[str, float], ...] = ()
    """These are the model's most likely species with their scores, best first."""
    checked: bool = False
    """A person chose or confirmed its species."""
    added: bool = False
    """A person drew it, because the model had missed it."""

    @property
    def score(self) -> float:
        """This is the model's score, or 1 if a person vouches for the flower."""
        if self.checked or not self.guesses:
            return 1.0
        _, best_score = self.guesses[0]
        return best_score


def stored_form(found: Detections, species: Sequence[str]) -> dict[str, object]:
    """Return the `species` and `detections` fields of a `Count`.

    To keep the row small, it lists only the species that some detection mentions.
    """
    best_classes = np.argsort(-found.class_scores, axis=1, kind="stable")[:, :GUESSES]
    best_scores = np.take_along_axis(found.class_scores, best_classes, axis=1)
    mentioned = np.unique(best_classes)

    boxes = found.boxes.astype(float).round(1).tolist()
    indexes = np.searchsorted(mentioned, best_classes).tolist()
    scores = best_scores.astype(float).round(4).tolist()
    detections = [
        (box, list(zip(box_indexes, box_scores, strict=True)))
        for box, box_indexes, box_scores in zip(boxes, indexes, scores, strict=True)
    ]
    return {
        "species": [species[index] for index in mentioned],
        "detections": detections,
    }


def detected(count: Count) -> list[Flower]:
    """Return the flowers that a model found, without any correction."""
    flowers = []
    for box, stored in count.detections:
        guesses = tuple([(count.species[index], score) for index, score in stored])
        best_species, _ = guesses[0]
        flowers.append(Flower(box, best_species, origin=box, guesses=guesses))
    return flowers


def reviewed(review: Review) -> list[Flower]:
    """Return the flowers that a person confirmed in a review."""
    return [
        Flower(box, species, origin=box, checked=True, added=added)
        for box, species, added in review.flowers
    ]
