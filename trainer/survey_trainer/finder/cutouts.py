"""Cutting flowers and leaves out of photos. A cut-out is an RGBA array, trimmed to its outline."""

import cv2
import numpy as np

from survey.geometry import Floats, Mask, Rect, Size, areas, sides
from survey_trainer.finder.layers import Layer

SMALLEST_FLOWER_PX = 40
GRABCUT_PX = 128
"""GrabCut works on a copy of about this size, because it is slow."""


def is_foliage(pixels: Layer) -> Mask:
    """Which pixels are green."""
    red, green, blue = np.moveaxis(pixels[..., :3].astype(np.int16), -1, 0)
    return (green > red + 6) & (green > blue + 6)


def could_be_petal(pixels: Layer) -> Mask:
    """Which pixels are white or of a strong colour, and not green."""
    brightest = pixels[..., :3].max(axis=-1)
    chroma = brightest - pixels[..., :3].min(axis=-1)
    return ~is_foliage(pixels) & ((brightest > 165) | (chroma > 70))


def stands_alone(boxes: Floats, index: int, photo: Size) -> bool:
    """Whether a boxed flower is large, whole and clear of the other boxes."""
    box = boxes[index]
    if sides(boxes)[index].min() < SMALLEST_FLOWER_PX:
        return False
    if (box[:2] < 2).any() or (box[2:] > np.array(photo) - 2).any():
        return False
    others = np.delete(boxes, index, axis=0)
    return areas(Rect(*box).clip(others)).sum() < 0.1 * areas(box)


def cut_out_flower(pixels: Layer, box: Floats) -> Layer:
    """The flower in a box, outlined by GrabCut."""
    margin = np.array([-1, -1, 1, 1]) * (0.15 * (box[2:] - box[:2]).max() + 4)
    around = Rect(*Rect(0, 0, *Size.of(pixels)).clip(box + margin).astype(int).tolist())
    patch = around.crop(pixels)
    scale = min(1.0, GRABCUT_PX / max(around.size))
    small = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    inner = Rect(*np.rint((box - around.offset) * scale).astype(int).tolist())

    labels = np.full(small.shape[:2], cv2.GC_BGD, np.uint8)
    green = is_foliage(inner.crop(small))
    inner.crop(labels)[:] = np.where(green, cv2.GC_PR_BGD, cv2.GC_PR_FGD)
    # Without this, GrabCut gives up on a flower that has others of its colour behind it.
    quarter = np.array(inner.size * 2) * (1, 1, -1, -1) // 4
    middle = Rect(*(inner + quarter).tolist())
    middle.crop(labels)[could_be_petal(middle.crop(small))] = cv2.GC_FGD
    if not (labels == cv2.GC_PR_FGD).any() or not (labels == cv2.GC_BGD).any():
        return np.zeros((1, 1, 4), np.uint8)
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(small, labels, (0, 0, 0, 0), *models, 3, cv2.GC_INIT_WITH_MASK)

    outline = _without_specks_and_holes(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)))
    soft = cv2.resize(cv2.GaussianBlur(outline, (0, 0), 0.7), around.size)
    # Shrinking the outline a little leaves out the rim of old background.
    alpha = np.clip((soft.astype(np.int16) - 120) * 3, 0, 255).astype(np.uint8)
    return trimmed(np.dstack([patch, alpha]))


def is_clean(cutout: Layer, box: Floats) -> bool:
    """Whether a cut-out fills its box as a flower does, and is mostly petals."""
    solid = cutout[..., 3] > 127
    fills_box = (np.array(Size.of(cutout)) > 0.8 * (box[2:] - box[:2])).all()
    if not fills_box or not 0.4 < solid.mean() < 0.82:
        return False
    return could_be_petal(cutout)[solid].mean() > 0.6


def cut_out_debris(pixels: Layer) -> list[Layer]:
    """The separate pale things in a photo of ground: pebbles, chips and dead leaves."""
    grey = cv2.GaussianBlur(pixels[..., 0], (0, 0), 1.2)
    pale = (grey > np.percentile(grey, 85)).astype(np.uint8)
    pale = cv2.morphologyEx(pale, cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
    pieces = _separate_regions(pixels, pale, smallest_area_px=200)
    return [piece for piece in pieces if piece[..., 3].mean() > 130]


def cut_out_plants(pixels: Layer) -> list[Layer]:
    """The separate green plants in a photo of bare ground."""
    green = cv2.medianBlur(is_foliage(pixels).astype(np.uint8) * 255, 5)
    return _separate_regions(pixels, green, smallest_area_px=500)


def _separate_regions(pixels: Layer, mask: Layer, smallest_area_px: int) -> list[Layer]:
    _, regions, statistics, _ = cv2.connectedComponentsWithStats(mask)
    pieces = []
    for region, (left, top, width, height, area) in enumerate(statistics.tolist()):
        if region > 0 and area > smallest_area_px and max(width, height) < 200:
            rect = Rect(left, top, left + width, top + height)
            alpha = (rect.crop(regions) == region).astype(np.uint8) * 255
            pieces.append(np.dstack([rect.crop(pixels), cv2.blur(alpha, (2, 2))]))
    return pieces


def trimmed(cutout: Layer) -> Layer:
    """Without the transparent margin."""
    left, top, width, height = cv2.boundingRect((cutout[..., 3] > 60).astype(np.uint8))
    return cutout[top : top + max(1, height), left : left + max(1, width)].copy()


def _without_specks_and_holes(mask: Mask) -> Layer:
    contours, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    largest = max(map(cv2.contourArea, contours), default=0)
    kept = [contour for contour in contours if cv2.contourArea(contour) > 0.1 * largest]
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), kept, -1, 255, cv2.FILLED)
