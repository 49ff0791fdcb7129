"""What the counter asks of a detector, and the padding that all detectors share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from survey.counting.detections import Detections
from survey.geometry import Floats, Pixels, Size, round_up
from survey.imaging.photo import PAD_RGB


@dataclass(frozen=True, slots=True)
class Scan:
    """What the first stage of Faster R-CNN makes of a padded tile.

    Cells are numbered row by row through each feature map, finest map first.
    """

    size: Size
    objectness: Floats
    """Each anchor's logit of holding a flower. Shape (cells, anchors)."""
    anchor_boxes: Floats
    """Each anchor's box, measured from its cell's corner. Shape (cells, anchors × 4)."""
    classify: Callable[[Floats], Detections]
    """The second stage, which gives each proposal a better box and its scores."""


class TileDetector(Protocol):
    def scan(self, tile: Pixels) -> Scan:
        """Runs the first stage. The result is valid until the next scan."""


def padded_size(tile: Size, step: int) -> Size:
    return Size(round_up(tile.width, step), round_up(tile.height, step))


def pad(tile: Pixels, size: Size) -> Pixels:
    """Extends a tile to `size`, on the right and at the bottom."""
    if Size.of(tile) == size:
        return np.ascontiguousarray(tile)
    width, height = Size.of(tile)
    padded = np.empty((size.height, size.width, 3), np.uint8)
    padded[:height, :width] = tile
    padded[:height, width:] = PAD_RGB
    padded[height:] = PAD_RGB
    return padded
