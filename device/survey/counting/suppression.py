"""Greedy non-maximum suppression (NMS).

Its time grows with the number of overlaps, and not with the number of all pairs.
"""

from typing import NamedTuple

import numpy as np

from survey.errors import NotAssessed
from survey.geometry import Floats, Ints, Mask, paired_iou

MOST_PAIRS = 20_000_000
"""This bounds the memory. A tile packed with 5,000 small flowers stays far below it."""


class OverlappingPairs(NamedTuple):
    """Box `better[i]` overlaps box `worse[i]`, in a list that is ranked best first."""

    better: Ints
    worse: Ints

    def survivors(self, count: int) -> Mask:
        """Which of the `count` boxes overlap no better box that itself survives."""
        kept = np.ones(count, bool)
        # If A suppresses B, then B no longer suppresses C. Each round settles one
        # more link of such a chain.
        while True:
            unbeaten = np.ones(count, bool)
            unbeaten[self.worse[kept[self.better]]] = False
            if np.array_equal(unbeaten, kept):
                return kept
            kept = unbeaten


def find_overlapping_pairs(ranked: Floats, min_iou: float) -> OverlappingPairs:
    """Finds the pairs of boxes whose IoU is at least `min_iou`.

    Such boxes share at least `min_iou` of each one's width and height, so their
    left edges are close, and so are their tops. Only those pairs get their IoU.
    """
    order = np.argsort(ranked[:, 0])
    left, top, right, bottom = ranked[order].T.copy()
    slack = 1.001 - min_iou

    # Pair each box with the next few from the left, whose left edges are close.
    last_close = np.searchsorted(left, left + slack * (right - left), "right")
    partners = last_close - np.arange(1, len(order) + 1)
    if partners.sum() > MOST_PAIRS:
        raise NotAssessed("too crowded for this model to tell the flowers apart")
    first = np.repeat(np.arange(len(order)), partners)
    earlier_pairs = np.repeat(partners.cumsum() - partners, partners)
    second = first + 1 + np.arange(len(first)) - earlier_pairs

    top_distance = np.abs(top[second] - np.repeat(top, partners))
    tops_close = top_distance <= np.repeat(slack / min_iou * (bottom - top), partners)
    first = order[first[tops_close]]
    second = order[second[tops_close]]

    overlapping = paired_iou(ranked[first], ranked[second]) >= min_iou
    return OverlappingPairs(
        better=np.minimum(first, second)[overlapping],
        worse=np.maximum(first, second)[overlapping],
    )
