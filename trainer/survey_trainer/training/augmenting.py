"""Scaling, turning and relighting a piece of a photo at random, along with its boxes."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from survey.geometry import Floats, Ints, Pixels, Rect, Size, areas, sides

SCALE_RANGE = (0.6, 1.6)
SMALLEST_VISIBLE_SHARE = 0.4
"""The rule is to box a flower if half of it shows, and labellers err towards boxing."""
LUMA = np.array([0.299, 0.587, 0.114])


class Piece(NamedTuple):
    image: Image.Image
    boxes: Floats
    labels: Ints


def random_scale(rng: Generator) -> Floats:
    """Factors for the width and the height, which differ a little."""
    return np.exp(rng.uniform(*np.log(SCALE_RANGE)) + rng.uniform(-0.1, 0.1, 2))


def augmented(
    pixels: Pixels,
    boxes: Floats,
    labels: Ints,
    source: Rect,
    scale: Floats,
    room: Size,
    rng: Generator,
) -> Piece:
    """Cuts `source` out of a photo, and scales, mirrors, turns and relights it."""
    size = Size(*np.clip(np.rint(source.size * scale), 1, room).astype(int).tolist())
    image = Image.fromarray(np.ascontiguousarray(source.crop(pixels)))
    image = image.resize(size, Image.Resampling.BILINEAR)
    clipped = source.clip(boxes)
    moved = (clipped - source.offset) / source.size.xyxy * size.xyxy
    visible = areas(clipped) >= SMALLEST_VISIBLE_SHARE * areas(boxes)
    kept = visible & (sides(moved).min(axis=1) >= 3)

    # A top view has no up. Half the pieces keep theirs, for photos from the side.
    may_turn = rng.random() < 0.5
    if rng.random() < 0.5:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        moved[:, [0, 2]] = size.width - moved[:, [2, 0]]
    if rng.random() < 0.5 and may_turn:
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        moved[:, [1, 3]] = size.height - moved[:, [3, 1]]
    fits_on_its_side = size.height <= room.width and size.width <= room.height
    if may_turn and rng.random() < 0.5 and fits_on_its_side:
        image = image.transpose(Image.Transpose.TRANSPOSE)
        moved = moved[:, [1, 0, 3, 2]]
    return Piece(_relit(image, rng), moved[kept], labels[kept])


def feathered(size: Size) -> Image.Image:
    """A mask for pasting, which fades out over the outer eighth of each side."""

    def fade(length: int) -> Floats:
        from_edge = 0.5 - np.abs(np.linspace(-0.5, 0.5, length))
        return np.clip(8 * from_edge, 0, 1)

    mask = np.outer(fade(size.height), fade(size.width))
    return Image.fromarray((255 * mask).astype(np.uint8))


def _relit(image: Image.Image, rng: Generator) -> Image.Image:
    """Changes exposure, contrast, saturation and white balance, and may blur.

    The hue stays, because it tells species apart.
    """
    exposure, contrast, saturation = np.exp(rng.uniform(-1, 1, 3) * (0.3, 0.2, 0.3))
    colours = saturation * np.eye(3) + (1 - saturation) * LUMA
    gains = exposure * np.exp(rng.normal(0, 0.04, (3, 1)))
    offsets = np.full((3, 1), 110 * (1 - contrast))
    matrix = gains * np.hstack([contrast * colours, offsets])
    image = image.convert("RGB", tuple(matrix.ravel()))
    if rng.random() < 0.1:
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2)))
    return image
