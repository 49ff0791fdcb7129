"""An outlined crop is a square close-up of one box, with that box drawn on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image, ImageDraw

from survey.imaging.drawing import reduced
from survey.imaging.photo import Photo

DECODED_LONGEST_PX = 3360


@dataclass(frozen=True, slots=True)
class CropStyle:
    """A style sets a crop's size and outline, and how much it shows around the box."""

    side_px: int = 192
    colour: str = "white"
    line_px: int = 1
    context: float = 1.4
    """The crop shows a square of this many times the box's longer side."""
    min_box_px: int = 16
    """A smaller box is shown with as much context as a box of this size."""


class Cropper:
    """A cropper decodes a photo once, and cuts any number of crops from it."""

    def __init__(self, photo: Photo, style: CropStyle) -> None:
        self.style = style
        self.image = reduced(photo, DECODED_LONGEST_PX)
        self.scale = self.image.width / photo.size.width

    def outlined_crop(self, box: Sequence[float]) -> Image.Image:
        """Return the crop around a box, given in pixels of the upright photo."""
        style = self.style
        left, top, right, bottom = box
        x = (left + right) / 2 * self.scale
        y = (top + bottom) / 2 * self.scale
        box_px = max(right - left, bottom - top, style.min_box_px)
        radius = min(box_px * style.context / 2 * self.scale, max(self.image.size))
        crop = self.image.transform(
            (style.side_px, style.side_px),
            Image.Transform.EXTENT,
            (x - radius, y - radius, x + radius, y + radius),
            Image.Resampling.BILINEAR,
        )

        middle = style.side_px / 2
        half_width = abs(right - left) * self.scale / radius * style.side_px / 4
        half_height = abs(bottom - top) * self.scale / radius * style.side_px / 4
        outline = (
            middle - half_width,
            middle - half_height,
            middle + half_width,
            middle + half_height,
        )
        ImageDraw.Draw(crop).rectangle(
            outline, outline=style.colour, width=style.line_px
        )
        return crop
