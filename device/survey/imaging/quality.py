"""These checks tell whether a frame is too dark, bright or blurred to be trusted.

`benchmarks/blur.py` calibrates the limit for blur.
"""

import math

import numpy as np

from survey.geometry import Floats, Mask, Pixels, Rect, Size
from survey.ground.footprint import Footprint, working_size
from survey.imaging.photo import Photo

JUDGED_PIXELS_PER_M2 = 7.5e6
"""Frames are judged at this resolution. Finer blur is lost in reducing them anyway."""
PATCH_PX = 64
FINE_CYCLES_PER_PX = (0.12, 0.25)
"""This band of spatial frequencies is fine detail. Above it is mostly sensor noise."""
COARSE_CYCLES_PER_PX = (0.03, 0.08)
BLURRED_BELOW = 0.27
DARK_LEVEL = 45
"""A frame is too dark if 98% of its pixels are below this level in every channel."""
CLIPPED_LEVEL = 245
MAX_CLIPPED_SHARE = 0.4
"""A frame is too bright if more than this share of it is clipped in every channel."""
DIRECTIONS = 12


def ground_pixels(photo: Photo, footprint: Footprint) -> Pixels:
    """Decode the ground that is counted, at the resolution at which it is judged.

    A quadrat's own frame is cut away, because it is always sharp and always the same.
    """
    pixels = photo.decode(working_size(photo.size, footprint, JUDGED_PIXELS_PER_M2))
    if not footprint.corners:
        return pixels
    corners = np.array(footprint.corners) * Size.of(pixels)
    centre = corners.mean(axis=0)
    half_size = np.abs(corners - centre).mean(axis=0) * 0.85
    left, top = (centre - half_size).astype(int).tolist()
    right, bottom = (centre + half_size + 1).astype(int).tolist()
    return Rect(left, top, right, bottom).crop(pixels)


def frame_sharpness(pixels: Pixels) -> float:
    """Return the ratio of fine to coarse detail, which blur lowers.

    Motion blurs in one direction, so the direction with the least fine detail decides.
    """
    if min(Size.of(pixels)) < PATCH_PX:
        return 1.0
    down, right = np.meshgrid(
        np.fft.fftfreq(PATCH_PX), np.fft.rfftfreq(PATCH_PX), indexing="ij"
    )
    cycles_per_px = np.hypot(down, right)
    angles = np.arctan2(down, right)
    # The power of a sharp natural scene falls with the square of the frequency, so
    # this makes its spectrum flat.
    power = _power_spectrum(_highest_contrast_patches(pixels)) * cycles_per_px**2

    fine = _in_band(cycles_per_px, FINE_CYCLES_PER_PX)
    coarse = _in_band(cycles_per_px, COARSE_CYCLES_PER_PX)
    fine_powers = []
    for direction in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        weights = np.cos(angles[fine] - direction) ** 8
        fine_powers.append(np.average(power[fine], weights=weights))
    return math.sqrt(min(fine_powers) / (power[coarse].mean() + 1e-3))


def _highest_contrast_patches(pixels: Pixels) -> Floats:
    """Cut a grid of patches from the green channel, and return the best third.

    A meadow is deep and never all in focus, so the other patches are ignored.
    """
    width, height = Size.of(pixels)
    lefts = np.unique(np.linspace(0, width - PATCH_PX, 12).astype(int))
    tops = np.unique(np.linspace(0, height - PATCH_PX, 12).astype(int))
    green = pixels[..., 1]
    patches = np.array(
        [green[y : y + PATCH_PX, x : x + PATCH_PX] for y in tops for x in lefts],
        np.float32,
    )
    by_contrast = np.argsort(-patches.std(axis=(1, 2)))
    return patches[by_contrast[: 1 + len(patches) // 3]]


def _power_spectrum(patches: Floats) -> Floats:
    """Return the sum of the patches' power spectra, each under a Hann window."""
    window = np.outer(np.hanning(PATCH_PX), np.hanning(PATCH_PX))
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    spectra = np.fft.rfft2(centred * window)
    return (np.abs(spectra) ** 2).sum(axis=0)


def _in_band(frequencies: Floats, band: tuple[float, float]) -> Mask:
    low, high = band
    return (low <= frequencies) & (frequencies < high)


def picture_doubts(pixels: Pixels) -> list[str]:
    """Return the reason to retake a frame, or an empty list if it looks good."""
    step = max(1, len(pixels) // 150)
    sample = pixels[::step, ::step]
    if np.percentile(sample.max(axis=2), 98) < DARK_LEVEL:
        return ["too dark"]
    if (sample.min(axis=2) >= CLIPPED_LEVEL).mean() > MAX_CLIPPED_SHARE:
        return ["too bright"]
    if frame_sharpness(pixels) < BLURRED_BELOW:
        return ["blurred"]
    return []
