"""Lay flowers out on a patch of meadow and picture it from above, at 0.2 mm per pixel."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter, ImageOps

from survey.demo.flowers import LOOKS, Look, draw_bloom
from survey.demo.ground import draw_ground

FRAME_PX = (6720, 4480)
SMALLEST_PX = 65
# Random placement jams when boxes cover about half the frame.
MAX_COVER = 0.45
NOISE_TILE_PX = 448


@dataclass(frozen=True, slots=True)
class DrawnFlower:
    species: str
    box: tuple[
        float, float, float, float
    ]  # left, top, right, bottom, tight round the petals


@dataclass(frozen=True, slots=True)
class Meadow:
    """A picture and the truth about it."""

    image: Image.Image
    flowers: list[DrawnFlower]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(flower.species for flower in self.flowers))

    def jpeg(self) -> bytes:
        """Encoded as a camera would: about 11 MB for a full frame."""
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
    """Exactly `counts` flowers, clumped by species, inside the frame and clear of each other.

    A crowd shrinks until it fits, but not below `size_range_px`, or SMALLEST_PX without one.
    """
    rng = np.random.default_rng(seed)
    species = [name for name, count in counts.items() for _ in range(count)]
    low, high = np.reshape(
        [size_range_px or looks[name].size_range_px for name in species], (-1, 2)
    ).T
    long_sides = low * (high / low) ** (rng.random(len(species)) ** 1.3)
    floor = size_range_px[0] if size_range_px else SMALLEST_PX
    tilts = np.ones((len(species), 2))
    tilts[np.arange(len(species)), rng.integers(2, size=len(species))] = rng.uniform(
        0.78, 1, len(species)
    )
    for scale in (*0.85 ** np.arange(12), 0):
        sides = np.rint(np.maximum(long_sides * scale, floor)[:, None] * tilts)
        if (sides <= size).all() and sides.prod(axis=1).sum() <= MAX_COVER * size[
            0
        ] * size[1]:
            flowers = _place(species, sides, size, rng)
            if flowers is not None:
                return flowers
    raise ValueError(
        f"{len(species)} flowers of at least {floor} px do not fit in {size[0]}x{size[1]} px; "
        "ask for fewer flowers or a larger frame"
    )


def render(
    flowers: Sequence[DrawnFlower],
    seed: int,
    size: tuple[int, int] = FRAME_PX,
    looks: Mapping[str, Look] = LOOKS,
) -> Meadow:
    """Draw each flower to fill its box, rounded to whole pixels."""
    rng = np.random.default_rng(seed)
    image = draw_ground(size, rng)
    blooms = []
    for flower in flowers:
        left, top, right, bottom = (round(edge) for edge in flower.box)
        bloom = draw_bloom(looks[flower.species], (right - left, bottom - top), rng)
        _cast_shadow(image, bloom, left, top)
        blooms.append((bloom, (left, top)))
    for bloom, corner in blooms:
        image.paste(bloom, corner, bloom)
    _add_sensor_noise(image, rng)
    return Meadow(image, list(flowers))


def _place(
    species: list[str],
    sides: NDArray[np.float64],
    size: tuple[int, int],
    rng: np.random.Generator,
) -> list[DrawnFlower] | None:
    """Largest first, near a clump of its species where there is room; None if one finds no room at all."""
    clumps = {
        name: rng.random((2 + count // 25, 2)) * size
        for name, count in Counter(species).items()
    }
    boxes = np.zeros((len(species), 4))
    for index in np.argsort(-sides.prod(axis=1), kind="stable"):
        room = size - sides[index]
        for attempt in range(40):
            if attempt == 0:
                corners = rng.normal(
                    rng.choice(clumps[species[index]]), 0.14 * min(size), (12, 2)
                )
            else:
                corners = rng.random((12, 2)) * room
            near = np.rint(corners[((corners >= 0) & (corners <= room)).all(axis=1)])
            far = near + sides[index]
            overlaps = (near[:, :1] < boxes[:, 2]) & (far[:, :1] > boxes[:, 0])
            overlaps &= (near[:, 1:] < boxes[:, 3]) & (far[:, 1:] > boxes[:, 1])
            free = np.flatnonzero(~overlaps.any(axis=1))
            if free.size:
                boxes[index] = *near[free[0]], *far[free[0]]
                break
        else:
            return None
    placed = zip(species, boxes.tolist(), strict=True)
    return [
        DrawnFlower(name, (left, top, right, bottom))
        for name, (left, top, right, bottom) in placed
    ]


def _cast_shadow(image: Image.Image, bloom: Image.Image, left: int, top: int) -> None:
    shrink = 4
    blur = max(bloom.size) // 60 + 1
    shape = ImageOps.expand(bloom.getchannel("A").reduce(shrink), 2 * blur)
    soft = shape.filter(ImageFilter.GaussianBlur(blur)).point(
        [level * 5 // 8 for level in range(256)]
    )
    mask = soft.resize(
        (soft.width * shrink, soft.height * shrink), Image.Resampling.NEAREST
    )
    image.paste((6, 12, 6), (left - blur * shrink, top - blur * shrink // 2), mask)


def _add_sensor_noise(image: Image.Image, rng: np.random.Generator) -> None:
    shape = min(NOISE_TILE_PX, image.height), min(NOISE_TILE_PX, image.width)
    grain = rng.normal(128.5, 2.6, (*shape, 1)) + rng.integers(-2, 3, (*shape, 3))
    tile = Image.fromarray(grain.astype(np.uint8))
    for top in range(0, image.height, tile.height):
        for left in range(0, image.width, tile.width):
            patch = image.crop((left, top, left + tile.width, top + tile.height))
            image.paste(ImageChops.add(patch, tile, offset=-128), (left, top))
