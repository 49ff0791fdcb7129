"""Planting flowers in a scene, singly and in clumps, and recording their boxes."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from survey.geometry import Floats, Rect, Size, areas
from survey_trainer.finder import colours
from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import blurred, dimmed, paste, posed, scaled

MOST_HIDDEN = 0.3
"""The greatest share of a flower's box that its neighbours' boxes may cover."""
SPECK_PX = 14
"""A smaller flower shows its colour and little else."""


def choose_species(
    materials: Materials, inflorescences: list[Layer], size_px: float, rng: Generator
) -> list[Layer]:
    """A few cut-outs in one colour, which stand for the flowers of one species."""
    # A little larger than they will be, so that turning them loses no detail.
    long_side = size_px * 1.5 if size_px < 100 else size_px
    source = rng.random()
    if source < 0.18 and size_px >= SPECK_PX:
        return [scaled(pick(inflorescences, rng), long_side)]
    if source < 0.5 and materials.wild_flowers:
        species = pick(materials.wild_flowers, rng)
    elif source < 0.58:
        species = [pick(materials.drawn_flowers, rng)]
    else:
        species = pick(materials.flowers, rng)
    shapes = [scaled(pick(species, rng), long_side) for _ in range(2)]

    own_colour_share = np.interp(size_px, (SPECK_PX, 60), (0.2, 0.6))
    if rng.random() < own_colour_share:
        return [_sunlit(shape) for shape in shapes]
    colour = colours.draw_colour(colours.PETALS, rng)
    keep_centre = rng.random() < (0.2 if size_px < SPECK_PX else 0.5)
    flowers = [colours.repainted(shape, colour, keep_centre) for shape in shapes]
    pale = colour.min() > 180
    if size_px >= 9 and rng.random() < (0.7 if pale else 0.15):
        return [_with_yellow_eye(flower, rng) for flower in flowers]
    return flowers


def _sunlit(flower: Layer) -> Layer:
    """Close-ups expose white petals as grey. Among dark leaves they come out white."""
    weakest_channel = float(colours.main_colour(flower).min())
    if weakest_channel < 140:
        return flower
    return dimmed(flower, max(1, 240 / weakest_channel))


def _with_yellow_eye(flower: Layer, rng: Generator) -> Layer:
    """Stamens or disc florets show in the middle of many flowers seen from above."""
    width, height = Size.of(flower)
    radius = max(1, round(min(width, height) * rng.uniform(0.1, 0.2)))
    disc = np.zeros((height, width), np.float32)
    cv2.circle(disc, (width // 2, height // 2), radius, 0.9, cv2.FILLED)
    eye = cv2.GaussianBlur(disc, (0, 0), radius * 0.3)
    painted = colours.repainted(flower, colours.YELLOW.draw(rng) * 0.9)
    return cv2.blendLinear(painted, flower, eye, 1 - eye)


def plant_clump(
    canvas: Image.Image,
    species: list[Layer],
    size_px: float,
    taken: Floats,
    rng: Generator,
) -> Floats:
    """Plants one species around a random spot. Returns `taken` with the new boxes."""
    most = np.clip(2 * canvas.width / size_px, 2, 22)
    count = int(log_uniform(1, most, rng))
    middle = rng.uniform(0.08, 0.92, 2) * canvas.size
    spread = size_px * math.sqrt(count - 1) * log_uniform(0.3, 2.5, rng)
    spread = min(spread, canvas.width / 3)
    shadow = rng.uniform(0.1, 0.7) if rng.random() < 0.5 else 0
    for _ in range(count):
        flower = posed(pick(species, rng), size_px * rng.uniform(0.75, 1.2), rng)
        flower = dimmed(flower, rng.uniform(0.92, 1.15))
        centre = np.rint(rng.normal(middle, spread))
        half = np.array(Size.of(flower)) / 2
        box = np.concatenate([centre - half, centre + half])
        if _is_crowded(box, taken) or not _stands_out(flower, canvas.crop(tuple(box))):
            continue
        if rng.random() < 0.15:  # It stands above the plane of focus, or sways.
            flower = blurred(flower, 0.3 + min(size_px, 80) * rng.uniform(0.01, 0.05))
        paste(canvas, flower, centre, shadow)
        taken = np.vstack([taken, box])
    return taken


def _is_crowded(box: Floats, taken: Floats) -> bool:
    shared = areas(Rect(*box).clip(taken))
    if shared.sum() > MOST_HIDDEN * areas(box):
        return True
    return bool((shared > MOST_HIDDEN * areas(taken)).any())


def _stands_out(flower: Layer, ground: Image.Image) -> bool:
    """Whether a flower would show on this ground. If not, its box teaches guessing."""
    ground_colour = np.array(cv2.mean(np.asarray(ground))[:3])
    solid = (flower[..., 3] > 100).astype(np.uint8)
    own_colour = np.array(cv2.mean(flower, solid)[:3])
    cover = min(1, 1.6 * solid.mean())
    contrast = cover * np.linalg.norm(own_colour - ground_colour)
    return bool(contrast > 35 + 200 / max(flower.shape[:2]))
