"""Soil, thatch, grass and leaves: everything in a meadow that is not a flower."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

Array = NDArray[np.float64]

GREENS = np.array(
    [(84, 128, 48), (108, 146, 58), (66, 112, 58), (132, 158, 72), (92, 136, 84)]
)
STRAWS = np.array([(172, 154, 104), (140, 116, 76), (158, 156, 96)])
ALONG = np.linspace(0, 1, 10)
BLADE = np.minimum(0.6 + 2 * ALONG, 1) * (1 - ALONG**3)
LEAF = np.sin(np.pi * ALONG**0.85) ** 0.8
LEAFLET = np.array([0, 0.3, 0.55, 0.76, 0.92, 1, 0.98, 0.86, 0.62, 0])
# Plants also root this far outside the frame, so that its edges are as dense as its middle.
MARGIN_PX = 250


def draw_ground(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Layers from the soil upwards, each brighter and sharper than the one beneath."""
    dryness, leafiness = rng.uniform(0.03, 0.28), rng.uniform(0.4, 1.6)
    tint = rng.uniform(0.95, 1.3) * rng.uniform((0.96, 0.94, 0.82), (1.12, 1.04, 1.04))
    image = _mottle(size, 4, 14, 0.45, rng)
    image = ImageChops.multiply(image, Image.new("RGB", image.size, (78, 62, 44)))
    # Reduction, light, share of straw, blades and plants per megapixel, blur
    for shrink, light, straw, blades, plants, blur in (
        (4, 0.5, 0.55, 170, 0, 1.2),
        (4, 0.68, dryness, 150, 4, 0.8),
        (2, 0.94, dryness, 75, 5, 0),
        (2, 1.22, dryness, 32, 1, 0.6),
    ):
        image = image.resize(_reduced(size, shrink), Image.Resampling.BILINEAR)
        pen = ImageDraw.Draw(image, "RGBA")
        _leaves(pen, _roots(size, plants * leafiness, rng), shrink, light * tint, rng)
        _grass(pen, _roots(size, blades, rng), shrink, light * tint, straw, rng)
        if blur:
            image = image.filter(ImageFilter.BoxBlur(blur))
    patches = ImageChops.multiply(
        _mottle(size, 8, 520, 0.3, rng), _mottle(size, 8, 44, 0.22, rng)
    )
    image = ImageChops.multiply(
        image, patches.resize(image.size, Image.Resampling.NEAREST)
    )
    return image.resize(size, Image.Resampling.BILINEAR)


def _grass(
    pen: ImageDraw.ImageDraw,
    roots: Array,
    shrink: int,
    light: Array,
    straw: float,
    rng: np.random.Generator,
) -> None:
    count = len(roots)
    tufted = roots[np.arange(count) // 4 * 4] + rng.normal(0, 35, (count, 2))
    dry = rng.random(count) < straw
    colours = (
        np.where(dry[:, None], rng.choice(STRAWS, count), rng.choice(GREENS, count))
        * light
    )
    stem = dry | (rng.random(count) < 0.15)
    widths = np.where(stem, rng.uniform(2.5, 6, count), rng.uniform(6, 15, count))
    lengths = rng.uniform(180, 720, count)
    headings = (
        rng.uniform(0, 2 * np.pi, (count, 1)) + rng.normal(0, 0.7, (count, 1)) * ALONG
    )
    _strips(
        pen,
        tufted / shrink,
        headings,
        lengths / shrink,
        np.outer(widths / shrink, BLADE),
        colours,
        rng,
    )


def _leaves(
    pen: ImageDraw.ImageDraw,
    roots: Array,
    shrink: int,
    light: Array,
    rng: np.random.Generator,
) -> None:
    """A patch of clover round each root, and a loose rosette on some."""
    clover = np.repeat(roots, 4, axis=0) + rng.normal(0, 130, (4 * len(roots), 2))
    for centres, outline, length_px, slimness in (
        (roots[::3], LEAF, 290, 0.16),
        (clover, LEAFLET, 58, 0.42),
    ):
        count = 3 * len(centres)
        turns = np.repeat(rng.random(len(centres)), 3) + np.arange(count) / 3
        headings = 2 * np.pi * turns[:, None] + rng.normal(
            0, 0.07 / slimness, (count, 1)
        ) * (1 + ALONG)
        lengths = np.repeat(rng.uniform(0.7, 1.3, len(centres)), 3) * length_px / shrink
        colours = np.repeat(rng.choice(GREENS[::2], len(centres)), 3, axis=0) * light
        widths = np.outer(lengths * slimness, outline)
        _strips(
            pen,
            np.repeat(centres, 3, axis=0) / shrink,
            headings,
            lengths,
            widths,
            colours,
            rng,
        )


def _strips(
    pen: ImageDraw.ImageDraw,
    roots: Array,
    headings: Array,
    lengths: Array,
    half_widths: Array,
    colours: Array,
    rng: np.random.Generator,
) -> None:
    """Curved leaves, each with a shadow and a lighter half. Headings and widths are (leaves, len(ALONG))."""
    steps = np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    ribs = roots[:, None] + (steps.cumsum(axis=1) - steps) * lengths[:, None, None] / (
        len(ALONG) - 1
    )
    sideways = steps[..., ::-1] * (1, -1) * half_widths[..., None]
    wholes = np.concatenate([ribs + sideways, (ribs - sideways)[:, ::-1]], axis=1)
    halves = np.concatenate([ribs + sideways, ribs[:, ::-1]], axis=1)
    colours = colours * rng.uniform(0.75, 1.15, (len(roots), 1))
    sheens = colours + rng.uniform(4, 24, (len(roots), 1))
    paints = np.stack([colours, sheens], axis=1).clip(0, 215).astype(int).tolist()
    for shadow, whole, half, (colour, sheen) in zip(
        wholes + 3, wholes, halves, paints, strict=True
    ):
        pen.polygon(shadow.ravel().tolist(), (6, 14, 6, 70))
        pen.polygon(whole.ravel().tolist(), tuple(colour))
        pen.polygon(half.ravel().tolist(), tuple(sheen))


def _roots(
    size: tuple[int, int], per_megapixel: float, rng: np.random.Generator
) -> Array:
    extent = np.add(size, 2 * MARGIN_PX)
    return np.asarray(
        rng.random((round(per_megapixel * extent.prod() / 1e6), 2)) * extent - MARGIN_PX
    )


def _mottle(
    size: tuple[int, int],
    shrink: int,
    cell_px: int,
    depth: float,
    rng: np.random.Generator,
) -> Image.Image:
    cells = 255 * rng.uniform(1 - depth, 1, _reduced(size, cell_px)[::-1])
    coarse = Image.fromarray(cells.astype(np.uint8))
    return coarse.resize(_reduced(size, shrink), Image.Resampling.BICUBIC).convert(
        "RGB"
    )


def _reduced(size: tuple[int, int], shrink: int) -> tuple[int, int]:
    return -(-size[0] // shrink), -(-size[1] // shrink)
