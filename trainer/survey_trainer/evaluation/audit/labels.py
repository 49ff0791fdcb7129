"""This module holds the audit's checks that decode no photo."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np

from survey.geometry import Floats, iou, sides
from survey.names import species_key
from survey_trainer.datasets.model import (
    UNKNOWN_SIZE,
    Finding,
    LabelledPhoto,
    boxes_per_species,
)
from survey_trainer.evaluation.audit.findings import box_finding, copy_finding

SMALLEST_FCU_MM = 10
DUPLICATE_IOU = 0.85
BOXES_PER_BLOCK = 256
LETTER_BINS = 32


def label_findings(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    """Find misspelt species, exact copies of photos, and tiny or duplicate boxes."""
    yield from _misspelt_species(photos)
    originals: dict[str, LabelledPhoto] = {}
    for photo in photos:
        original = originals.setdefault(photo.fingerprint(), photo)
        if original is not photo:
            yield copy_finding(photo, original)
        yield from _tiny_boxes(photo)
        yield from _duplicate_boxes(photo)


def _tiny_boxes(photo: LabelledPhoto) -> Iterator[Finding]:
    if photo.size == UNKNOWN_SIZE:
        return
    long_sides_mm = 1000 * sides(photo.boxes).max(axis=1) / photo.pixels_per_m2**0.5
    for index in np.flatnonzero(long_sides_mm < SMALLEST_FCU_MM):
        detail = f"is {long_sides_mm[index]:.1f} mm across"
        yield box_finding("under 10 mm", photo, index, detail)


def _duplicate_boxes(photo: LabelledPhoto) -> Iterator[Finding]:
    """Find the boxes that nearly coincide with an earlier box."""
    # The IoU of all pairs in a crowded photo would not fit in memory at once.
    for start in range(0, len(photo.boxes), BOXES_PER_BLOCK):
        end = start + BOXES_PER_BLOCK
        overlaps = iou(photo.boxes[start:end], photo.boxes[:end])
        on_earlier_box = np.tril(overlaps >= DUPLICATE_IOU, start - 1)
        for row in np.flatnonzero(on_earlier_box.any(axis=1)):
            detail = f"lies on a box of {photo.names[on_earlier_box[row].argmax()]}"
            yield box_finding("duplicate box", photo, start + row, detail)


def _misspelt_species(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    """Find names that resemble the name of a species with at least twice the boxes."""
    ranked = boxes_per_species(photos).most_common()
    first_photo_of = {name: photo for photo in reversed(photos) for name in photo.names}
    keys = [species_key(name) for name, _ in ranked]
    # One wrong letter costs a short name more of its similarity.
    min_ratios = np.array([0.8 if len(key) <= 8 else 0.9 for key in keys])
    for rare_index, common_index in _pairs_sharing_letters(keys, min_ratios):
        rare, rare_boxes = ranked[rare_index]
        common, common_boxes = ranked[common_index]
        if rare_boxes > common_boxes / 2:
            continue
        if _spelt_alike(keys[common_index], keys[rare_index], min_ratios[common_index]):
            photo = first_photo_of[rare]
            detail = f"({rare_boxes} boxes) may be {common} ({common_boxes} boxes)"
            yield box_finding("likely misspelt", photo, photo.names.index(rare), detail)


def _pairs_sharing_letters(
    names: Sequence[str], min_ratios: Floats
) -> Iterator[tuple[int, int]]:
    """Yield the index of each name with that of every earlier one it might resemble.

    This is difflib's `quick_ratio` for many names at once. It is an upper bound on the
    true ratio, and rules out nearly every pair.
    """
    lengths = np.array([len(name) for name in names])
    letter_counts = np.zeros((len(names), LETTER_BINS), np.int16)
    for index, name in enumerate(names):
        bins = [ord(letter) % LETTER_BINS for letter in name]
        letter_counts[index] = np.bincount(bins, minlength=LETTER_BINS)
        shared = np.minimum(letter_counts[:index], letter_counts[index]).sum(axis=1)
        upper_bounds = 2 * shared / (lengths[:index] + lengths[index])
        for earlier in np.flatnonzero(upper_bounds >= min_ratios[:index]):
            yield index, int(earlier)


def _spelt_alike(first: str, second: str, min_ratio: float) -> bool:
    # Names that differ only in their digits, such as `poa1` and `poa2`, are deliberate.
    if re.sub(r"\d", "", first) == re.sub(r"\d", "", second):
        return False
    return SequenceMatcher(None, first, second).ratio() >= min_ratio
