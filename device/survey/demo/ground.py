"""This module draws what lies under the flowers: soil, thatch, grass and leaves."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter

Array = NDArray[np.float64]

SOIL = (78, 62, 44)
GREENS = np.array(
    [(84, 128, 48), (108, 146, 58), (66, 112, 58), (132, 158, 72), (92, 136, 84)]
)
STRAWS = np.array([(172, 154, 104), (140, 116, 76), (158, 156, 96)])
SHADOW_RGBA = (6, 14, 6, 70)

# A leaf is drawn through these points on its midrib. Each shape gives the leaf's
# relative width at those points.
BASE_TO_TIP = np.linspace(0, 1, 10)
GRASS_SHAPE = np.minimum(0.6 + 2 * BASE_TO_TIP, 1) * (1 - BASE_TO_TIP**3)
ROSETTE_SHAPE = np.sin(np.pi * BASE_TO_TIP**0.85) ** 0.8
CLOVER_SHAPE = np.array([0, 0.3, 0.55, 0.76, 0.92, 1, 0.98, 0.86, 0.62, 0])

BLADES_PER_TUFT = 4
LEAVES_PER_PLANT = 3
MARGIN_PX = 250
"""Plants also root this far outside the frame, so that its edges are not bare."""


class _Layer(NamedTuple):
    """A layer is the vegetation at one height."""

    reduction: int
    """The layer is drawn at the frame's size divided by this."""
    light: float
    straw_share: float
    blades_per_megapixel: float
    patches_per_megapixel: float
    blur_px: float


