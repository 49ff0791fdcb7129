"""A photo with its boxes drawn. The result carries no metadata, and so no position."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Protocol

from PIL import Image, ImageDraw, ImageFont

from survey.geometry import Size
from survey.imaging.photo import Photo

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
"""None is the green of a meadow."""


class LabelledBox(Protocol):
    """A flower to draw: its box in pixels of the upright photo, and its species."""

    @property
    def box(self) -> tuple[float, float, float, float]: ...

    @property
    def species(self) -> str: ...


def colours_of(species: Iterable[str]) -> dict[str, str]:
    return dict(zip(sorted(set(species)), cycle(PALETTE)))


def reduced(photo: Photo, longest_px: int) -> Image.Image:
    scale = min(1, longest_px / max(photo.size))
    return Image.fromarray(
        photo.decode(Size(*(max(1, round(side * scale)) for side in photo.size)))
    )


def draw_flowers(
    photo: Photo,
    flowers: Sequence[LabelledBox],
    longest_px: int = 3360,
    caption: str = "",
) -> Image.Image:
    image = reduced(photo, longest_px)
    scale, text_px = image.width / photo.size.width, max(11, max(image.size) // 110)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(text_px)
    colours = colours_of(flower.species for flower in flowers)
    for flower in flowers:
        box, colour = [edge * scale for edge in flower.box], colours[flower.species]
        draw.rectangle(box, outline=colour, width=max(2, text_px // 7))
        corner = box[0], max(0, box[1] - 1.3 * text_px)
        draw.text(
            corner,
            flower.species,
            colour,
            font,
            stroke_width=1 + text_px // 20,
            stroke_fill="black",
        )
    draw.text(
        (4, image.height - 4),
        caption,
        "white",
        font,
        "ld",
        stroke_width=2,
        stroke_fill="black",
    )
    return image
