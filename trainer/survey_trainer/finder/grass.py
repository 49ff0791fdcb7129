"""Drawn grass. Points in the picture are complex numbers here, x + iy."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from survey.geometry import Floats
from survey_trainer.finder import colours
from survey_trainer.finder.chance import log_uniform
from survey_trainer.finder.layers import Layer

SUBPIXEL_BITS = 3
ALONG_BLADE = np.linspace(0, 1, 7)
"""Where a blade's outline has its corners, from the root to the tip."""

Points = NDArray[np.complexfloating[Any, Any]]


def draw_grass(
    canvas: Layer,
    blades: int,
    width_px: float,
    green: Floats,
    dry_share: float,
    rng: Generator,
) -> None:
    """Draws curved, tapering blades. Some of the dry ones carry a seed head."""
    headings = rng.normal(rng.uniform(0, 7), log_uniform(0.3, 4, rng), (blades, 1))
    bends = rng.normal(0, 0.6, (blades, 1))
    directions = np.exp(1j * (headings + bends * ALONG_BLADE))
    steps = directions * width_px * rng.uniform(2, 9, (blades, 1))
    spines = _roots(blades, len(canvas), width_px, rng)[:, None] + steps.cumsum(axis=1)

    dry = rng.random(blades) < dry_share
    half_widths = width_px * rng.uniform(0.25, 0.7, (blades, 1))
    half_widths[dry] *= 0.6
    to_edges = 1j * directions * half_widths * np.sqrt(1.02 - ALONG_BLADE**2)

    straw = colours.STRAW.draw(rng) * min(1.1, green.max() / 130)
    tints = np.where(dry[:, None], straw, green) * rng.uniform(0.6, 1.3, (blades, 1))
    tints *= rng.normal(1, 0.04, (blades, 3))
    glinting = rng.random(blades) < 0.06
    tints[glinting] += rng.uniform(20, 70)

    seeding = dry & (rng.random(blades) < 0.08)
    for blade, (spine, to_edge) in enumerate(zip(spines, to_edges, strict=True)):
        whole = np.concatenate([spine + to_edge, (spine - to_edge)[::-1]])
        lit_half = np.concatenate([spine + 0.8 * to_edge, spine[::-1]])
        _fill(canvas, whole, tints[blade] * 0.7)
        _fill(canvas, lit_half, tints[blade])
        if seeding[blade]:
            _draw_seed_head(canvas, spine, width_px, tints[blade], rng)


def _roots(blades: int, side_px: int, width_px: float, rng: Generator) -> Points:
    """Where the blades start: anywhere, or sometimes in a few tussocks."""
    roots = rng.uniform(-0.1, 1.1, (blades, 2)) @ (side_px, side_px * 1j)
    if blades and rng.random() < 0.25:
        scatter = rng.normal(0, 4 * width_px, (blades, 2)) @ (1, 1j)
        return rng.choice(roots[:6], blades) + scatter
    return roots


def _draw_seed_head(
    canvas: Layer, spine: Points, width_px: float, tint: Floats, rng: Generator
) -> None:
    last_step = spine[-1] - spine[-2]
    diamond = np.array([1.6, 0.5j, -1.6, -0.5j])
    spikelet = diamond * last_step / abs(last_step) * width_px * 0.8
    spread = width_px * rng.uniform(0.3, 1.3)
    for along in rng.uniform(-1, 1, 24):
        middle = spine[-1] + along * last_step + complex(*rng.normal(0, spread, 2))
        _fill(canvas, middle + spikelet, tint * rng.uniform(0.85, 1.25))


def _fill(canvas: Layer, outline: Points, colour: Floats) -> None:
    corners = (outline.view(float).reshape(-1, 2) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(canvas, [corners], colour.tolist(), cv2.LINE_AA, SUBPIXEL_BITS)
