"""Cutting a frame into a few large, overlapping tiles."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from survey.geometry import Floats, Rect, Size, centres, round_up


@dataclass(frozen=True, slots=True)
class Tile:
    rect: Rect
    core: tuple[float, float, float, float]
    """The part of the frame that this tile owns.

    Two cores meet in the middle of their tiles' overlap. At the frame's edge a core
    has no bound.
    """

    def depth_px(self, boxes: Floats) -> Floats:
        """How far inside the core each box is centred. It is negative outside."""
        points = centres(boxes)
        core = np.array(self.core)
        return np.minimum(points - core[:2], core[2:] - points).min(axis=1)


class _Span(NamedTuple):
    """A tile's extent along one axis."""

    start: int
    end: int
    core_start: float
    core_end: float


def plan_tiles(
    frame: Size, max_tile_px: int, overlap_px: int, stride: int
) -> list[Tile]:
    """Plans tiles that start at multiples of `stride`, and all pad to one size."""
    columns = _spans(frame.width, max_tile_px, overlap_px, stride)
    rows = _spans(frame.height, max_tile_px, overlap_px, stride)
    return [
        Tile(
            Rect(column.start, row.start, column.end, row.end),
            (column.core_start, row.core_start, column.core_end, row.core_end),
        )
        for row in rows
        for column in columns
    ]


def _spans(side: int, longest: int, overlap: int, stride: int) -> list[_Span]:
    padded_side = round_up(side, stride)
    overlap = round_up(overlap, stride)
    longest = round_up(max(longest, 3 * overlap), stride)
    count = max(1, math.ceil((padded_side - overlap) / (longest - overlap)))
    length = round_up((padded_side + (count - 1) * overlap) / count, stride)
    last_start = padded_side - length
    starts = [min(index * (length - overlap), last_start) for index in range(count)]
    middles = [
        (start + length + following) / 2 for start, following in pairwise(starts)
    ]
    seams = [-math.inf, *middles, math.inf]
    return [
        _Span(start, min(start + length, side), seams[index], seams[index + 1])
        for index, start in enumerate(starts)
    ]
