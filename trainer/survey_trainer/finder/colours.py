"""The colours of petals, leaves and stones, and repainting a cut-out in one of them."""

import colorsys
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from survey.geometry import Floats
from survey_trainer.finder.chance import pick_weighted
from survey_trainer.finder.layers import Layer


class Shades(NamedTuple):
    """A range of colours in HSV. Hue is in degrees, and the others run from 0 to 1."""

    hue: tuple[float, float]
    saturation: tuple[float, float]
    value: tuple[float, float]

    def draw(self, rng: Generator) -> Floats:
        """One of them, as RGB from 0 to 255."""
        hue, saturation, value = (rng.uniform(*limits) for limits in self)
        return 255 * np.array(
            colorsys.hsv_to_rgb(hue / 360 % 1, saturation, value), np.float32
        )


Palette = tuple[tuple[float, Shades], ...]
"""Ranges of colours, each with its weight."""

YELLOW = Shades((45, 59), (0.68, 1), (0.86, 1))
WHITE = Shades((0, 360), (0, 0.06), (0.94, 1))
CREAM = Shades((52, 68), (0.08, 0.25), (0.94, 1))
PINK = Shades((290, 335), (0.2, 0.6), (0.75, 1))
PURPLE = Shades((265, 320), (0.42, 0.85), (0.5, 0.92))
BLUE = Shades((226, 265), (0.33, 0.8), (0.7, 1))
ORANGE = Shades((18, 44), (0.85, 1), (0.9, 1))
RED = Shades((-15, 14), (0.8, 1), (0.78, 1))
PALE_PETALS: Palette = ((21, WHITE), (4, CREAM))
PETALS: Palette = (
    *PALE_PETALS,
    (32, YELLOW),
    (17, PINK),
    (18, PURPLE),
    (6, BLUE),
    (5, ORANGE),
    (3, RED),
)

GREEN = Shades((80, 135), (0.4, 0.9), (0.35, 0.8))
LIME = Shades((64, 90), (0.45, 0.92), (0.5, 0.85))
GREY_GREEN = Shades((85, 165), (0.18, 0.42), (0.45, 0.8))
OLIVE = Shades((48, 66), (0.45, 0.85), (0.35, 0.6))
STRAW = Shades((32, 55), (0.15, 0.48), (0.6, 0.95))
BROWN = Shades((12, 42), (0.3, 0.7), (0.25, 0.62))
LIVING_LEAVES: Palette = ((42, GREEN), (27, LIME), (14, GREY_GREEN))
LEAVES: Palette = (*LIVING_LEAVES, (5, OLIVE), (6, STRAW), (6, BROWN))

GREY = Shades((0, 360), (0, 0.1), (0.35, 0.75))
SLATE = Shades((195, 232), (0.05, 0.25), (0.4, 0.85))
BUFF = Shades((15, 42), (0.1, 0.45), (0.6, 0.97))
CHALK = Shades((12, 55), (0.03, 0.16), (0.75, 0.97))
BRICK = Shades((5, 28), (0.4, 0.68), (0.55, 0.85))
LICHEN = Shades((58, 80), (0.35, 0.65), (0.6, 0.82))
STONES: Palette = (
    (20, GREY),
    (12, SLATE),
    (24, BUFF),
    (33, CHALK),
    (4, BROWN),
    (7, BRICK),
)
WITHERED: Palette = ((2, BROWN), (1, OLIVE))

PAINT = Shades((0, 360), (0.5, 1), (0.6, 1))
BLUE_PLASTIC = Shades((190, 220), (0.25, 0.9), (0.5, 0.95))
PLASTIC: Palette = ((4, WHITE), (3, GREY), (3, BLUE_PLASTIC))


def draw_colour(palette: Palette, rng: Generator) -> Floats:
    return pick_weighted(palette, rng).draw(rng)


def main_colour(cutout: Layer) -> Floats:
    """The median colour of a cut-out's brighter half, which for a flower is its petals'."""
    solid = cutout[cutout[..., 3] >= cutout[..., 3].max() // 2][:, :3]
    solid = solid[:: 1 + len(solid) // 500]
    brightness = solid.max(axis=1)
    return np.median(solid[brightness >= np.median(brightness)], axis=0).astype(
        np.float32
    )


def repainted(cutout: Layer, colour: Floats, keep_centre: bool = False) -> Layer:
    """The cut-out in another colour, with its own shading.

    With `keep_centre`, the parts that are unlike its main colour stay as they are.
    """
    old, pixels = main_colour(cutout), cutout[..., :3].astype(np.float32)
    brightness = np.maximum(
        np.maximum(pixels[..., :1], pixels[..., 1:2]), pixels[..., 2:]
    )
    shading = brightness / (old.max() + 1)
    # Shade deepens a colour: the weaker channels fall faster than the strongest.
    painted = colour * shading ** (1.8 - 0.8 * colour / colour.max())
    if keep_centre:
        difference = pixels / (brightness + 1) - old / (old.max() + 1)
        unlike = np.clip(
            4 * np.square(difference).sum(axis=2, keepdims=True) - 0.4, 0, 1
        )
        painted += unlike * (pixels - painted)
    return np.dstack([painted.clip(0, 255).astype(np.uint8), cutout[..., 3]])
