"""This module lays flowers out on a meadow, and pictures it at 0.2 mm per pixel.

A seed fixes the picture. Changing the order of the random draws in this package
changes every meadow.
"""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter, ImageOps

from survey.demo.bloom import draw_bloom
from survey.demo.flowers import LOOKS, Look
from survey.demo.ground import draw_ground

Array = NDArray[np.float64]

FRAME_PX = (6720, 4480)
SMALLEST_PX = 65
MAX_COVER = 0.45
"""Boxes may cover this share of the frame. Random placement jams at about a half."""
CROWD_SCALES = (*0.85 ** np.arange(12), 0)
"""A crowd is tried at each of these scales. At 0, all flowers have the least size."""
PLACING_ATTEMPTS = 40
CORNERS_PER_ATTEMPT = 12
NOISE_TILE_PX = 448


@dataclass(frozen=True, slots=True)
class DrawnFlower:
    """A drawn flower has a species, and a box that is tight round its petals."""

    species: str
    box: tuple[float, float, float, float]
    """The edges are left, top, right and bottom."""


@dataclass(frozen=True, slots=True)
class Meadow:
    """A meadow is a rendered picture together with its ground truth."""

    image: Image.Image
    flowers: list[DrawnFlower]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(flower.species for flower in self.flowers))

    def jpeg(self) -> bytes:
        """Encode the picture as a camera would, in about 11 MB for a full frame."""
        buffer = io.BytesIO()
        self.image.save(buffer, "JPEG", quality=94, subsampling="4:2:2")
        return buffer.getvalue()


def scatter(
    counts: Mapping[str, int],
    seed: int,
    size: tuple[int, int] = FRAME_PX,
    looks: Mapping[str, Look] = LOOKS,
    size_range_px: tuple[int, int] | None = None,
) -> list[DrawnFlower]:
    """Place exactly `counts` flowers in the frame, clumped by species but not touching.

    `size_range_px` replaces the size range of every species. A crowd shrinks until it
    fits, but no flower gets smaller than that range, or than SMALLEST_PX without one.
    """
    rng = np.random.default_rng(seed)
    species = [name for name, count in counts.items() for _ in range(count)]
    count = len(species)

    ranges = [size_range_px or looks[name].size_range_px for name in species]
    low, high = np.reshape(ranges, (-1, 2)).T
    # Sizes are about log-uniform, with a bias towards the small end.
    long_sides = low * (high / low) ** (rng.random(count) ** 1.3)

    # A tilted flower is foreshortened along one of the two axes.
    foreshortening = rng.uniform(0.78, 1, count)
    short_axes = rng.integers(2, size=count)
    proportions = np.ones((count, 2))
    proportions[np.arange(count), short_axes] = foreshortening

    smallest_px = size_range_px[0] if size_range_px else SMALLEST_PX
    width, height = size
    for scale in CROWD_SCALES:
        scaled = np.maximum(long_sides * scale, smallest_px)
        sides = np.rint(scaled[:, None] * proportions)
        covered_px = sides.prod(axis=1).sum()
        if (sides <= size).all() and covered_px <= MAX_COVER * width * height:
            flowers = _place(species, sides, size, rng)
            if flowers is not None:
                return flowers
    raise ValueError(
        f"{count} flowers of at least {smallest_px} px do not fit in "
        f"{width}x{height} px; ask for fewer flowers or a larger frame"
    )


def render(
    flowers: Sequence[DrawnFlower],
    seed: int,
    size: tuple[int, int] = FRAME_PX,
    looks: Mapping[str, Look] = LOOKS,
) -> Meadow:
    """Draw the ground, and each flower to fill its box, rounded to whole pixels."""
    rng = np.random.default_rng(seed)
    image = draw_ground(size, rng)
    blooms = []
    for flower in flowers:
        left, top, right, bottom = (round(edge) for edge in flower.box)
        bloom = draw_bloom(looks[flower.species], (right - left, bottom - top), rng)
        _cast_shadow(image, bloom, left, top)
        blooms.append((bloom, (left, top)))
    # The blooms are pasted last, so that no shadow falls on one.
    for bloom, corner in blooms:
        image.paste(bloom, corner, bloom)
    _add_sensor_noise(image, rng)
    return Meadow(image, list(flowers))


def _place(
    species: list[str], sides: Array, size: tuple[int, int], rng: np.random.Generator
) -> list[DrawnFlower] | None:
    """Place the flowers, largest first. Return None if one of them finds no room."""
    clump_centres = {
        name: rng.random((2 + count // 25, 2)) * size
        for name, count in Counter(species).items()
    }
    boxes = np.zeros((len(species), 4))
    for index in np.argsort(-sides.prod(axis=1), kind="stable"):
        centre = rng.choice(clump_centres[species[index]])
        box = _find_room(sides[index], centre, boxes, size, rng)
        if box is None:
            return None
        boxes[index] = box
    return [
        DrawnFlower(name, (left, top, right, bottom))
        for name, (left, top, right, bottom) in zip(
            species, boxes.tolist(), strict=True
        )
    ]


def _find_room(
    sides: Array,
    clump_centre: Array,
    taken: Array,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Array | None:
    """Find a box that overlaps none of `taken`: near the clump, or else anywhere."""
    last_corner = size - sides
    shape = (CORNERS_PER_ATTEMPT, 2)
    corners = rng.normal(clump_centre, 0.14 * min(size), shape)
    for attempt in range(PLACING_ATTEMPTS):
        # Only the first attempt keeps to the clump.
        if attempt > 0:
            corners = rng.random(shape) * last_corner
        in_frame = ((corners >= 0) & (corners <= last_corner)).all(axis=1)
        corners = np.rint(corners[in_frame])
        candidates = np.hstack([corners, corners + sides])
        left, top, right, bottom = candidates.T[..., None]
        overlap_in_x = (left < taken[:, 2]) & (right > taken[:, 0])
        overlap_in_y = (top < taken[:, 3]) & (bottom > taken[:, 1])
        is_free = ~(overlap_in_x & overlap_in_y).any(axis=1)
        if is_free.any():
            return candidates[is_free][0]
    return None


def _cast_shadow(image: Image.Image, bloom: Image.Image, left: int, top: int) -> None:
    """Darken the ground below and to the right of where a bloom will be."""
    # Blurring is much faster at a reduced size.
    reduction = 4
    blur_px = max(bloom.size) // 60 + 1
    mask = ImageOps.expand(bloom.getchannel("A").reduce(reduction), 2 * blur_px)
    mask = mask.filter(ImageFilter.GaussianBlur(blur_px))
    mask = mask.point([level * 5 // 8 for level in range(256)])
    full_size = (mask.width * reduction, mask.height * reduction)
    mask = mask.resize(full_size, Image.Resampling.NEAREST)
    corner = (left - blur_px * reduction, top - blur_px * reduction // 2)
    image.paste((6, 12, 6), corner, mask)


def _add_sensor_noise(image: Image.Image, rng: np.random.Generator) -> None:
    """Add one tile of noise all over the image, which is faster than fresh noise."""
    shape = (min(NOISE_TILE_PX, image.height), min(NOISE_TILE_PX, image.width))
    luminance_noise = rng.normal(128.5, 2.6, (*shape, 1))
    colour_noise = rng.integers(-2, 3, (*shape, 3))
    tile = Image.fromarray((luminance_noise + colour_noise).astype(np.uint8))
    for top in range(0, image.height, tile.height):
        for left in range(0, image.width, tile.width):
            patch = image.crop((left, top, left + tile.width, top + tile.height))
            image.paste(ImageChops.add(patch, tile, offset=-128), (left, top))
