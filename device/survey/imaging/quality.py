"""Whether a frame should be retaken. `benchmarks/blur.py` calibrates the blur limit."""

import math

import numpy as np

from survey.geometry import Pixels, Rect, Size
from survey.ground.footprint import Footprint, working_size
from survey.imaging.photo import Photo

JUDGED_PIXELS_PER_M2 = 7.5e6
"""Blur finer than this is lost anyway in reducing the frame."""
PATCH_PX = 64
FINE_CYCLES_PER_PX = (0.12, 0.25)
"""Finer still is mostly sensor noise."""
COARSE_CYCLES_PER_PX = (0.03, 0.08)
BLURRED_BELOW = 0.27
DARK_LEVEL = 45
BURNT_SHARE = 0.4


def ground_pixels(photo: Photo, footprint: Footprint) -> Pixels:
    """The counted ground alone: a quadrat's own frame is always sharp, and always the same."""
    pixels = photo.decode(working_size(photo.size, footprint, JUDGED_PIXELS_PER_M2))
    if not footprint.corners:
        return pixels
    corners = np.array(footprint.corners) * Size.of(pixels)
    centre, reach = (
        corners.mean(axis=0),
        np.abs(corners - corners.mean(axis=0)).mean(axis=0) * 0.85,
    )
    return Rect(*np.r_[centre - reach, centre + reach + 1].astype(int).tolist()).crop(
        pixels
    )


def frame_sharpness(pixels: Pixels) -> float:
    """Fine detail over coarse, in the direction that has least, as motion blurs one way.

    The patches with most contrast decide: a meadow is deep, and never all in focus.
    """
    if min(Size.of(pixels)) < PATCH_PX:
        return 1.0
    xs, ys = (
        np.unique(np.linspace(0, side - PATCH_PX, 12).astype(int))
        for side in Size.of(pixels)
    )
    patches = np.array(
        [pixels[y : y + PATCH_PX, x : x + PATCH_PX, 1] for y in ys for x in xs],
        np.float32,
    )
    patches = patches[np.argsort(-patches.std(axis=(1, 2)))[: 1 + len(patches) // 3]]
    window = np.outer(np.hanning(PATCH_PX), np.hanning(PATCH_PX))
    spectra = np.fft.rfft2(
        (patches - patches.mean(axis=(1, 2), keepdims=True)) * window
    )
    down, right = np.meshgrid(
        np.fft.fftfreq(PATCH_PX), np.fft.rfftfreq(PATCH_PX), indexing="ij"
    )
    cycles, angles = np.hypot(down, right), np.arctan2(down, right)
    power = (np.abs(spectra) ** 2).sum(
        axis=0
    ) * cycles**2  # Level for a sharp natural scene.
    fine, coarse = (
        (low <= cycles) & (cycles < high)
        for low, high in (FINE_CYCLES_PER_PX, COARSE_CYCLES_PER_PX)
    )
    sectors = (
        np.cos(angles[fine] - direction) ** 8
        for direction in np.arange(12) * np.pi / 12
    )
    least = min(np.average(power[fine], weights=sector) for sector in sectors)
    return math.sqrt(least / (power[coarse].mean() + 1e-3))


def picture_doubts(pixels: Pixels) -> list[str]:
    step = max(1, len(pixels) // 150)
    sample = pixels[::step, ::step]
    if np.percentile(sample.max(axis=2), 98) < DARK_LEVEL:
        return ["too dark"]
    if (sample.min(axis=2) >= 245).mean() > BURNT_SHARE:
        return ["too bright"]
    return ["blurred"] * (frame_sharpness(pixels) < BLURRED_BELOW)
