"""A footprint is the ground that a frame covers. It sets the frame's working scale."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from survey.geometry import Floats, Mask, Size

Basis = Literal["quadrat", "rangefinder", "height", "stated", "nominal"]
Corners = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Footprint:
    """This is the area of a whole frame or, with `corners`, of the quadrat in it."""

    area_m2: float = 1.0
    basis: Basis = "nominal"
    """This says how the area is known. A nominal area is only assumed."""
    corners: Corners | None = None
    """These form a convex outline, in fractions of the upright frame's size."""

    @classmethod
    def stated(cls, area_m2: float | None) -> "Footprint":
        """Return the area that a user stated, or else the nominal square metre."""
        if area_m2:
            return cls(area_m2, "stated")
        return cls()

    def pixels_per_m2(self, frame: Size) -> float:
        """Return the ground resolution of a frame of this size."""
        share = 1.0
        if self.corners:
            # The shoelace formula gives the share of the frame inside the outline.
            x, y = np.array(self.corners).T
            share = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        return frame.pixels * share / self.area_m2

    def contains(self, points: Floats, frame: Size) -> Mask:
        """Tell which points, of shape (n, 2) in pixels, lie on the counted ground."""
        if not self.corners:
            return np.ones(len(points), bool)
        corners = np.array(self.corners) * frame
        edges = np.roll(corners, -1, axis=0) - corners
        # A point is inside a convex outline if it is on the same side of every edge.
        side = _cross(edges, points[:, None] - corners)
        return np.all(side >= 0, axis=1) | np.all(side <= 0, axis=1)


def in_outline_order(corners: Corners) -> Corners:
    """Sort corners clockwise, as seen in the photo, around their centre.

    Raise ValueError unless they make a convex outline with some area.
    """
    centre_x, centre_y = np.mean(corners, axis=0)

    def angle(corner: tuple[float, float]) -> float:
        x, y = corner
        return math.atan2(y - centre_y, x - centre_x)

    ordered = tuple(sorted(corners, key=angle))
    edges = np.roll(ordered, -1, axis=0) - ordered
    turns = _cross(edges, np.roll(edges, -1, axis=0))
    if turns.min() < 1e-3:
        raise ValueError("the corners do not outline a quadrat")
    return ordered


def working_size(frame: Size, footprint: Footprint, pixels_per_m2: float) -> Size:
    """Return the size that brings a frame to a model's ground resolution.

    A frame that is already coarser than that keeps its size.
    """
    scale = min(1.0, math.sqrt(pixels_per_m2 / footprint.pixels_per_m2(frame)))
    # A JPEG decoder reduces by a power of two at no cost. That is worth up to 3% more
    # pixels a side than the model needs.
    power_of_two = 2 ** math.ceil(math.log2(scale))
    if power_of_two <= scale * 1.03:
        scale = power_of_two
    return Size(math.ceil(frame.width * scale), math.ceil(frame.height * scale))


def _cross(a: Floats, b: Floats) -> Floats:
    """Return the cross products of 2D vectors, whose x and y are the last axis."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
