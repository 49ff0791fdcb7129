"""This module opens whatever `Model.count` is given as a photo.

Plain RGB pixels are used where they are. Any other picture in memory is wrapped in
an uncompressed TIFF, so that the one photo reader handles its transparency, bit
depth and colour profile exactly as it does in a file.
"""

import io
import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from survey.api.arguments import PathLike, existing_path
from survey.errors import NotAssessed
from survey.geometry import Pixels, Size
from survey.imaging.metadata import Metadata, read_metadata
from survey.imaging.photo import MAX_PIXELS, Photo, resized, tags_of

Picture = PathLike | bytes | bytearray | memoryview | Image.Image | NDArray[Any]


@dataclass(frozen=True, slots=True)
class PixelPhoto(Photo):
    """A photo that is upright RGB pixels already, and has no file behind it."""

    pixels: Pixels = field(kw_only=True)

    def decode(self, size: Size | None = None) -> Pixels:
        if size is None or size == self.size:
            return self.pixels
        return resized(self.pixels, size)


def name_of(picture: Picture) -> str:
    """Return the name by which results and errors refer to a picture."""
    if isinstance(picture, str | os.PathLike):
        return os.fspath(picture)
    if isinstance(picture, Image.Image):
        return "<image>"
    if isinstance(picture, np.ndarray):
        return "<array>"
    return "<bytes>"


def open_picture(picture: Picture) -> tuple[Photo, Metadata]:
    """Open a picture. Only a file, or the bytes of one, has metadata."""
    if isinstance(picture, str | os.PathLike):
        path = existing_path(picture)
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; use count_all for its photos")
        return Photo.open(path), read_metadata(path)
    if isinstance(picture, bytes | bytearray | memoryview):
        encoded = bytes(picture)
        return Photo.open(encoded), read_metadata(encoded)
    if isinstance(picture, Image.Image):
        return _from_image(picture), Metadata()
    if isinstance(picture, np.ndarray):
        return _from_array(picture), Metadata()
    raise TypeError(
        f"cannot count a {type(picture).__name__}; give a path, a file's bytes, "
        "a Pillow image or a numpy array, or use count_all for several files"
    )


def _from_array(array: NDArray[Any]) -> Photo:
    if array.dtype == np.uint16:
        if array.size and array.max() < 1 << 12:
            # It would be read as nearly black, and so as having no flowers.
            raise ValueError(
                f"the array's brightest value is {array.max()}, but white is 65,535 "
                "in uint16; scale 8-bit or 12-bit values up to that"
            )
        array = (array >> 8).astype(np.uint8)
    if array.dtype != np.uint8:
        raise ValueError(
            f"the array holds {array.dtype}, whose white is not known; give uint8, "
            "as in (array * 255).round().astype('uint8') for values from 0 to 1"
        )
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    is_grey = array.ndim == 2
    is_colour = array.ndim == 3 and array.shape[2] in (3, 4)
    if not is_grey and not is_colour:
        raise ValueError(
            f"the array has shape {array.shape}; give (height, width, 3) for RGB, "
            "(height, width, 4) for RGBA, or (height, width) for grey"
        )
    size = Size(width=array.shape[1], height=array.shape[0])
    _check_size(size)
    if is_colour and array.shape[2] == 3:
        return PixelPhoto(b"", size, orientation=1, pixels=np.ascontiguousarray(array))
    return _through_photo_reader(Image.fromarray(array))


def _from_image(image: Image.Image) -> Photo:
    _check_size(Size(*image.size))
    try:
        image.load()
    except OSError as error:
        raise NotAssessed(f"the photo is truncated or damaged ({error})") from error
    # Transposing copies even an upright image, so it is done only where needed.
    if tags_of(image).get(ExifTags.Base.Orientation, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.has_transparency_data:
        return _through_photo_reader(image.convert("RGBA"))
    if image.mode != "RGB" or image.info.get("icc_profile"):
        return _through_photo_reader(image)
    return _from_array(np.asarray(image))


def _through_photo_reader(image: Image.Image) -> Photo:
    file = io.BytesIO()
    image.save(file, "TIFF", compression="raw")
    return Photo.open(file.getvalue())


def _check_size(size: Size) -> None:
    if size.pixels == 0:
        raise ValueError(f"the picture is empty: it is {size.width}×{size.height}")
    if size.pixels > MAX_PIXELS:
        raise NotAssessed(
            f"{size.width}×{size.height} is over the limit of "
            f"{MAX_PIXELS // 10**6} megapixels"
        )
