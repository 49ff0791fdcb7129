"""This module implements the paper's smart tiling.

A photo is divided into equal tiles, and then each line between them is moved to where
it cuts the fewest boxes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from survey.geometry import Rect, areas
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.preparation.cut_lines import (
    Line,
    best_lines,
    boxes_cut,
    equal_lines,
)

TILE_PX = 1333
MARGIN = 0.2
"""A line may move by this fraction of a tile's side."""


@dataclass(frozen=True, slots=True)
class Tiling:
    """A tiling holds tiles, and the boxes cut before and after moving the lines."""

    tiles: list[LabelledPhoto]
    cut_before: int
    cut_after: int


def smart_tiles(
    photos: Sequence[LabelledPhoto], tile_px: int = TILE_PX, margin: float = MARGIN
) -> Tiling:
    """Cut photos into tiles of about `tile_px` a side. No photo is decoded."""
    tiles = []
    cut_before = 0
    cut_after = 0
    for photo in photos:
        unmoved = [line for line, _ in equal_lines(photo.size, tile_px, margin)]
        moved = best_lines(photo.size, photo.boxes, tile_px, margin)
        tiles += _cut_into_tiles(photo, moved)
        cut_before += boxes_cut(photo.boxes, unmoved)
        cut_after += boxes_cut(photo.boxes, moved)
    return Tiling(tiles, cut_before, cut_after)


def _cut_into_tiles(photo: LabelledPhoto, lines: Sequence[Line]) -> list[LabelledPhoto]:
    """Cut a photo along the lines. Only the largest part of a cut box is kept."""
    xs = [line.position_px for line in lines if line.axis == 0]
    ys = [line.position_px for line in lines if line.axis == 1]
    rects = [
        Rect(left, top, right, bottom)
        for top, bottom in pairwise([0, *ys, photo.size.height])
        for left, right in pairwise([0, *xs, photo.size.width])
    ]
    clipped = [rect.clip(photo.boxes) for rect in rects]
    tile_of_box = np.argmax([areas(boxes) for boxes in clipped], axis=0)
    tiles = []
    for index, rect in enumerate(rects):
        in_tile = tile_of_box == index
        boxes = clipped[index][in_tile]
        names = tuple(compress(photo.names, in_tile))
        tiles.append(replace(photo, region=rect, boxes=boxes, names=names))
    return tiles
