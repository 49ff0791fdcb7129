"""Converting a photo's colours to sRGB, which is what every model is trained on."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

from survey.geometry import Pixels

BAND_ROWS = 128
"""Bands of this height are converted side by side, and each fits a processor's cache."""


def to_srgb(pixels: Pixels, profile: bytes | None) -> Pixels:
    """Converts RGB pixels from an embedded ICC profile. Without one they are sRGB."""
    transform = _transform(profile, "RGB") if profile else None
    if transform is None or _changes_nothing(transform):
        return pixels
    converted = np.empty_like(pixels)

    def convert_band(top: int) -> None:
        rows = slice(top, top + BAND_ROWS)
        converted[rows] = np.asarray(transform.apply(Image.fromarray(pixels[rows])))

    with ThreadPoolExecutor() as pool:
        list(pool.map(convert_band, range(0, len(pixels), BAND_ROWS)))
    return converted


def cmyk_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _transform(profile, "CMYK") if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is damaged or is for another mode. Viewers ignore it too."""
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Threads cannot share the cache.
        )
    except ImageCms.PyCMSError:
        return None


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """True for sRGB's own profile, which many cameras embed under various names."""
    samples = np.mgrid[:256:51, :256:51, :256:51].T.reshape(1, -1, 3).astype(np.uint8)
    converted = np.asarray(transform.apply(Image.fromarray(samples)), int)
    return bool(np.abs(converted - samples).max() <= 2)
