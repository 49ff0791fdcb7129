"""Greedy non-maximum suppression (NMS).

Its time grows with the number of overlaps, and not with the number of all pairs.
"""

from typing import NamedTuple

import numpy as np

from survey.errors import NotAssessed
from survey.geometry import (
    Floats,
    Ints,
    Mask,
    areas,
    centres,
    paired_iou,
    shared_areas,
    sides,
)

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
    first, second = _pairs_in_ranges(np.arange(1, len(order) + 1), last_close)

    reach = slack / min_iou * (bottom - top)
    tops_close = np.abs(top[second] - top[first]) <= reach[first]
    first = order[first[tops_close]]
    second = order[second[tops_close]]

    overlapping = paired_iou(ranked[first], ranked[second]) >= min_iou
    return _ranked_pairs(first[overlapping], second[overlapping])


def find_nested_pairs(ranked: Floats, min_share: float) -> OverlappingPairs:
    """Finds the pairs in which at least `min_share` of one box lies in the other.

    The inner box must also be centred in the ellipse that fills the outer one. A
    flower is round, so what stands in a corner of its box is a neighbour.
    """
    middles = centres(ranked)
    centre_x = middles[:, 0]
    order = np.argsort(centre_x)
    starts, ends = np.searchsorted(centre_x[order], ranked[:, [0, 2]].T)
    outer, places = _pairs_in_ranges(starts, ends)
    inner = order[places]

    offsets = (middles[inner] - middles[outer]) / (sides(ranked)[outer] / 2)
    inside = (inner != outer) & (np.square(offsets).sum(axis=1) <= 1)
    inner = inner[inside]
    outer = outer[inside]
    shared = shared_areas(ranked[inner], ranked[outer])
    nested = shared >= min_share * areas(ranked[inner])
    return _ranked_pairs(inner[nested], outer[nested])


def _pairs_in_ranges(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Pairs each row i with every number from starts[i] up to, but not, ends[i]."""
    lengths = ends - starts
    if lengths.sum() > MOST_PAIRS:
        raise NotAssessed("too crowded for this model to tell the flowers apart")
    rows = np.repeat(np.arange(len(starts)), lengths)
    earlier_pairs = lengths.cumsum() - lengths
    return rows, np.arange(len(rows)) + np.repeat(starts - earlier_pairs, lengths)


def _ranked_pairs(first: Ints, second: Ints) -> OverlappingPairs:
    return OverlappingPairs(np.minimum(first, second), np.maximum(first, second))
