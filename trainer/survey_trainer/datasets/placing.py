"""This module converts a label file's boxes to pixels of the upright photo.

The boxes may have been drawn on a resized copy, or before EXIF rotation was applied.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from survey.geometry import Floats, Size
from survey.imaging.photo import Photo
from survey_trainer.datasets.formats.annotation import Annotation

Boxes = Sequence[tuple[float, ...]]

OVERHANG = 1.05
"""A box still fits a photo if it ends within this multiple of the photo's sides."""


class BoxPlacer:
    """A placer works out how a dataset's boxes were drawn, and converts them.

    Not every label file shows how its boxes were drawn. The placer learns from the
    files that do, and assumes the same for the rest.
    """

    def __init__(self, pairs: Sequence[tuple[Annotation, Photo]]) -> None:
        evidence = [_drawn_before_rotation(*pair) for pair in pairs]
        self.some_drawn_before_rotation = True in evidence
        self.some_drawn_after_rotation = False in evidence

        boxes_by_sizes: dict[tuple[Size, Size], list[tuple[float, ...]]]
        boxes_by_sizes = defaultdict(list)
        for annotation, photo in pairs:
            if annotation.size:
                boxes_by_sizes[annotation.size, photo.size] += annotation.boxes
        self.resized = {
            (stated, actual)
            for (stated, actual), boxes in boxes_by_sizes.items()
            if _drawn_on_resized_copy(stated, actual, boxes)
        }

    def place(self, annotation: Annotation, photo: Photo) -> tuple[Floats, str | None]:
        """Return the boxes in upright pixels, and a note if anything was mended.

        Raise ValueError if there is no telling where the boxes belong.
        """
        boxes = annotation.box_array()
        stated = annotation.size
        if annotation.normalised:
            return boxes * photo.size.xyxy, None
        if stated and (stated, photo.size) in self.resized:
            scaled = boxes / stated.xyxy * photo.size.xyxy
            return scaled, f"boxes scaled from {_size_text(stated)}"
        if self._needs_rotating(annotation, photo):
            note = "boxes drawn before EXIF rotation were turned upright"
            return _rotate_upright(boxes, photo), note
        if stated is None or stated == photo.size:
            return boxes, None

        mismatch = (
            f"says {_size_text(stated)}, but the photo is {_size_text(photo.size)}"
        )
        if _fit(annotation.boxes, stated) and not _fit(annotation.boxes, photo.size):
            raise ValueError(
                f"it {mismatch} and its boxes do not fit; "
                "was the photo cropped or turned?"
            )
        return boxes, f"the label file {mismatch}; the photo's size was used"

    def _needs_rotating(self, annotation: Annotation, photo: Photo) -> bool:
        drawn_before = _drawn_before_rotation(annotation, photo)
        if drawn_before is not None:
            return drawn_before
        if photo.orientation == 1 or not annotation.boxes:
            return False
        if self.some_drawn_before_rotation and self.some_drawn_after_rotation:
            raise ValueError(
                "cannot tell whether its boxes were drawn before or after EXIF "
                "rotation, as this dataset has both kinds; put the files of each "
                "labelling tool in their own dataset"
            )
        return self.some_drawn_before_rotation


def _drawn_before_rotation(annotation: Annotation, photo: Photo) -> bool | None:
    """Tell whether the boxes were drawn before EXIF rotation, or None if unknown.

    There is evidence only where the rotation swaps the photo's width and height.
    """
    if photo.stored_size == photo.size or annotation.normalised:
        return None
    fit_upright = _fit(annotation.boxes, photo.size)
    fit_stored = _fit(annotation.boxes, photo.stored_size)
    if fit_upright != fit_stored:
        return fit_stored
    if annotation.size == photo.stored_size:
        return True
    if annotation.size == photo.size:
        return False
    return None


def _drawn_on_resized_copy(stated: Size, actual: Size, boxes: Boxes) -> bool:
    """Tell whether the boxes belong to the stated size, or that size is just wrong."""
    aspect_change = stated.width * actual.height / (stated.height * actual.width)
    same_shape = abs(aspect_change - 1) < 0.01
    if stated == actual or not same_shape or not _fit(boxes, stated):
        return False
    if not _fit(boxes, actual):
        return True
    # The boxes fit both sizes. Had they been drawn on the larger photo, ten of them
    # would hardly all lie in its top left corner.
    return stated.width < 0.8 * actual.width and len(boxes) >= 10


def _fit(boxes: Boxes, size: Size) -> bool:
    return all(
        right <= size.width * OVERHANG and bottom <= size.height * OVERHANG
        for _, _, right, bottom in boxes
    )


def _rotate_upright(boxes: Floats, photo: Photo) -> Floats:
    stored_corners = boxes.reshape(-1, 2, 2) / photo.stored_size
    corners = photo.to_upright(stored_corners) * photo.size
    return np.sort(corners, axis=1).reshape(-1, 4).astype(np.float32)


def _size_text(size: Size) -> str:
    return f"{size.width}×{size.height}"
