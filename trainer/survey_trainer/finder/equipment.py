"""What surveyors leave in a photo: tapes, cords, quadrat frames and markers."""

import math

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from survey_trainer.finder import colours
from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.colours import BUFF, GREY, ORANGE, PAINT, WHITE
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.materials import Materials
from survey_trainer.finder.pasting import clouds, paste, posed, window

FONT = cv2.FONT_HERSHEY_SIMPLEX
PRINTED_SIGNS = list("01234567890123456789ABCEMORSm@*")
BLACK_INK = (25, 25, 30)


def lay_strip(canvas: Image.Image, materials: Materials, rng: Generator) -> None:
    """Lays a measuring tape, a lath of a quadrat frame or a cord across the picture."""
    length = round(canvas.width * rng.uniform(0.6, 1.5))
    kind = rng.random()
    if kind < 0.45:
        strip = _tape(length, round(log_uniform(10, 60, rng)), rng)
    elif kind < 0.7:
        strip = _lath(materials, length, round(log_uniform(12, 130, rng)), rng)
    else:
        strip = _cord(length, round(log_uniform(2, 14, rng)), rng)
    degrees = rng.uniform(0, 360)
    if rng.random() < 0.5:  # Frames and tapes often lie along the photo's edges.
        degrees = 90 * int(rng.integers(4)) + rng.normal(0, 4)
    picture = Image.fromarray(strip).convert("RGBA")
    picture = picture.rotate(degrees, Image.Resampling.BILINEAR, expand=True)
    paste(canvas, np.asarray(picture), rng.random(2) * canvas.size)


def lay_marker(canvas: Image.Image, rng: Generator) -> None:
    """Lays a disc or a card. It is too large to pass for a flower's speck."""
    marker = np.zeros((96, 96, 4), np.uint8)
    colour = [*pick([WHITE, WHITE, GREY, PAINT], rng).draw(rng).tolist(), 255]
    if rng.random() < 0.4:
        rim = [*PAINT.draw(rng).tolist(), 255]
        cv2.circle(marker, (48, 48), 46, rim, cv2.FILLED, cv2.LINE_AA)
        cv2.circle(marker, (48, 48), 38, colour, cv2.FILLED, cv2.LINE_AA)
    else:
        corners = np.array([(6, 20), (90, 20), (90, 76), (6, 76)], float)
        corners += rng.normal(0, rng.uniform(0, 9), (4, 2))
        cv2.fillPoly(marker, [corners.astype(np.int32)], colour, cv2.LINE_AA)
        creases = 1 - np.abs(clouds(96, 5, rng)).clip(0, 2) * rng.uniform(0, 0.3)
        marker[..., :3] = marker[..., :3] * creases[..., None]
        if rng.random() < 0.4:
            number = str(rng.integers(200))
            cv2.putText(marker, number, (16, 60), FONT, 1, (*BLACK_INK, 255), 2)
    marker = posed(marker, log_uniform(30, max(40, canvas.width * 0.8), rng), rng, 0.4)
    paste(canvas, marker, rng.random(2) * canvas.size, shadow=0.4)


def _tape(length: int, width: int, rng: Generator) -> Layer:
    """A tape with ticks, numbers and coloured print, and sometimes a coloured end."""
    base = pick([WHITE, WHITE, colours.SLATE, colours.YELLOW, ORANGE], rng).draw(rng)
    tape = np.full((width, length, 3), base, np.uint8)
    end = max(0, int(length * rng.uniform(-0.5, 0.4)))
    tape[:, :end] = pick([ORANGE, colours.RED, PAINT], rng).draw(rng)
    for number, x in enumerate(range(0, length, max(2, width // 7))):
        tick = width // 3 if number % 5 == 0 else width // 6
        tape[:tick, x] = tape[-tick:, x] = base * 0.45
    inks = [shades.draw(rng).tolist() for shades in (colours.RED, colours.PINK, PAINT)]
    for x in range(0, length, math.ceil(width * rng.uniform(0.9, 2))):
        text = "".join(rng.choice(PRINTED_SIGNS, rng.integers(1, 4)))
        size = width / 40 * rng.uniform(0.5, 1.1)
        ink = pick([BLACK_INK, BLACK_INK, *inks], rng)
        place = (x, width * 3 // 4)
        cv2.putText(tape, text, place, FONT, size, ink, pick([1, 2], rng), cv2.LINE_AA)
    return tape


def _lath(materials: Materials, length: int, width: int, rng: Generator) -> Layer:
    """A lath of wood or plastic. Stretching any texture gives it a grain."""
    texture = window(pick(pick(materials.grounds, rng), rng), width, 1, rng)
    sliver = texture[:, : max(2, length // 25), 1].astype(np.float32)
    grain = cv2.resize(sliver, (length, width), interpolation=cv2.INTER_CUBIC)
    light = 1 + (grain - grain.mean()) / (grain.std() + 1) * rng.uniform(0.01, 0.1)
    light[: width // 5] *= rng.uniform(0.6, 1)  # Its side is in shade.
    colour = pick([BUFF, BUFF, WHITE, GREY, PAINT], rng).draw(rng)
    return (light[..., None] * colour).clip(0, 255).astype(np.uint8)


def _cord(length: int, width: int, rng: Generator) -> Layer:
    colour = pick([WHITE, WHITE, GREY, PAINT], rng).draw(rng)
    roundness = np.sin(np.linspace(0.8, 2.2, width))
    light = np.outer(roundness, rng.normal(1, 0.04, length))
    return (light[..., None] * colour).clip(0, 255).astype(np.uint8)
