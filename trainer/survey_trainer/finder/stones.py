"""The hardest negatives: pale stones, chips, dead heads and scraps of litter."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from survey_trainer.finder import colours
from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import clouds, dimmed, paste, posed, scaled, window

STONE_PX = 128


def make_stone(materials: Materials, rng: Generator) -> Layer:
    """A cut-out of a stone, or of something else that is pale and no flower."""
    kind = rng.random()
    if kind < 0.25 and materials.debris:
        piece = pick(materials.debris, rng)
        return colours.repainted(piece, colours.draw_colour(colours.STONES, rng))
    if kind < 0.3 and materials.seed_heads:
        return pick(materials.seed_heads, rng)
    if kind < 0.34:  # A flower's shape in a dead colour.
        flower = scaled(pick(pick(materials.flowers, rng), rng), STONE_PX)
        return colours.repainted(flower, colours.draw_colour(colours.WITHERED, rng))
    outline = _outline(rng)
    if kind < 0.44:
        surface = _crumpled_surface(rng)
    else:
        surface = _stone_surface(materials, outline, rng)
    return np.dstack([surface.clip(0, 255).astype(np.uint8), outline])


def scatter_stones(
    canvas: Image.Image, stones: list[Layer], size_px: float, rng: Generator
) -> None:
    """Pastes stones of mixed sizes, from a single one to a patch of gravel."""
    middle = rng.random(2) * canvas.size
    spread = canvas.width * rng.uniform(0.1, 0.4)
    kinds = [pick(stones, rng) for _ in range(rng.integers(2, 9))]
    for _ in range(int(log_uniform(1, max(2, 500 / size_px), rng))):
        long_side = np.clip(size_px * rng.lognormal(0, 0.45), 4, canvas.width * 0.8)
        stone = posed(scaled(pick(kinds, rng), long_side * 1.4), long_side, rng)
        stone = dimmed(stone, rng.uniform(0.85, 1.15))
        paste(canvas, stone, rng.normal(middle, spread), shadow=rng.uniform(0.1, 0.95))


def _outline(rng: Generator) -> Layer:
    """The mask of a rounded or broken stone."""
    corners = rng.normal(0, 1, (rng.integers(8, 50), 2)) * (1, rng.uniform(0.6, 1))
    corners = STONE_PX * (0.5 + 0.45 * corners / np.abs(corners).max())
    hull = cv2.convexHull(corners.astype(np.int32))
    mask = cv2.fillConvexPoly(np.zeros((STONE_PX, STONE_PX), np.uint8), hull, 255)
    rounded = cv2.GaussianBlur(mask, (0, 0), rng.uniform(1.5, 11))
    roughness = rng.uniform(0, 0.5) * clouds(STONE_PX, int(rng.integers(6, 20)), rng)
    return np.clip((rounded * (1 + roughness) - 128) * 8, 0, 255).astype(np.uint8)


def _stone_surface(materials: Materials, outline: Layer, rng: Generator) -> Layer:
    """A stone's colours: the texture of real ground, lit from one side."""
    height = np.sqrt(cv2.distanceTransform(outline, cv2.DIST_L2, 3))
    height += rng.uniform(0, 0.8) * clouds(STONE_PX, 8, rng)
    slope = cv2.Sobel(height, cv2.CV_32F, 1, 0)
    light = 1 + np.tanh(0.8 * slope) * rng.uniform(0.05, 0.35)
    for _ in range(rng.integers(3)):  # Flat faces, each in its own light.
        face = (rng.uniform(-0.5, 1.5, (3, 2)) * STONE_PX).astype(np.int32)
        light *= cv2.fillConvexPoly(np.ones_like(light), face, rng.uniform(0.7, 1.1))

    ground = pick(pick(materials.grounds, rng), rng)
    texture = window(ground, STONE_PX, log_uniform(0.6, 4, rng), rng)[..., 1]
    grain = (texture - texture.mean()) / (texture.std() + 1) * rng.uniform(0.03, 0.22)
    if rng.random() < 0.65:  # The dark crystals of granite, or soil in the hollows.
        speckles = clouds(STONE_PX, int(log_uniform(8, 70, rng)), rng)
        grain -= (speckles - 0.4).clip(0, 1.2) * rng.uniform(0.15, 0.65)

    rust = clouds(STONE_PX, int(log_uniform(4, 30, rng)), rng) * rng.uniform(0, 0.06)
    colour = colours.draw_colour(colours.STONES, rng)
    surface = colour * (1 + rust[..., None] * np.array([0.6, 0, -1.5]))
    surface *= (light * (1 + grain))[..., None]
    if rng.random() < 0.15:
        lichen = clouds(STONE_PX, 30, rng) + clouds(STONE_PX, 5, rng) > 1
        surface[lichen] = colours.LICHEN.draw(rng)
    return surface


def _crumpled_surface(rng: Generator) -> Layer:
    """The colours of a scrap of paper or plastic."""
    from_crease = np.abs(clouds(STONE_PX, int(rng.integers(3, 9)), rng)) ** 0.5
    light = 1 - rng.uniform(0.1, 0.6) * (1 - from_crease.clip(0, 1))
    return colours.draw_colour(colours.PLASTIC, rng) * light[..., None]
