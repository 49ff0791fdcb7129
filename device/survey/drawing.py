"""A photo with its boxes drawn. The result carries no metadata, and so no position."""

import colorsys
import zlib
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from survey.counting.geometry import Size
from survey.counting.photo import Photo
from survey.records.flowers import Flower


def colour_of(species: str) -> str:
    """The same everywhere, and never the green of a meadow."""
    hue = (0.47 + 0.7 * (zlib.crc32(species.encode()) * 0.618034 % 1)) % 1
    return "#" + bytes(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.6, 1)).hex()


def reduced(photo: Photo, longest_px: int) -> Image.Image:
    scale = min(1, longest_px / max(photo.size))
    return Image.fromarray(photo.decode(Size(*(max(1, round(side * scale)) for side in photo.size))))


def draw_flowers(photo: Photo, flowers: Sequence[Flower], longest_px: int = 3360, caption: str = "") -> Image.Image:
    image = reduced(photo, longest_px)
    scale, text_px = image.width / photo.size.width, max(11, max(image.size) // 110)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(text_px)
    for flower in flowers:
        box, colour = [edge * scale for edge in flower.box], colour_of(flower.species)
        draw.rectangle(box, outline=colour, width=max(2, text_px // 7))
        corner = box[0], max(0, box[1] - 1.3 * text_px)
        draw.text(corner, flower.species, colour, font, stroke_width=1 + text_px // 20, stroke_fill="black")
    draw.text((4, image.height - 4), caption, "white", font, "ld", stroke_width=2, stroke_fill="black")
    return image