def draw_ground(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Draw layers from the soil upwards, each brighter than the one beneath."""
    dryness = rng.uniform(0.03, 0.28)
    leafiness = rng.uniform(0.4, 1.6)
    tint = rng.uniform(0.95, 1.3) * rng.uniform((0.96, 0.94, 0.82), (1.12, 1.04, 1.04))
    layers = [
        _Layer(4, 0.5, 0.55, 170, 0, 1.2),
        _Layer(4, 0.68, dryness, 150, 4, 0.8),
        _Layer(2, 0.94, dryness, 75, 5, 0),
        _Layer(2, 1.22, dryness, 32, 1, 0.6),
    ]

    image = _mottle(size, rng, reduction=4, cell_px=14, depth=0.45)
    image = ImageChops.multiply(image, Image.new("RGB", image.size, SOIL))
    for layer in layers:
        image = image.resize(_reduced(size, layer.reduction), Image.Resampling.BILINEAR)
        pen = ImageDraw.Draw(image, "RGBA")
        light = layer.light * tint
        patches = _random_points(size, layer.patches_per_megapixel * leafiness, rng)
        _draw_herbs(pen, patches, layer.reduction, light, rng)
        roots = _random_points(size, layer.blades_per_megapixel, rng)
        _draw_grass(pen, roots, layer.reduction, light, layer.straw_share, rng)
        if layer.blur_px:
            image = image.filter(ImageFilter.BoxBlur(layer.blur_px))

    broad_shade = _mottle(size, rng, reduction=8, cell_px=520, depth=0.3)
    fine_shade = _mottle(size, rng, reduction=8, cell_px=44, depth=0.22)
    shade = ImageChops.multiply(broad_shade, fine_shade)
    shade = shade.resize(image.size, Image.Resampling.NEAREST)
    return ImageChops.multiply(image, shade).resize(size, Image.Resampling.BILINEAR)


def _draw_grass(
    pen: ImageDraw.ImageDraw,
    roots: Array,
    reduction: int,
    light: Array,
    straw_share: float,
    rng: np.random.Generator,
) -> None:
    """Draw a blade or stem for each root, gathered into tufts."""
    count = len(roots)
    first_of_tuft = np.arange(count) // BLADES_PER_TUFT * BLADES_PER_TUFT
    bases = roots[first_of_tuft] + rng.normal(0, 35, (count, 2))

    is_dry = rng.random(count) < straw_share
    straws = rng.choice(STRAWS, count)
    greens = rng.choice(GREENS, count)
    colours = np.where(is_dry[:, None], straws, greens) * light

    is_stem = is_dry | (rng.random(count) < 0.15)
    stem_widths = rng.uniform(2.5, 6, count)
    blade_widths = rng.uniform(6, 15, count)
    widths = np.where(is_stem, stem_widths, blade_widths)
    lengths = rng.uniform(180, 720, count)

    base_headings = rng.uniform(0, 2 * np.pi, (count, 1))
    bends = rng.normal(0, 0.7, (count, 1))
    _draw_leaves(
        pen,
        bases=bases / reduction,
        headings=base_headings + bends * BASE_TO_TIP,
        lengths=lengths / reduction,
        half_widths=np.outer(widths / reduction, GRASS_SHAPE),
        colours=colours,
        rng=rng,
    )


def _draw_herbs(
    pen: ImageDraw.ImageDraw,
    patches: Array,
    reduction: int,
    light: Array,
    rng: np.random.Generator,
) -> None:
    """Draw four clover leaves in each patch, and a loose rosette in every third."""
    clovers = np.repeat(patches, 4, axis=0) + rng.normal(0, 130, (4 * len(patches), 2))
    for centres, shape, length_px, relative_width in (
        (patches[::3], ROSETTE_SHAPE, 290, 0.16),
        (clovers, CLOVER_SHAPE, 58, 0.42),
    ):
        plant_count = len(centres)
        leaf_count = LEAVES_PER_PLANT * plant_count
        plant_of_leaf = np.arange(leaf_count) // LEAVES_PER_PLANT

        # A plant's leaves are spread evenly round it, from a random start.
        starts = rng.random(plant_count)[plant_of_leaf]
        turns = starts + np.arange(leaf_count) / LEAVES_PER_PLANT
        bends = rng.normal(0, 0.07 / relative_width, (leaf_count, 1))
        scales = rng.uniform(0.7, 1.3, plant_count)[plant_of_leaf]
        lengths = scales * length_px / reduction
        colours = rng.choice(GREENS[::2], plant_count)[plant_of_leaf] * light
        _draw_leaves(
            pen,
            bases=centres[plant_of_leaf] / reduction,
            headings=2 * np.pi * turns[:, None] + bends * (1 + BASE_TO_TIP),
            lengths=lengths,
            half_widths=np.outer(lengths * relative_width, shape),
            colours=colours,
            rng=rng,
        )


def _draw_leaves(
    pen: ImageDraw.ImageDraw,
    bases: Array,
    headings: Array,
    lengths: Array,
    half_widths: Array,
    colours: Array,
    rng: np.random.Generator,
) -> None:
    """Draw curved leaves, each with a shadow and a lighter half.

    `headings` and `half_widths` have shape (leaves, len(BASE_TO_TIP)).
    """
    directions = np.stack([np.cos(headings), np.sin(headings)], axis=-1)
    steps_so_far = directions.cumsum(axis=1) - directions
    step_count = len(BASE_TO_TIP) - 1
    midribs = bases[:, None] + steps_so_far * lengths[:, None, None] / step_count
    normals = directions[..., ::-1] * (1, -1)
    left_edges = midribs + normals * half_widths[..., None]
    right_edges = midribs - normals * half_widths[..., None]
    outlines = np.concatenate([left_edges, right_edges[:, ::-1]], axis=1)
    left_halves = np.concatenate([left_edges, midribs[:, ::-1]], axis=1)

    colours = colours * rng.uniform(0.75, 1.15, (len(bases), 1))
    highlights = colours + rng.uniform(4, 24, (len(bases), 1))
    paints = np.stack([colours, highlights], axis=1).clip(0, 215).astype(int).tolist()
    shadows = outlines + 3
    for index, (colour, highlight) in enumerate(paints):
        pen.polygon(shadows[index].ravel().tolist(), SHADOW_RGBA)
        pen.polygon(outlines[index].ravel().tolist(), tuple(colour))
        pen.polygon(left_halves[index].ravel().tolist(), tuple(highlight))


def _random_points(
    size: tuple[int, int], per_megapixel: float, rng: np.random.Generator
) -> Array:
    """Scatter points evenly over the frame and its margin."""
    extent = np.add(size, 2 * MARGIN_PX)
    count = round(per_megapixel * extent.prod() / 1e6)
    return np.asarray(rng.random((count, 2)) * extent - MARGIN_PX)


def _mottle(
    size: tuple[int, int],
    rng: np.random.Generator,
    reduction: int,
    cell_px: int,
    depth: float,
) -> Image.Image:
    """Return smooth grey noise that is up to `depth` darker than white."""
    columns, rows = _reduced(size, cell_px)
    cells = 255 * rng.uniform(1 - depth, 1, (rows, columns))
    coarse = Image.fromarray(cells.astype(np.uint8))
    smooth = coarse.resize(_reduced(size, reduction), Image.Resampling.BICUBIC)
    return smooth.convert("RGB")


def _reduced(size: tuple[int, int], reduction: int) -> tuple[int, int]:
    width, height = size
    return math.ceil(width / reduction), math.ceil(height / reduction)
