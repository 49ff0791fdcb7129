"""This module draws one bloom.

A bloom is computed on a square canvas in polar coordinates, in which its radius is 1.
Planes have shape (side, side), and colours have shape (3, side, side).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from survey.demo.flowers import Colour, Look

Floats = NDArray[np.float32]

CANVAS_RADIUS = 1.2
ANGLES = np.linspace(-np.pi, np.pi, 2048, dtype=np.float32)
"""A whorl's outline is tabulated at these angles."""


class _Petals(NamedTuple):
    """These planes describe the topmost petal at each pixel."""

    brightness: Floats
    base_to_tip: Floats
    """This runs from 0 at a petal's base to 1 at its tip."""
    alpha: Floats


def draw_bloom(
    look: Look, size: tuple[int, int], rng: np.random.Generator
) -> Image.Image:
    """Draw an RGBA bloom whose petals reach all four edges of `size`."""
    side = int(np.clip(1.4 * max(size), 128, 640))
    x, y = _warped_grid(look, side, rng)
    radius = np.hypot(x, y)
    angle = np.arctan2(y, x)

    petals = _draw_petals(look, radius, angle, rng)
    rgb = _colour_petals(look, petals, x + y, rng)
    alpha = petals.alpha
    if look.stamens:
        _paint_stamens(rgb, look, petals, radius, angle, rng)
    if look.disc_radius:
        disc_alpha = _paint_disc(rgb, look, radius, x + y, rng)
        alpha = np.maximum(alpha, disc_alpha)
    tint = rng.uniform(0.96, 1.03, (3, 1, 1)).astype(np.float32)
    rgb *= tint

    bands = [
        Image.fromarray(band.clip(0, 255).astype(np.uint8))
        for band in (*rgb, 255 * alpha)
    ]
    tight_box = Image.fromarray(alpha > 0.5).getbbox()
    return Image.merge("RGBA", bands).resize(size, Image.Resampling.BILINEAR, tight_box)


