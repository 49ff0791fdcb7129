"""Reading photos: the one reader that every command shares."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError

from survey.counting.geometry import Floats, Pixels, Size
from survey.errors import NotAssessed, SurveyError

MAX_PIXELS = 200_000_000
Image.MAX_IMAGE_PIXELS = None  # Ours is the only limit.

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
# Phones' HEIC files are listed so that they are reported as unreadable, not passed over.
SUFFIXES = (".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif")
# Deleted photos, thumbnails, and folders that only the system may open.
SYSTEM_FOLDERS = ("$recycle.bin", "#recycle", "@eadir", "system volume information", "lost+found")

TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# libjpeg's warnings that part of the picture is gone. Pillow would fill that part in silently.
_LOST_PICTURE = re.compile(r"premature end|bad huffman|instead of RST|\d{3,} extraneous bytes", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Photo:
    """A photo whose header has been read. `size` is the upright one."""

    source: Path | bytes
    size: Size
    orientation: int

    @classmethod
    def open(cls, source: Path | bytes) -> "Photo":
        with open_image(source) as image:
            # Pillow's TIFF reader turns the picture upright itself.
            orientation = 1 if image.format == "TIFF" else image.getexif().get(ExifTags.Base.Orientation, 1)
            orientation = orientation if orientation in TO_UPRIGHT else 1
            return cls(source, _turned(Size(*image.size), orientation), orientation)

    @property
    def stored_size(self) -> Size:
        return _turned(self.size, self.orientation)

    def to_upright(self, points: Floats) -> Floats:
        """Points (..., 2) on the stored picture, as fractions of its sides, on the upright one."""
        points = points[..., ::-1] if self.orientation >= 5 else points
        return np.where([self.orientation in (2, 3, 6, 7), self.orientation in (3, 4, 7, 8)], 1 - points, points)

    def to_stored(self, points: Floats) -> Floats:
        return replace(self, orientation={6: 8, 8: 6}.get(self.orientation, self.orientation)).to_upright(points)

    def decode(self, size: Size | None = None) -> Pixels:
        """The upright picture, reduced to `size`."""
        wanted = _turned(size or self.size, self.orientation)
        with open_image(self.source) as image:
            plain_jpeg = image.format in ("JPEG", "MPO") and image.mode != "CMYK"
            pixels = _decode_jpeg(self.source, wanted) if plain_jpeg else None
            if pixels is not None and Size.of(pixels) == wanted and self.orientation == 1:
                return pixels
            picture = _rgb(image) if pixels is None else Image.fromarray(pixels)
            picture = picture.resize(wanted, Image.Resampling.BILINEAR)
        if self.orientation != 1:
            picture = picture.transpose(TO_UPRIGHT[self.orientation])
        return np.asarray(picture)


@contextmanager
def open_image(source: Path | bytes) -> Iterator[Image.Image]:
    """Opens a photo within the size limit, and turns whatever goes wrong in reading it into a reason."""
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise NotAssessed(f"{image.width}×{image.height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
            yield image
    except UnidentifiedImageError:
        empty = not (len(source) if isinstance(source, bytes) else source.stat().st_size)
        raise NotAssessed("the file is empty" if empty else "not a JPEG, PNG, TIFF, BMP or WebP photo") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = getattr(error, "strerror", None) or f"the photo is truncated or damaged ({error})"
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
            loops = path.is_symlink() and folder.resolve().is_relative_to(path.resolve())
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
        return simplejpeg.decode_jpeg(data, min_width=at_least.width, min_height=at_least.height)
    except ValueError as error:
        if _LOST_PICTURE.search(str(error)):
            raise
        return None


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it to white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")
