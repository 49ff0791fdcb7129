"""Reading photos: the one reader that every command shares."""

import io
import math
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from survey.errors import NotAssessed, PassingFault, SurveyError, needing_memory
from survey.geometry import Floats, Pixels, Size
from survey.imaging.colour import cmyk_to_srgb, to_srgb
from survey.imaging.formats import identify
from survey.imaging.orientation import EXIF_TURNS, Turn

MAX_PIXELS = 200_000_000
MAX_PHOTO_BYTES = 1 << 30

PAD_RGB = (124, 116, 104)
"""ImageNet's mean colour, which is zero to the network."""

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

# libjpeg's warnings that part of the picture is gone, which Pillow would hide.
_LOST_PICTURE = re.compile(
    r"premature end|bad huffman|instead of RST|\d{3,} extraneous bytes", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo whose header has been read. `size` is the upright one."""

    source: Path | bytes
    size: Size
    orientation: int
    """The EXIF orientation, from 1 (stored upright) to 8."""

    @classmethod
    def open(cls, source: Path | bytes) -> "Photo":
        with open_image(source) as image:
            orientation = _orientation_of(image)
            size = _turn_still_due(image, orientation).size(Size(*image.size))
            return cls(source, size, orientation)

    @property
    def stored_size(self) -> Size:
        return EXIF_TURNS[self.orientation].size(self.size)

    def to_upright(self, points: Floats) -> Floats:
        """Maps points from the stored picture to the upright one.

        Points have shape (..., 2), and are fractions of the picture's sides.
        """
        return EXIF_TURNS[self.orientation].points(points)

    def to_stored(self, points: Floats) -> Floats:
        """The inverse of `to_upright`."""
        return EXIF_TURNS[self.orientation].inverse.points(points)

    def decode(self, size: Size | None = None) -> Pixels:
        """The upright picture in sRGB, at `size` or else at its own size."""
        with open_image(self.source) as image:
            turn = _turn_still_due(image, self.orientation)
            wanted = turn.size(size or self.size)
            profile = image.info.get("icc_profile")
            if not isinstance(profile, bytes):
                profile = None
            pixels = None
            if image.format in ("JPEG", "MPO") and image.mode != "CMYK":
                pixels = _decode_jpeg(self.source, wanted)
            if pixels is None:
                pixels = _decode_with_pillow(image, profile)
        if Size.of(pixels) != wanted:
            pixels = resized(pixels, wanted)
        return turn.pixels(to_srgb(pixels, profile))


def tags_of(image: Image.Image, directory: int | None = None) -> dict[int, Any]:
    """A photo's EXIF tags, or one directory of them. Unreadable tags count as none."""
    try:
        exif = image.getexif()
        return dict(exif.get_ifd(directory) if directory else exif)
    except (struct.error, SyntaxError, ValueError, TypeError, OSError):
        return {}


def _orientation_of(image: Image.Image) -> int:
    # The HEIF reader resets the tag, and keeps the file's value under this name.
    orientation = image.info.get("original_orientation")
    if not orientation:
        orientation = tags_of(image).get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in range(1, 9) else 1


def _turn_still_due(image: Image.Image, orientation: int) -> Turn:
    """The turn left to apply. The TIFF and HEIF readers apply it themselves."""
    return EXIF_TURNS[1 if image.format in ("TIFF", "HEIF") else orientation]


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Opens a photo within the size limits. Any failure to read it is `NotAssessed`."""
    try:
        with needing_memory(), _open_file(source) as file, identify(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise NotAssessed(
                    f"{image.width}×{image.height} is over the limit of "
                    f"{MAX_PIXELS // 10**6} megapixels"
                )
            # A TIFF may hold its XMP as text, which Pillow trips on.
            if not isinstance(image.info.get("xmp", b""), bytes):
                image.info["xmp"] = str(image.info["xmp"]).encode()
            yield image
    except UnidentifiedImageError:
        raise NotAssessed(
            "not a JPEG, PNG, TIFF, BMP, WebP or HEIC photo, or a truncated one"
        ) from None
    except Image.DecompressionBombError as error:
        raise NotAssessed(f"too large for this format ({error})") from error
    except (
        OSError,
        ValueError,
        SyntaxError,
        EOFError,
        RuntimeError,
        struct.error,
    ) as error:
        cause = getattr(error, "strerror", None)
        if cause:
            # The system could not read the file, which says nothing of the photo.
            raise PassingFault(cause) from error
        raise NotAssessed(f"the photo is truncated or damaged ({error})") from error


def _open_file(source: Path | bytes) -> IO[bytes]:
    length = len(source) if isinstance(source, bytes) else source.stat().st_size
    if length == 0:
        raise NotAssessed("the file is empty")
    if length > MAX_PHOTO_BYTES:
        raise NotAssessed("the file is over the limit of 1 GiB")
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def read_photo(path: Path) -> bytes:
    """The file's bytes, once its header has shown it to be a photo within the limit."""
    with open_image(path):
        return path.read_bytes()


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_files(folder: Path) -> list[Path]:
    """Every file under a folder, in order, without hidden files and system folders."""
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in SYSTEM_FOLDERS:
            continue
        if path.is_symlink() and folder.resolve().is_relative_to(path.resolve()):
            continue  # A link back up the tree would be followed for ever.
        if path.is_dir():
            found += find_files(path)
        else:
            found.append(path)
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


def _decode_jpeg(source: Path | bytes, at_least: Size) -> Pixels | None:
    """Decodes a JPEG as small as is quick. None leaves an unusual one to Pillow."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    try:
        height, width, *_ = simplejpeg.decode_jpeg_header(data)
        # libjpeg reduces by any number of eighths, but is fast only when it halves.
        for divisor in (8, 4, 2, 1):
            size = Size(math.ceil(width / divisor), math.ceil(height / divisor))
            if size.width >= at_least.width and size.height >= at_least.height:
                break
        return simplejpeg.decode_jpeg(
            data, min_width=size.width, min_height=size.height
        )
    except ValueError as error:
        if _LOST_PICTURE.search(str(error)):
            raise
        return None


def _decode_with_pillow(image: Image.Image, profile: bytes | None) -> Pixels:
    if image.mode in ("I", "F"):
        raise NotAssessed(
            "its 32-bit values have no known white; save it with 8 or 16 bits"
        )
    if image.mode == "CMYK":
        image = cmyk_to_srgb(image, profile)
    if image.mode.startswith("I;16"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        # What an editor has erased is still there under the mask, so paint it over.
        image = image.convert("RGBA")
        erased = image.getchannel("A").point(lambda alpha: 0 if alpha else 255)
        image.paste(PAD_RGB, mask=erased)
    if image.mode != "RGB":
        image = image.convert("RGB")
    return np.asarray(image)


def resized(pixels: Pixels, size: Size) -> Pixels:
    import cv2  # On demand, as it would slow every start.

    scale = size.width / pixels.shape[1]
    if scale > 1:
        method = cv2.INTER_CUBIC
    elif scale >= 0.5:
        # Five times as fast as averaging, and down to half size it skips no pixel.
        method = cv2.INTER_LINEAR
    else:
        method = cv2.INTER_AREA
    return np.asarray(cv2.resize(pixels, size, interpolation=method))
