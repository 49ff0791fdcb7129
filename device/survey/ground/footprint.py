"""The ground that a frame covers, and the scale that follows from it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from survey.geometry import Floats, Mask, Size

Basis = Literal["quadrat", "rangefinder", "height", "stated", "nominal"]
Corners = tuple[tuple[float, float], ...]


@dataclass(frozen=True, slots=True)
class Footprint:
    """The area of the whole frame or, when there are `corners`, of the quadrat inside it."""

    area_m2: float = 1.0
    basis: Basis = "nominal"
    corners: Corners | None = None
    """A convex outline, as fractions of the upright frame's width and height."""

    @classmethod
    def stated(cls, area_m2: float | None) -> "Footprint":
        return cls(area_m2, "stated") if area_m2 else cls()

    def pixels_per_m2(self, frame: Size) -> float:
        share = 1.0
        if self.corners:
            x, y = np.array(self.corners).T
            share = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        return frame.pixels * share / self.area_m2

    def contains(self, points: Floats, frame: Size) -> Mask:
        """Which of the points, in pixels, lie on the counted ground."""
        if not self.corners:
            return np.ones(len(points), bool)
        corners = np.array(self.corners) * frame
        edges = np.roll(corners, -1, axis=0) - corners
        towards = points[:, None] - corners
        side = edges[:, 0] * towards[..., 1] - edges[:, 1] * towards[..., 0]
        return np.all(side >= 0, axis=1) | np.all(side <= 0, axis=1)


def in_outline_order(corners: Corners) -> Corners:
    """Raises ValueError unless they make a convex outline with some area."""
    x, y = np.mean(corners, axis=0)
    ordered = tuple(
        sorted(corners, key=lambda corner: math.atan2(corner[1] - y, corner[0] - x))
    )
    edges = np.roll(ordered, -1, axis=0) - ordered
    following = np.roll(edges, -1, axis=0)
    if (edges[:, 0] * following[:, 1] - edges[:, 1] * following[:, 0]).min() < 1e-3:
        raise ValueError("the corners do not outline a quadrat")
    return ordered


def working_size(frame: Size, footprint: Footprint, pixels_per_m2: float) -> Size:
    """The size that brings a frame to a model's ground resolution. A coarser frame stays as it is."""
    scale = min(1.0, math.sqrt(pixels_per_m2 / footprint.pixels_per_m2(frame)))
    # A JPEG decoder halves for free, which is worth 3% more pixels a side.
    halved = 2 ** math.ceil(math.log2(scale))
    if halved <= scale * 1.03:
        scale = halved
    return Size(math.ceil(frame.width * scale), math.ceil(frame.height * scale))
