"""Turning, scaling and pasting cut-outs."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from survey.geometry import Floats, Size
from survey_trainer.finder.cutouts import trimmed
from survey_trainer.finder.layers import Layer


def scaled(pixels: Layer, long_side_px: float) -> Layer:
    scale = long_side_px / max(pixels.shape[:2])
    size = [max(2, round(side * scale)) for side in Size.of(pixels)]
    return cv2.resize(
        pixels, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )


def posed(
    cutout: Layer, long_side_px: float, rng: Generator, flattest: float = 0.65
) -> Layer:
    """The cut-out turned, mirrored and tilted at random, at about the given size."""
    angle = rng.uniform(0, 2 * math.pi)
    turn = np.array(
        [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
    )
    mirror = 1 if rng.random() < 0.5 else -1
    tilt = 1 - (1 - flattest) * rng.random() ** 2
    linear = turn * (mirror, tilt)
    size = np.array(Size.of(cutout))
    room = np.ceil(np.abs(linear) @ size).astype(int) + 2
    shift = (room - 1) / 2 - linear @ (size - 1) / 2
    warp = np.column_stack([linear, shift])
    # The colours are repeated past the edge, or the outline would darken.
    turned = cv2.warpAffine(
        cutout, warp, room.tolist(), borderMode=cv2.BORDER_REPLICATE
    )
    turned[..., 3] = cv2.warpAffine(cutout[..., 3], warp, room.tolist())
    return scaled(trimmed(turned), long_side_px)


def dimmed(cutout: Layer, gain: float) -> Layer:
    return cv2.multiply(cutout, np.array([gain, gain, gain, 1]))


def blurred(cutout: Layer, sigma_px: float) -> Layer:
    """Out of focus, with a margin for the outline to spread into."""
    margin = math.ceil(2 * sigma_px)
    padded = cv2.copyMakeBorder(
        cutout, margin, margin, margin, margin, cv2.BORDER_REPLICATE
    )
    padded[..., 3] = np.pad(cutout[..., 3], margin)
    return cv2.GaussianBlur(padded, (0, 0), sigma_px)


def corner_for(cutout: Layer, centre: Floats) -> tuple[int, int]:
    """The top left corner of a cut-out that is centred on a point."""
    left, top = np.rint(centre - np.array(Size.of(cutout)) / 2).astype(int).tolist()
    return left, top


def paste(
    canvas: Image.Image, cutout: Layer, centre: Floats, shadow: float = 0
) -> None:
    """Pastes a cut-out, over a shadow whose darkness runs from 0 to 1."""
    left, top = corner_for(cutout, centre)
    if shadow:
        reach = 1 + max(cutout.shape[:2]) // 7
        outline = cv2.copyMakeBorder(
            cutout[..., 3], reach, reach, reach, reach, cv2.BORDER_CONSTANT
        )
        mask = cv2.convertScaleAbs(
            cv2.blur(outline, (reach + 1, reach + 1)), alpha=shadow
        )
        canvas.paste(
            "black", (left - reach // 2, top - reach // 2), Image.fromarray(mask)
        )
    picture = Image.fromarray(cutout)
    canvas.paste(picture, (left, top), picture)


def window(texture: Layer, side_px: int, zoom: float, rng: Generator) -> Layer:
    """A square of a texture, at a random place and angle.

    The texture is mirrored past its edges.
    """
    # Warping skips pixels when it reduces, so first halve by averaging.
    while zoom < 0.6:
        texture = cv2.resize(
            texture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
        )
        zoom *= 2
    size = np.array(Size.of(texture))
    slack = np.maximum(0, size - side_px / zoom)
    centre = size / 2 + rng.uniform(-0.5, 0.5, 2) * slack
    warp = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom)
    warp[:, 2] += side_px / 2 - centre
    return cv2.warpAffine(
        texture, warp, (side_px, side_px), borderMode=cv2.BORDER_REFLECT
    )


def clouds(side_px: int, cells: int, rng: Generator) -> NDArray[Any]:
    """Smooth noise around 0, with about this many patches a side."""
    coarse = rng.standard_normal((cells + 1, cells + 1), np.float32)
    return cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
