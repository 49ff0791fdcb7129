"""A flower is a box with a species. This module converts flowers to and from entries.

People's corrections are laid over these flowers by `fixes.py`.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.geometry import Floats
from survey.names import UNKNOWN_FLOWER
from survey.records.entries import Box, Count, Entry, Logged, Review, StoredBox

GUESSES = 5
"""A count stores this many of the most likely species for each detection."""
NEAR_THRESHOLD_SHARE = 0.6
"""A box that reaches this share of its threshold is stored, but does not count."""


class Flower(NamedTuple):
    """A flower is one floral count unit (FCU) in a frame, as it stands now."""

    id: str
    """A fix names the flower by this. It is empty for a flower that is not logged."""
    box: Box
    species: str
    guesses: tuple[tuple[str, float], ...] = ()
    """These are the model's likeliest names, best first.

    Each score says how likely the box is to be a flower and of that species.
    """
    checked: bool = False
    """A person chose or confirmed its species."""
    added: bool = False
    """A person drew it, because the model had missed it."""
    flower_score: float | None = None
    """This says how likely it is to be a flower at all. Older counts lack it."""

    @property
    def certainty(self) -> float:
        """This is the best guess's score, or 1 if a person vouches for the flower."""
        if self.checked or not self.guesses:
            return 1.0
        _, best_score = self.guesses[0]
        return best_score

    @property
    def score(self) -> float:
        """This is the score that the decision to count it was based on."""
        if self.checked or self.flower_score is None:
            return self.certainty
        return self.flower_score

    @property
    def species_scores(self) -> dict[str, float]:
        """These say how likely each guessed species is, given that it is a flower."""
        if not self.flower_score:
            return {}
        return {
            name: min(1.0, round(score / self.flower_score, 3))
            for name, score in self.guesses
            if name != UNKNOWN_FLOWER
        }


class Found(NamedTuple):
    """This is what a model found in one photo."""

    counted: list[Flower]
    near_threshold: list[Flower]
    """These boxes just failed to count. Some of them are missed flowers."""


def found_flowers(candidates: Detections, config: CountingConfig) -> Found:
    """Apply the thresholds to the counter's candidates, and name them."""
    counts = candidates.passing(config.thresholds)
    lowered = [NEAR_THRESHOLD_SHARE * threshold for threshold in config.thresholds]
    is_near = candidates.passing(lowered) & ~counts
    return Found(
        _named(candidates[counts], config),
        _named(candidates[is_near], config),
    )


def _named(found: Detections, config: CountingConfig) -> list[Flower]:
    best = np.argsort(-found.species_scores, axis=1, kind="stable")[:, :GUESSES]
    labels = best.tolist()
    scores = _rounded(np.take_along_axis(found.class_scores, best, axis=1), 4)
    flower_scores = _rounded(found.flower_scores, 4)
    named = found.named(config).tolist()
    flowers = []
    for row, edges in enumerate(_rounded(found.boxes, 1)):
        names = [config.species[label] for label in labels[row]]
        guesses = list(zip(names, scores[row], strict=True))
        if not named[row]:
            # It is as doubtful as its best guess, so that review offers it early.
            guesses.insert(0, (UNKNOWN_FLOWER, scores[row][0]))
        flowers.append(_flower("", tuple(edges), guesses[:GUESSES], flower_scores[row]))
    return flowers


def stored_form(found: Found, config: CountingConfig) -> dict[str, object]:
    """Return the fields of a `Count` that hold its boxes.

    To keep the row small, it lists only the species that some box mentions.
    """
    # A finder's count is known by this one name, even if it has no flowers.
    index_of = {UNKNOWN_FLOWER: 0} if config.is_finder else {}

    def stored(flower: Flower) -> StoredBox:
        guesses = [
            (index_of.setdefault(name, len(index_of)), score)
            for name, score in flower.guesses
        ]
        return flower.box, tuple(guesses)

    detections = [stored(flower) for flower in found.counted]
    near = [(stored(flower), flower.flower_score) for flower in found.near_threshold]
    return {
        "species": list(index_of),
        "detections": detections,
        "flower_scores": [flower.flower_score for flower in found.counted],
        "near_threshold": near,
    }


def _rounded(values: Floats, decimals: int) -> list[Any]:
    return values.astype(float).round(decimals).tolist()


def flowers_of(row: Logged[Entry]) -> list[Flower]:
    """Return the flowers of a count or review, without any later fix.

    A flower's id is the stamp of the row that first listed it, and its number there.
    """
    if isinstance(row.entry, Count):
        count = row.entry
        scored = zip_longest(count.detections, count.flower_scores)
        return [
            _read_flower(f"{row.stamp}/{number}", stored, flower_score, count.species)
            for number, (stored, flower_score) in enumerate(scored)
        ]
    if isinstance(row.entry, Review):
        review = row.entry
        numbers = range(len(review.flowers))
        ids = review.flower_ids or [f"{row.stamp}/{number}" for number in numbers]
        return [
            Flower(flower_id, box, species, checked=True, added=added)
            for flower_id, (box, species, added) in zip(
                ids, review.flowers, strict=True
            )
        ]
    return []


def near_threshold(count: Count) -> list[Flower]:
    """Return the boxes that just failed to count."""
    return [
        _read_flower("", stored, flower_score, count.species)
        for stored, flower_score in count.near_threshold
    ]


def _read_flower(
    flower_id: str,
    stored: StoredBox,
    flower_score: float | None,
    species: Sequence[str],
) -> Flower:
    box, guesses = stored
    named_guesses = [(species[index], score) for index, score in guesses]
    return _flower(flower_id, box, named_guesses, flower_score)


def _flower(
    flower_id: str,
    box: Box,
    guesses: list[tuple[str, float]],
    flower_score: float | None,
) -> Flower:
    name, _ = guesses[0]
    return Flower(flower_id, box, name, tuple(guesses), flower_score=flower_score)
