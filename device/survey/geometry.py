"""Sizes and boxes.

A box is left, top, right, bottom, and an array of boxes has shape (n, 4).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
"""RGB, shape (height, width, 3)."""


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, pixels: NDArray[Any]) -> "Size":
        return cls(pixels.shape[1], pixels.shape[0])

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def xyxy(self) -> Floats:
        """Width, height, width, height: the factors that turn fractions into a box."""
        return np.array([*self, *self], np.float32)


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        return Size(self.right - self.left, self.bottom - self.top)

    @property
    def offset(self) -> Floats:
        """What to add to a box inside this rectangle, to place it in the frame."""
        return np.array([self.left, self.top] * 2, np.float32)

    def crop(self, pixels: NDArray[Any]) -> NDArray[Any]:
        return pixels[self.top : self.bottom, self.left : self.right]

    def clip(self, boxes: Floats) -> Floats:
        return np.clip(
            boxes, self.offset, np.array([self.right, self.bottom] * 2, np.float32)
        )


def round_up(value: float, step: int) -> int:
    return int(-(-value // step) * step)


def centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def sides(boxes: Floats) -> Floats:
    return boxes[:, 2:] - boxes[:, :2]


def areas(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every pair. Shape (len(first), len(second))."""
    return paired_iou(first[:, None], second)


def paired_iou(first: Floats, second: Floats) -> Floats:
    """IoU of first[i] with second[i]. Both have shape (n, 4), or broadcast to it."""
    shared = shared_areas(first, second)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-9)


def shared_areas(first: Floats, second: Floats) -> Floats:
    """The area that first[i] has in common with second[i]."""
    left = np.maximum(first[..., 0], second[..., 0])
    top = np.maximum(first[..., 1], second[..., 1])
    right = np.minimum(first[..., 2], second[..., 2])
    bottom = np.minimum(first[..., 3], second[..., 3])
    return np.maximum(right - left, 0) * np.maximum(bottom - top, 0)
