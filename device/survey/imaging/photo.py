"""Reading photos: the one reader that every command shares."""

import io
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from survey.errors import NotAssessed, SurveyError
from survey.geometry import Floats, Pixels, Size

MAX_PIXELS = 200_000_000
MAX_PHOTO_BYTES = 1 << 30
Image.MAX_IMAGE_PIXELS = None  # Ours is the only limit.

PAD_RGB = (124, 116, 104)
"""ImageNet's mean colour, which is zero to the network."""

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF")
SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".mpo",
    ".png",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".heic",
    ".heif",
)
# Deleted photos, thumbnails, and folders that only the system may open.
SYSTEM_FOLDERS = (
    "$recycle.bin",
    "#recycle",
    "@eadir",
    "system volume information",
    "lost+found",
)

# libjpeg's warnings that part of the picture is gone. Pillow would fill that part in silently.
_LOST_PICTURE = re.compile(
    r"premature end|bad huffman|instead of RST|\d{3,} extraneous bytes", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo whose header has been read. `size` is the upright one."""

    source: Path | bytes
    size: Size
    orientation: int

    @classmethod
    def open(cls, source: Path | bytes) -> "Photo":
        with open_image(source) as image:
            orientation = image.info.get("original_orientation") or tags_of(image).get(
                ExifTags.Base.Orientation, 1
            )
            orientation = orientation if orientation in range(1, 9) else 1
            return cls(
                source,
                _turned(Size(*image.size), _turn_still_due(image, orientation)),
                orientation,
            )

    @property
    def stored_size(self) -> Size:
        return _turned(self.size, self.orientation)

    def to_upright(self, points: Floats) -> Floats:
        """Points (..., 2) on the stored picture, as fractions of its sides, on the upright one."""
        points = points[..., ::-1] if self.orientation >= 5 else points
        return np.where(
            [self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)],
            1 - points,
            points,
        )

    def to_stored(self, points: Floats) -> Floats:
        return replace(
            self, orientation={6: 8, 8: 6}.get(self.orientation, self.orientation)
        ).to_upright(points)

    def decode(self, size: Size | None = None) -> Pixels:
        """The upright picture, at `size`."""
        with open_image(self.source) as image:
            turn = _turn_still_due(image, self.orientation)
            wanted = _turned(size or self.size, turn)
            plain_jpeg = image.format in ("JPEG", "MPO") and image.mode != "CMYK"
            pixels = _decode_jpeg(self.source, wanted) if plain_jpeg else None
            pixels = _rgb(image) if pixels is None else pixels
        return (
            pixels
            if Size.of(pixels) == wanted and turn == 1
            else _upright(resized(pixels, wanted), turn)
        )


def tags_of(image: Image.Image, directory: int | None = None) -> dict[int, Any]:
    """Its EXIF, or one directory of it. A sound picture with unreadable tags has none."""
    try:
        return dict(
            image.getexif().get_ifd(directory) if directory else image.getexif()
        )
    except (struct.error, SyntaxError, ValueError, TypeError, OSError):
        return {}


def _turn_still_due(image: Image.Image, orientation: int) -> int:
    """The TIFF and HEIF readers turn the picture upright themselves."""
    return 1 if image.format in ("TIFF", "HEIF") else orientation


def _open_heif(*arguments: Any) -> Any:
    from pi_heif import (
        HeifImageFile,
    )  # Only on demand, like OpenCV below: each would slow every start.

    return HeifImageFile(*arguments)


Image.register_open("HEIF", _open_heif, lambda head: head[4:8] == b"ftyp")


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Opens a photo within the size limit, and turns whatever goes wrong in reading it into a reason."""
    try:
        length = len(source) if isinstance(source, bytes) else source.stat().st_size
        if not 0 < length <= MAX_PHOTO_BYTES:
            raise NotAssessed(
                "the file is over the limit of 1 GiB" if length else "the file is empty"
            )
        with Image.open(
            io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS
        ) as image:
            if image.width * image.height > MAX_PIXELS:
                raise NotAssessed(
                    f"{image.width}×{image.height} is over the limit of {MAX_PIXELS // 10**6} megapixels"
                )
            if not isinstance(
                image.info.get("xmp", b""), bytes
            ):  # A TIFF may hold it as text, which Pillow trips on.
                image.info["xmp"] = str(image.info["xmp"]).encode()
            yield image
    except UnidentifiedImageError:
        raise NotAssessed(
            "not a JPEG, PNG, TIFF, BMP, WebP or HEIC photo, or a truncated one"
        ) from None
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        cause = (
            getattr(error, "strerror", None)
            or f"the photo is truncated or damaged ({error})"
        )
        raise NotAssessed(cause) from error


def read_photo(path: Path) -> bytes:
    """The file's bytes, once its header has shown it to be a photo within the limit."""
    with open_image(path):
        return path.read_bytes()


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_files(folder: Path) -> list[Path]:
    """Every file under a folder, in order, without the hidden litter of memory cards."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(".") and path.name.lower() not in SYSTEM_FOLDERS:
            loops = path.is_symlink() and folder.resolve().is_relative_to(
                path.resolve()
            )
            found += [] if loops else find_files(path) if path.is_dir() else [path]
    return found


def find_photos(folder: Path) -> list[Path]:
    return [path for path in find_files(folder) if is_photo(path)]


def photos_in(paths: Sequence[Path]) -> list[Path]:
    """Files as they are named, and the photos under folders."""
    photos = []
    for path in paths:
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise SurveyError(f"{path} holds no photos")
        photos += found
    return photos


def _turned(size: Size, orientation: int) -> Size:
    return Size(size.height, size.width) if orientation >= 5 else size


def _decode_jpeg(source: Path | bytes, at_least: Size) -> Pixels | None:
    """None for a JPEG that is sound but unusual, which Pillow then reads."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        # libjpeg reduces by any eighths, but is fast only at halves.
        step = next(
            n
            for n in (8, 4, 2, 1)
            if n == 1
            or min(width / n - at_least.width, height / n - at_least.height) > -1
        )
        return simplejpeg.decode_jpeg(
            data, min_width=-(-width // step), min_height=-(-height // step)
        )
    except ValueError as error:
        if _LOST_PICTURE.search(str(error)):
            raise
        return None


def _rgb(image: Image.Image) -> Pixels:
    if image.mode in ("I", "F"):
        raise NotAssessed(
            "its 32-bit values have no known white; save it with 8 or 16 bits"
        )
    if image.mode.startswith("I;16"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if (
        image.has_transparency_data
    ):  # What an editor has erased is still there, under the mask.
        image = image.convert("RGBA")
        image.paste(
            PAD_RGB, mask=image.getchannel("A").point(lambda alpha: 0 if alpha else 255)
        )
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def resized(pixels: Pixels, size: Size) -> Pixels:
    import cv2

    # Interpolating is five times as fast as averaging, and down to half size it skips no pixel.
    scale = size.width / pixels.shape[1]
    method = (
        cv2.INTER_CUBIC
        if scale > 1
        else cv2.INTER_LINEAR
        if scale >= 0.5
        else cv2.INTER_AREA
    )
    return np.asarray(cv2.resize(pixels, size, interpolation=method))


def _upright(pixels: Pixels, orientation: int) -> Pixels:
    import cv2

    turned = cv2.transpose(pixels) if orientation >= 5 else pixels
    axis = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return np.asarray(turned if axis is None else cv2.flip(turned, axis))
