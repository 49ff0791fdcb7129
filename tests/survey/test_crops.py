import numpy as np
import pytest
from PIL import Image, ImageDraw

from survey.imaging.crops import Cropper, CropStyle
from survey.imaging.photo import Photo


def bounds(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), rows.min(), columns.max(), rows.max()


@pytest.mark.parametrize("photo_width", [800, 6720], ids=["full size", "reduced"])
def test_the_outline_lies_on_the_edge_of_the_flower(photo_width, tmp_path):
    box = (300, 100, 500, 200)
    image = Image.new("RGB", (photo_width, 400))
    ImageDraw.Draw(image).rectangle(box, fill="red")
    image.save(tmp_path / "a.png")
    style = CropStyle(side_px=200, colour="blue", context=2)

    crop = Cropper(Photo.open(tmp_path / "a.png"), style).outlined_crop(box)

    is_bright = np.asarray(crop) > 128
    assert bounds(is_bright[..., 2]) == (50, 75, 150, 125)
    assert bounds(is_bright[..., 0]) == pytest.approx((50, 75, 150, 125), abs=1)
