"""These functions draw flowers' boxes on a photo.

The result carries no metadata, so it does not give away a position.
"""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Protocol

from PIL import Image, ImageDraw, ImageFont

from survey.geometry import Size
from survey.imaging.photo import Photo
from survey.names import UNKNOWN_FLOWER

PALETTE = (
    "#ff5ce1",
    "#35e0ff",
    "#ffe14d",
    "#ff8a3d",
    "#b79cff",
    "#ff6b6b",
    "#7dffd4",
    "#5c9dff",
    "#ffc9e0",
)
"""These colours stand out against a meadow, because none of them is green."""


class LabelledBox(Protocol):
    """This is a flower to draw, with its box in pixels of the upright photo."""

    @property
    def box(self) -> tuple[float, float, float, float]: ...

    @property
    def species(self) -> str: ...


def colours_of(species: Iterable[str]) -> dict[str, str]:
    """Give each species a colour, in alphabetical order."""
    return dict(zip(sorted(set(species)), cycle(PALETTE)))


def reduced(photo: Photo, longest_px: int) -> Image.Image:
    """Decode a photo, upright, with its longer side at most `longest_px`."""
    scale = min(1, longest_px / max(photo.size))
    width = max(1, round(photo.size.width * scale))
    height = max(1, round(photo.size.height * scale))
    return Image.fromarray(photo.decode(Size(width, height)))


def draw_flowers(
    photo: Photo,
    flowers: Sequence[LabelledBox],
    longest_px: int = 3360,
    caption: str = "",
) -> Image.Image:
    """Return the photo with each flower outlined and named, and a caption on it."""
    image = reduced(photo, longest_px)
    scale = image.width / photo.size.width
    text_px = max(11, max(image.size) // 110)
    draw = ImageDraw.Draw(image)
    font = ImageFont.load_default(text_px)
    colours = colours_of(flower.species for flower in flowers)
    for flower in flowers:
        left, top, right, bottom = (edge * scale for edge in flower.box)
        colour = colours[flower.species]
        draw.rectangle(
            (left, top, right, bottom), outline=colour, width=max(2, text_px // 7)
        )
        if flower.species == UNKNOWN_FLOWER:
            continue  # That name would only hide the flowers around it.
        draw.text(
            (left, max(0, top - 1.3 * text_px)),
            flower.species,
            fill=colour,
            font=font,
            stroke_width=1 + text_px // 20,
            stroke_fill="black",
        )
    draw.text(
        (4, image.height - 4),
        textwrap.fill(caption, max(10, round(1.8 * image.width / text_px))),
        fill="white",
        font=font,
        anchor="ld",
        stroke_width=2,
        stroke_fill="black",
    )
    return image
