"""Greedy suppression of overlapping boxes, in time that grows with the overlaps and not with all pairs."""

from typing import NamedTuple

import numpy as np

from survey.errors import NotAssessed
from survey.geometry import Floats, Ints, Mask, paired_iou

MOST_PAIRS = 20_000_000
"""Bounds the memory. A tile packed with 5,000 small flowers stays far below it."""


class OverlappingPairs(NamedTuple):
    """Pairs of overlapping boxes, as rows of a list that is ranked best first."""

    better: Ints
    worse: Ints

    def survivors(self, count: int) -> Mask:
        """The boxes that no survivor beats. Each round settles one more link in a chain of rivals."""
        kept = np.ones(count, bool)
        while True:
            unbeaten = np.ones(count, bool)
            unbeaten[self.worse[kept[self.better]]] = False
            if np.array_equal(unbeaten, kept):
                return kept
            kept = unbeaten


def find_overlapping_pairs(ranked: Floats, min_iou: float) -> OverlappingPairs:
    """Sweeps from left to right: rivals share at least `min_iou` of each one's width, and of its height."""
    order = np.argsort(ranked[:, 0])
    left, top, right, bottom = ranked[order].T.copy()
    slack = 1.001 - min_iou
    followers = np.searchsorted(
        left, left + slack * (right - left), "right"
    ) - np.arange(1, len(order) + 1)
    if followers.sum() > MOST_PAIRS:
        raise NotAssessed("too crowded for this model to tell the flowers apart")
    first = np.repeat(np.arange(len(order)), followers)
    second = (
        np.arange(len(first))
        - np.repeat(followers.cumsum() - followers, followers)
        + first
        + 1
    )
    level = np.abs(top[second] - np.repeat(top, followers)) <= np.repeat(
        slack / min_iou * (bottom - top), followers
    )
    first, second = order[first[level]], order[second[level]]
    close = paired_iou(ranked[first], ranked[second]) >= min_iou
    return OverlappingPairs(
        np.minimum(first, second)[close], np.maximum(first, second)[close]
    )
