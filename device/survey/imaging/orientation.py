"""The eight ways to turn and mirror a picture."""

from typing import NamedTuple

import numpy as np

from survey.geometry import Floats, Pixels, Size


class Turn(NamedTuple):
    """A turn first swaps the rows and columns, if it does, and then mirrors."""

    transposed: bool
    mirrored_x: bool
    mirrored_y: bool

    @property
    def inverse(self) -> "Turn":
        if self.transposed:
            return Turn(True, self.mirrored_y, self.mirrored_x)
        return self

    def size(self, size: Size) -> Size:
        return Size(size.height, size.width) if self.transposed else size

    def points(self, points: Floats) -> Floats:
        """Turns points of shape (..., 2), which are fractions of a picture's sides."""
        if self.transposed:
            points = points[..., ::-1]
        return np.where([self.mirrored_x, self.mirrored_y], 1 - points, points)

    def boxes(self, boxes: Floats, picture: Size) -> Floats:
        """Turns boxes, in the pixels of a picture that has this size before it turns."""
        corners = self.points((boxes / picture.xyxy).reshape(-1, 2, 2))
        fractions = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        return fractions * self.size(picture).xyxy

    def pixels(self, pixels: Pixels) -> Pixels:
        if not any(self):
            return pixels
        import cv2  # On demand, as it would slow every start.

        if self.transposed:
            pixels = np.asarray(cv2.transpose(pixels))
        if self.mirrored_x and self.mirrored_y:
            return np.asarray(cv2.flip(pixels, -1))
        if self.mirrored_x or self.mirrored_y:
            return np.asarray(cv2.flip(pixels, 1 if self.mirrored_x else 0))
        return pixels


EXIF_TURNS = {
    1: Turn(False, False, False),
    2: Turn(False, True, False),
    3: Turn(False, True, True),
    4: Turn(False, False, True),
    5: Turn(True, False, False),
    6: Turn(True, True, False),
    7: Turn(True, True, True),
    8: Turn(True, False, True),
}
"""For each EXIF orientation, the turn that makes the stored picture upright."""


def standard_turn(pixels: Pixels) -> Turn:
    """The turn that brings all eight orientations of one picture to the same one.

    In that one, the picture lies on its long side, and its left and top halves are
    the brighter ones.
    """
    width, height = Size.of(pixels)
    left = _brightness(pixels[:, : width // 2])
    right = _brightness(pixels[:, (width + 1) // 2 :])
    top = _brightness(pixels[: height // 2])
    bottom = _brightness(pixels[(height + 1) // 2 :])
    to_right = right - left
    to_bottom = bottom - top
    if height > width or (height == width and abs(to_bottom) > abs(to_right)):
        return Turn(True, to_bottom > 0, to_right > 0)
    return Turn(False, to_right > 0, to_bottom > 0)


def _brightness(pixels: Pixels) -> float:
    import cv2

    return float(sum(cv2.sumElems(pixels)))