def _warped_grid(
    look: Look, side: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return each pixel's x and y, distorted so that the bloom is tilted and uneven."""
    steps = np.linspace(-CANVAS_RADIUS, CANVAS_RADIUS, side, dtype=np.float32)
    y, x = np.meshgrid(steps, steps, indexing="ij")
    # A bloom looks tilted when its centre is shifted further than its rim.
    depth = np.clip(1 - x * x - y * y, 0, 1) * (0.07 + 0.2 * look.cupping)
    x = x + depth * rng.uniform(-1, 1) + 0.035 * _smooth_noise(side, 7, rng)
    y = y + depth * rng.uniform(-1, 1) + 0.035 * _smooth_noise(side, 7, rng)
    return x, y


def _draw_petals(
    look: Look, radius: Floats, angle: Floats, rng: np.random.Generator
) -> _Petals:
    """Lay the whorls of petals over one another, from the outermost inwards."""
    side = len(radius)
    planes = np.zeros((3, side, side), np.float32)
    angle_index = ((angle + np.pi) * ((len(ANGLES) - 1) / (2 * np.pi))).astype(np.intp)
    count = look.petals + round(look.petals * rng.uniform(-0.09, 0.09))
    rotation = rng.uniform(0, 2 * np.pi)
    for whorl_radius in look.whorl_radii:
        # Each whorl is turned by about half a petal.
        rotation += np.pi / count * rng.uniform(0.8, 1.2)
        positions = np.arange(count) + rng.normal(0, 0.09, count)
        directions = rotation + positions * 2 * np.pi / count
        # Every other petal lies over its neighbours, unless there are only a few.
        layers = [directions[::2], directions[1::2]] if count > 4 else [directions]

        # To save time, only the part of the canvas that the whorl can reach is drawn.
        margin = max(0, int(side * (1 - whorl_radius - 0.25) / 2))
        inner = slice(margin, side - margin)
        for layer in layers:
            lengths, brightness = _petal_profiles(look, layer, rng)
            _paint_layer(
                _Petals(*planes[:, inner, inner]),
                radius=radius[inner, inner],
                angle_index=angle_index[inner, inner],
                lengths=lengths,
                brightness=brightness,
                whorl_radius=whorl_radius,
                cupping=look.cupping,
                px_per_radius=side / (2 * CANVAS_RADIUS),
            )
    return _Petals(*planes)


def _paint_layer(
    canvas: _Petals,
    radius: Floats,
    angle_index: NDArray[np.intp],
    lengths: Floats,
    brightness: Floats,
    whorl_radius: float,
    cupping: float,
    px_per_radius: float,
) -> None:
    """Paint one layer of petals, and its shadow, over what is on the canvas."""
    shade, base_to_tip, alpha = canvas
    edge = (whorl_radius * lengths)[angle_index]
    coverage = np.clip((edge - radius) * px_per_radius, 0, 1)

    # The shadow falls just outside a smoothed copy of the outline.
    box_filter = np.full(33, whorl_radius / 33, np.float32)
    smooth_edge = np.convolve(np.pad(lengths, 16, "wrap"), box_filter, "valid")
    shadow = np.clip(1 - (radius - smooth_edge[angle_index]) * 11, 0, 1)
    shade *= 1 - (0.12 + 0.4 * cupping) * shadow

    outward = np.minimum(radius / (0.6 * edge + 0.4 * whorl_radius), 1)
    petal_shade = brightness[angle_index] * (1 - cupping * (1 - outward * outward))
    shade += (petal_shade - shade) * coverage
    base_to_tip += (outward * (0.45 + 0.55 * whorl_radius) - base_to_tip) * coverage
    np.maximum(alpha, coverage, out=alpha)


def _petal_profiles(
    look: Look, directions: NDArray[np.float64], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the length and brightness, at each of ANGLES, of one layer of petals."""
    count = len(directions)
    turns = (ANGLES - directions[:, None].astype(np.float32)) / (2 * np.pi)
    offsets = (turns - np.rint(turns)) * (2 * look.petals / look.petal_width)
    nearest_petal = np.abs(offsets).argmin(axis=0)
    # This runs from -1 at one edge of the nearest petal to 1 at its other edge.
    across = np.clip(offsets[nearest_petal, np.arange(len(ANGLES))], -1, 1)

    tip_shape = (1 - np.abs(across) ** look.bluntness) ** 0.42
    lengths = rng.uniform(0.86, 1.02, count)[nearest_petal] * tip_shape
    lengths *= 1 + 0.025 * _at_every_angle(rng.uniform(-1, 1, 48))

    streaks = _at_every_angle(rng.normal(0, 0.022, 260))
    fold_depth = rng.normal(0, 0.06, count)[nearest_petal]
    fold = fold_depth * np.tanh(5 * across) - 0.08 * across**2
    brightness = rng.uniform(0.95, 1.05, count)[nearest_petal] + fold + streaks
    return lengths.astype(np.float32), brightness.astype(np.float32)


def _colour_petals(
    look: Look, petals: _Petals, away_from_sun: Floats, rng: np.random.Generator
) -> Floats:
    """Return the lit colours of the petals, in one of the species' varieties."""
    light = (
        rng.uniform(0.9, 1.04)
        + 0.3 * look.cupping
        + 0.08 * _smooth_noise(len(away_from_sun), 5, rng)
        - 0.05 * away_from_sun
    )
    base, tip = look.colours[rng.integers(len(look.colours))]
    rgb = _blend(base, tip, petals.base_to_tip)
    rgb /= 255
    # Shadows in a bloom are lit through its petals, so they deepen in colour rather
    # than turn grey: the weak channels lose the most.
    darkness = 1 - petals.brightness * light
    rgb *= 255 * np.clip(1 - darkness * (1.5 - 0.75 * rgb), 0, 1.05)
    return rgb


def _paint_stamens(
    rgb: Floats,
    look: Look,
    petals: _Petals,
    radius: Floats,
    angle: Floats,
    rng: np.random.Generator,
) -> None:
    """Paint a ring of dark anthers just outside the disc."""
    spokes = np.cos(look.stamens * angle + rng.uniform(0, 6)) - 0.55
    anthers = spokes - ((radius - look.disc_radius - 0.11) / 0.16) ** 2
    colour = _blend((44, 26, 30), (70, 46, 24), petals.base_to_tip)
    rgb += (colour - rgb) * np.clip(8 * anthers, 0, 1)


def _paint_disc(
    rgb: Floats,
    look: Look,
    radius: Floats,
    away_from_sun: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Paint the central disc and its shadow, and return the disc's opacity."""
    florets = _smooth_noise(len(radius), 80, rng)
    centre_to_rim = radius / look.disc_radius + 0.05 * florets
    shadow = np.clip((1.3 - centre_to_rim) / 0.3, 0, 1)
    rgb *= 1 - 0.3 * shadow
    light = (
        1
        - 0.14 * away_from_sun / look.disc_radius
        + 0.3 * florets * centre_to_rim
        + 0.07 * np.cos(9 * centre_to_rim)
    )
    colour = _blend(*look.disc_colours, np.clip(centre_to_rim, 0, 1) ** 2) * light
    coverage: Floats = np.clip((1 - centre_to_rim) * 14, 0, 1)
    rgb += (colour - rgb) * coverage
    return coverage


def _at_every_angle(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Interpolate values that are evenly spaced round the circle to each of ANGLES."""
    return np.interp(ANGLES, np.linspace(-np.pi, np.pi, len(values)), values)


def _smooth_noise(side: int, cells: int, rng: np.random.Generator) -> Floats:
    """Return a plane of value noise from about -1 to 1, with `cells` cells a side."""
    coarse = Image.fromarray(rng.uniform(-1, 1, (cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))


def _blend(start: Colour, end: Colour, share: Floats) -> Floats:
    """Return colours that run from `start`, where `share` is 0, to `end`, at 1."""
    first, last = np.array([start, end], np.float32)[..., None, None]
    blended: Floats = first + (last - first) * share
    return blended
