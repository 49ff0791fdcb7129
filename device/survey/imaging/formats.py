"""Recognising a photo's format, and opening it with Pillow's reader for that format.

`Image.open` would apply Pillow's size limit, which is below that of some phone
cameras and can only be changed for the whole process. `photo.py` applies our own.
"""

import struct
from typing import IO

from PIL import Image, JpegImagePlugin, TiffImagePlugin, UnidentifiedImageError


class _LargeTiff(TiffImagePlugin.TiffImageFile):
    """Pillow's TIFF reader, which checks the limit once more unless it has a buffer."""

    def load_prepare(self) -> None:
        if self._im is None:
            self.im = Image.new(self.mode, self._tile_size, None).im
        super().load_prepare()


def identify(file: IO[bytes]) -> Image.Image:
    """Reads the header of a JPEG, PNG, TIFF, BMP, WebP or HEIC file."""
    head = file.read(16)
    file.seek(0)
    try:
        if head.startswith(b"\xff\xd8\xff"):
            return JpegImagePlugin.jpeg_factory(file)
        if head.startswith(tuple(TiffImagePlugin.PREFIXES)):
            return _LargeTiff(file)
        return _open_rarer_format(file, head)
    except (SyntaxError, IndexError, TypeError, struct.error) as error:
        # These are how Pillow's readers say that a header is not theirs.
        raise UnidentifiedImageError from error


def _open_rarer_format(file: IO[bytes], head: bytes) -> Image.Image:
    """Each of these readers is imported on demand, as it would slow every start."""
    if head.startswith(b"\x89PNG"):
        from PIL.PngImagePlugin import PngImageFile

        return PngImageFile(file)
    if head.startswith(b"BM"):
        from PIL.BmpImagePlugin import BmpImageFile

        return BmpImageFile(file)
    if head[8:12] == b"WEBP":
        from PIL.WebPImagePlugin import WebPImageFile

        return WebPImageFile(file)
    if head[4:8] == b"ftyp":
        from pi_heif import HeifImageFile

        return HeifImageFile(file)
    raise UnidentifiedImageError
