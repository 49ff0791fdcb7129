"""Umbels, heads and spikes, built of many small copies of a real flower."""

import math

import numpy as np
from numpy.random import Generator
from PIL import Image

from survey.geometry import Floats
from survey_trainer.finder import colours
from survey_trainer.finder.chance import pick
from survey_trainer.finder.cutouts import trimmed
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import corner_for, dimmed, paste, posed, scaled

CANVAS_PX = 192
RADIUS_PX = 70
GOLDEN_ANGLE = 2.4


def build_inflorescence(materials: Materials, rng: Generator) -> Layer:
    """A cut-out of many florets that together are one FCU."""
    arrange = pick([_umbel, _head, _spike], rng)
    places, floret_size = arrange(rng)
    white_share = 0.6 if arrange is _umbel else 0.15
    palette = colours.PALE_PETALS if rng.random() < white_share else colours.PETALS
    colour = colours.draw_colour(palette, rng)
    shape = pick(pick([*materials.flowers, *materials.wild_flowers], rng), rng)
    floret = colours.repainted(scaled(shape, 48), colour)
    poses = [posed(floret, floret_size * RADIUS_PX, rng, 0.5) for _ in range(8)]

    shade = tuple((colour * 0.7).astype(int).tolist())
    canvas = Image.new("RGB", (CANVAS_PX, CANVAS_PX), shade)
    outline = Image.new("L", canvas.size)
    for place in places * RADIUS_PX + CANVAS_PX / 2:
        one = dimmed(pick(poses, rng), rng.uniform(0.88, 1.1))
        paste(canvas, one, place)
        outline.paste(255, corner_for(one, place), Image.fromarray(one[..., 3]))
    return trimmed(np.dstack([np.asarray(canvas), np.asarray(outline)]))


# Each arrangement gives its florets' places and their size, for a radius of 1.


def _umbel(rng: Generator) -> tuple[Floats, float]:
    rays = 0.9 * _fill_disc(int(rng.integers(9, 24)), rng)
    umbellet = rng.uniform(0.16, 0.28) * _fill_disc(14, rng)
    return (rays[:, None] + umbellet).reshape(-1, 2), rng.uniform(0.11, 0.17)


def _head(rng: Generator) -> tuple[Floats, float]:
    florets = int(rng.integers(16, 70))
    return 0.9 * _fill_disc(florets, rng), rng.uniform(1.8, 2.8) / math.sqrt(florets)


def _spike(rng: Generator) -> tuple[Floats, float]:
    places = _fill_disc(50, rng) * (1, rng.uniform(0.2, 0.45))
    places[:, 1] *= 1 - 0.4 * places[:, 0]  # It tapers.
    return places, rng.uniform(0.2, 0.36)


def _fill_disc(count: int, rng: Generator) -> Floats:
    """Points spread over a disc of radius 1 in a spiral, from the rim inwards."""
    number = np.arange(count)[::-1] + 0.5
    angles = GOLDEN_ANGLE * number
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    jitter = rng.normal(0, 0.3 / math.sqrt(count), (count, 2))
    return np.sqrt(number / count)[:, None] * directions + jitter
