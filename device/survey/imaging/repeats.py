"""Whether two frames show the same ground, as from a hovering drone or a double press."""

from itertools import product

import numpy as np
from PIL import Image, ImageFilter

from survey.geometry import Floats, Pixels

SIDE_PX = 128
MIN_OVERLAP = 0.5
MIN_CORRELATION = 0.2
PARTS = 8
"""A side. With fewer, a quadrat's frame and the legs reach into nearly all of them."""
TURNS_DEG = (0, -2.5, 2.5, -5, 5)
ZOOMS = (1, 0.96, 1.04)


def ground_pattern(pixels: Pixels) -> Image.Image:
    """A small grey picture, with the frame's proportions."""
    step = max(1, max(pixels.shape) // (6 * SIDE_PX))
    image = Image.fromarray(np.ascontiguousarray(pixels[::step, ::step, 1]))
    image.thumbnail((SIDE_PX, SIDE_PX), Image.Resampling.BOX)
    return image


def same_ground(first: Image.Image, second: Image.Image) -> bool:
    """At least half of it, allowing for the small turn and climb of a hover."""
    if first.size != second.size or min(first.size) < 32:
        return False
    detail, (width, height) = _detail(first), first.size
    spectrum = np.fft.rfft2(detail)
    for zoom, turn in product(ZOOMS, TURNS_DEG):
        cos, sin, x, y = (
            np.cos(np.radians(turn)) * zoom,
            np.sin(np.radians(turn)) * zoom,
            width / 2,
            height / 2,
        )
        matrix = cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y
        other = _detail(
            second.transform(
                first.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
            )
        )
        correlation = np.fft.irfft2(spectrum * np.fft.rfft2(other).conj(), detail.shape)
        down, right = np.unravel_index(correlation.argmax(), detail.shape)
        if _agree(
            detail, other, int((right + x) % width - x), int((down + y) % height - y)
        ):
            return True
    return False


def _detail(image: Image.Image) -> Floats:
    """Clipped, so that a few bright flowers do not outweigh the ground."""
    detail = np.asarray(image, np.float32) - np.asarray(
        image.filter(ImageFilter.BoxBlur(3))
    )
    limit = 2 * np.abs(detail).mean()
    return np.clip(detail, -limit, limit)


def _agree(first: Floats, second: Floats, right: int, down: int) -> bool:
    """In most parts of the overlap, so that the rig's own legs or shadow are not enough."""
    height, width = first.shape
    a = first[
        max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)
    ]
    b = second[
        max(-down, 0) : height + min(-down, 0), max(-right, 0) : width + min(-right, 0)
    ]
    if a.size < MIN_OVERLAP * first.size:
        return False
    rows, columns = a.shape[0] // PARTS, a.shape[1] // PARTS

    def per_part(values: Floats) -> Floats:
        return (
            values[: PARTS * rows, : PARTS * columns]
            .reshape(PARTS, rows, PARTS, columns)
            .sum(axis=(1, 3))
        )

    correlations = per_part(a * b) / (np.sqrt(per_part(a * a) * per_part(b * b)) + 1)
    return bool(np.percentile(correlations, 25) >= MIN_CORRELATION)
