"""Flowerless vegetation: real ground, overgrown with real leaves and drawn grass."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from survey_trainer.finder import colours
from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.grass import draw_grass
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import clouds, dimmed, paste, posed, scaled, window

SWARD_PX = 640


def bare_ground(materials: Materials, side_px: int, rng: Generator) -> Layer:
    """A piece of a flowerless photo, with the contrast that sunlight gives."""
    photo = pick(pick(materials.grounds, rng), rng)
    ground = window(photo, side_px, log_uniform(0.4, 2.5, rng), rng)
    contrast = np.clip(rng.uniform(15, 50) / (ground[::4, ::4, 1].std() + 1), 1, 3)
    mean = np.array(cv2.mean(ground)[:3])
    offset = mean * (rng.uniform(0.4, 1.1) - contrast)
    ground = cv2.transform(ground, np.column_stack([contrast * np.eye(3), offset]))
    if rng.random() < 0.35:
        return _bleached(ground, rng)
    return ground


def _bleached(ground: Layer, rng: Generator) -> Layer:
    """The ground with its palest things turned chalky, like dry stones and straw."""
    red = ground[..., 0]
    smooth = cv2.GaussianBlur(red, (0, 0), rng.uniform(1, 3)).astype(np.float32)
    start = np.percentile(smooth[::4, ::4], rng.uniform(85, 98))
    share = np.clip((smooth - start) / 6, 0, 1)
    gains = colours.CHALK.draw(rng) / (start + 25)
    pale = cv2.merge([cv2.convertScaleAbs(red, alpha=gain) for gain in gains.tolist()])
    return cv2.blendLinear(pale, ground, share, 1 - share)


def grow_sward(materials: Materials, rng: Generator) -> Layer:
    """Dense vegetation, in layers that get less light the lower they are."""
    if materials.herbage and rng.random() < 0.4:
        sward = _real_herbage(materials, rng)
        light_of_layers = np.linspace(0.8, 1.1, rng.integers(3))
    else:
        sward = dimmed(bare_ground(materials, SWARD_PX, rng), rng.uniform(0.2, 0.7))
        light_of_layers = np.linspace(rng.uniform(0.25, 0.7), 1.1, 4)
    leafy = rng.random() ** 1.5
    dry_share = rng.random() ** 2
    blade_px = log_uniform(1.5, 6, rng)
    green = colours.draw_colour(colours.LIVING_LEAVES, rng)
    for light in light_of_layers:
        canvas = Image.fromarray(sward)
        for _ in range(rng.poisson(4 * leafy)):
            scatter_leaves(canvas, materials, log_uniform(14, 110, rng), light, rng)
        sward = np.array(canvas)
        blades = int(rng.uniform(500, 2600) * (1.05 - leafy) / blade_px**1.3)
        draw_grass(sward, blades, blade_px, green * light, dry_share, rng)
    return sward


def _real_herbage(materials: Materials, rng: Generator) -> Layer:
    """Overlapping pieces of a few kinds of real foliage."""
    kinds = []
    for _ in range(3):
        piece = pick(materials.herbage, rng)
        kinds.append(scaled(piece, max(piece.shape) * log_uniform(0.35, 1.1, rng)))
    canvas = Image.fromarray(window(kinds[0], SWARD_PX, 1, rng))
    for _ in range(40):
        piece = window(pick(kinds, rng), 128, rng.uniform(0.8, 1.25), rng)
        mask = cv2.circle(np.zeros((128, 128), np.uint8), (64, 64), 58, 255, cv2.FILLED)
        # Leaving out the dark gaps between the leaves hides the circle.
        mask[piece[..., 1] < np.median(piece[..., 1]) * 0.7] = 0
        cutout = np.dstack([piece, cv2.blur(mask, (3, 3))])
        paste(canvas, cutout, rng.random(2) * SWARD_PX)
    return np.array(canvas)


def scatter_leaves(
    canvas: Image.Image,
    materials: Materials,
    size_px: float,
    light: float,
    rng: Generator,
) -> None:
    """Pastes a patch of one kind of leaf. Flowers painted green stand for rosettes."""
    shapes = pick(
        [*materials.flowers, *materials.wild_flowers, materials.drawn_flowers], rng
    )
    if materials.plants and rng.random() < 0.5:
        shapes = materials.plants
    leaf = scaled(pick(shapes, rng), size_px * 1.3)
    leaf = colours.repainted(leaf, colours.draw_colour(colours.LEAVES, rng))
    middle = rng.random(2) * canvas.size
    spread = canvas.width * rng.uniform(0.04, 0.25)
    count = 1 + int(log_uniform(0.4, 5, rng) * (spread / size_px) ** 2)
    for _ in range(min(count, 40)):
        one = posed(leaf, size_px * rng.uniform(0.6, 1.2), rng, flattest=0.4)
        one = dimmed(one, light * rng.uniform(0.7, 1.15))
        paste(canvas, one, rng.normal(middle, spread), shadow=0.6)


def mixed(first: Layer, second: Layer, rng: Generator) -> Layer:
    """Patches of the second ground among the first. Its bright parts fray the edges."""
    patches = clouds(len(first), int(rng.integers(2, 6)), rng)
    patches += second[..., 1] / np.float32(50) - rng.uniform(1, 3)
    share = np.clip(4 * patches, 0, 1)
    return cv2.blendLinear(second, first, share, 1 - share)
