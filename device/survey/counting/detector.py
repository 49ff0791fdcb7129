"""What the counter asks of a detector, and the input preparation that all detectors share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from survey.counting.detections import Detections
from survey.counting.geometry import Floats, Pixels, Rect, Size, round_up

PAD_RGB = (124, 116, 104)
"""ImageNet's mean colour, which is zero to the network."""
MIN_TILE_PX = 128
"""A smaller tile would hold fewer anchors than the graph picks."""


@dataclass(frozen=True, slots=True)
class Proposals:
    """One window's boxes, before any merging, in the tile's coordinates."""

    detections: Detections
    crowded: bool
    """The proposal budget ran out while what was left still looked like flowers."""


Scan = Callable[[Rect], Proposals]


class TileDetector(Protocol):
    def scan(self, tile: Pixels) -> Scan:
        """Computes a tile's features. The result, valid until the next scan, searches any window of it."""


def padded_size(tile: Size, step: int) -> Size:
    return Size(*(round_up(max(side, MIN_TILE_PX), step) for side in tile))


def pad(tile: Pixels, size: Size) -> Pixels:
    height, width = tile.shape[:2]
    padded = np.empty((size.height, size.width, 3), np.uint8)
    padded[:height, :width] = tile
    padded[height:] = padded[:height, width:] = PAD_RGB
    return padded


def window_masks(window: Rect, size: Size, strides: Sequence[int]) -> list[Floats]:
    """Per feature map, 1 for the cells whose corner lies in the window. Adjacent windows share no cell."""
    masks: list[Floats] = []
    for stride in strides:
        x, y = np.arange(0, size.width, stride), np.arange(0, size.height, stride)
        inside = np.outer((y >= window.top) & (y < window.bottom), (x >= window.left) & (x < window.right))
        masks.append(inside.astype(np.float32))
    return masks
