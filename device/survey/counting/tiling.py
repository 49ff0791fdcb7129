"""Cutting a frame into few, large, overlapping tiles."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from survey.geometry import Floats, Rect, Size, centres, round_up


@dataclass(frozen=True, slots=True)
class Tile:
    rect: Rect
    core: tuple[float, float, float, float]
    """The part of the frame that this tile owns. Cores meet mid-overlap, and are unbounded outwards."""

    def depth_px(self, boxes: Floats) -> Floats:
        """How far inside the core each box is centred; negative outside it."""
        points, core = centres(boxes), np.array(self.core)
        return np.minimum(points - core[:2], core[2:] - points).min(axis=1)


def plan_tiles(
    frame: Size, max_tile_px: int, overlap_px: int, stride: int
) -> list[Tile]:
    """Tiles at offsets that are multiples of `stride`, and of one size once padded to it."""
    columns, rows = (_spans(side, max_tile_px, overlap_px, stride) for side in frame)
    return [
        Tile(
            Rect(left, top, right, bottom),
            (core_left, core_top, core_right, core_bottom),
        )
        for top, bottom, core_top, core_bottom in rows
        for left, right, core_left, core_right in columns
    ]


def _spans(
    side: int, longest: int, overlap: int, stride: int
) -> list[tuple[int, int, float, float]]:
    """Start, end, core start and core end of each tile along one axis."""
    padded, overlap = round_up(side, stride), round_up(overlap, stride)
    longest = round_up(max(longest, 3 * overlap), stride)
    count = max(1, math.ceil((padded - overlap) / (longest - overlap)))
    length = round_up((padded + (count - 1) * overlap) / count, stride)
    starts = [
        min(index * (length - overlap), padded - length) for index in range(count)
    ]
    seams = [-math.inf, *((a + length + b) / 2 for a, b in pairwise(starts)), math.inf]
    return [
        (start, min(start + length, side), *seams[i : i + 2])  # type: ignore[misc]
        for i, start in enumerate(starts)
    ]
