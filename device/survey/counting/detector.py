"""What the counter asks of a detector, and the input preparation that all detectors share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from survey.counting.detections import Detections
from survey.geometry import Floats, Pixels, Size, round_up
from survey.imaging.photo import PAD_RGB


@dataclass(frozen=True, slots=True)
class Scan:
    """The first stage's view of a padded tile. Cells run row by row through each feature map, finest first."""

    size: Size
    objectness: Floats
    """Logits, shape (cells, anchors)."""
    anchor_boxes: Floats
    """Each anchor's box, measured from its cell's corner; shape (cells, anchors × 4)."""
    classify: Callable[[Floats], Detections]
    """The second stage: for each proposal, a better box and its species."""


class TileDetector(Protocol):
    def scan(self, tile: Pixels) -> Scan:
        """The result is valid until the next scan."""


def padded_size(tile: Size, step: int) -> Size:
    return Size(*(round_up(side, step) for side in tile))


def pad(tile: Pixels, size: Size) -> Pixels:
    if Size.of(tile) == size:
        return np.ascontiguousarray(tile)
    height, width = tile.shape[:2]
    padded = np.empty((size.height, size.width, 3), np.uint8)
    padded[:height, :width] = tile
    padded[height:] = padded[:height, width:] = PAD_RGB
    return padded
