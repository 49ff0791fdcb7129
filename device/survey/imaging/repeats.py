"""This module tells whether two frames show the same ground.

That happens when a drone hovers or a button is pressed twice. Thumbnails of the two
frames are aligned by cross-correlation, and then compared where they overlap.
"""

from itertools import product

import numpy as np
from PIL import Image, ImageFilter

from survey.geometry import Floats, Pixels

SIDE_PX = 128
MIN_OVERLAP = 0.5
MIN_CORRELATION = 0.2
GRID_CELLS = 8
"""The overlap is compared in a grid of this many cells a side.

A coarser grid would put a quadrat's frame or the rig's legs in most cells.
"""
TURNS_DEG = (0, -2.5, 2.5, -5, 5)
ZOOMS = (1, 0.96, 1.04)


def ground_pattern(pixels: Pixels) -> Image.Image:
    """Return a small grey thumbnail, with the frame's proportions, to compare."""
    step = max(1, max(pixels.shape) // (6 * SIDE_PX))
    image = Image.fromarray(np.ascontiguousarray(pixels[::step, ::step, 1]))
    image.thumbnail((SIDE_PX, SIDE_PX), Image.Resampling.BOX)
    return image


def same_ground(first: Image.Image, second: Image.Image) -> bool:
    """Tell whether two thumbnails share at least half of their ground.

    A few rotations and zooms are tried, because a hovering drone turns and climbs.
    """
    if first.size != second.size or min(first.size) < 32:
        return False
    detail = _high_pass(first)
    spectrum = np.fft.rfft2(detail)
    for zoom, turn_deg in product(ZOOMS, TURNS_DEG):
        other = _high_pass(_turned_and_zoomed(second, turn_deg, zoom))
        correlation = np.fft.irfft2(spectrum * np.fft.rfft2(other).conj(), detail.shape)
        right, down = _peak_shift(correlation)
        if _overlaps_agree(detail, other, right, down):
            return True
    return False


def _turned_and_zoomed(image: Image.Image, turn_deg: float, zoom: float) -> Image.Image:
    """Rotate and scale an image about its centre, keeping its size."""
    cos = np.cos(np.radians(turn_deg)) * zoom
    sin = np.sin(np.radians(turn_deg)) * zoom
    x = image.width / 2
    y = image.height / 2
    matrix = (cos, sin, x - cos * x - sin * y, -sin, cos, y + sin * x - cos * y)
    return image.transform(
        image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )


def _high_pass(image: Image.Image) -> Floats:
    """Return an image's fine detail, clipped so that bright flowers do not dominate."""
    blurred = image.filter(ImageFilter.BoxBlur(3))
    detail = np.asarray(image, np.float32) - np.asarray(blurred)
    limit = 2 * np.abs(detail).mean()
    return np.clip(detail, -limit, limit)


def _peak_shift(correlation: Floats) -> tuple[int, int]:
    """Return the shift, right and down, at which a cross-correlation peaks."""
    height, width = correlation.shape
    row, column = np.unravel_index(correlation.argmax(), correlation.shape)
    # The correlation is circular, so a peak past the middle is a negative shift.
    right = (column + width / 2) % width - width / 2
    down = (row + height / 2) % height - height / 2
    return int(right), int(down)


def _overlaps_agree(first: Floats, second: Floats, right: int, down: int) -> bool:
    """Tell whether two images correlate in three quarters of their overlap's cells.

    The rig's own legs or shadow are in every frame, and must not be enough.
    """
    a = _overlap(first, right, down)
    b = _overlap(second, -right, -down)
    if a.size < MIN_OVERLAP * first.size:
        return False
    norms = np.sqrt(_cell_sums(a * a) * _cell_sums(b * b))
    correlations = _cell_sums(a * b) / (norms + 1)
    return bool(np.percentile(correlations, 25) >= MIN_CORRELATION)


def _overlap(values: Floats, right: int, down: int) -> Floats:
    """Return the part of an image that another, shifted by this much, covers."""
    height, width = values.shape
    rows = slice(max(down, 0), height + min(down, 0))
    columns = slice(max(right, 0), width + min(right, 0))
    return values[rows, columns]


def _cell_sums(values: Floats) -> Floats:
    """Return the sum in each cell of the grid, ignoring pixels that are left over."""
    cell_height = values.shape[0] // GRID_CELLS
    cell_width = values.shape[1] // GRID_CELLS
    grid = values[: GRID_CELLS * cell_height, : GRID_CELLS * cell_width]
    cells = grid.reshape(GRID_CELLS, cell_height, GRID_CELLS, cell_width)
    return cells.sum(axis=(1, 3))
