"""Putting a label file's boxes on the upright photo, whatever frame they were drawn in."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from survey.geometry import Floats, Size
from survey.imaging.photo import Photo
from survey_trainer.datasets.formats import Annotation


class Placer:
    """Learns a dataset's habits from the files that show them, and applies them to those that cannot."""

    def __init__(self, pairs: Sequence[tuple[Annotation, Photo]]) -> None:
        self.before_rotation = {_drawn_before_rotation(*pair) for pair in pairs} - {
            None
        }
        by_sizes: dict[tuple[Size, Size], list[tuple[float, ...]]] = defaultdict(list)
        for annotation, photo in pairs:
            if annotation.size:
                by_sizes[annotation.size, photo.size] += annotation.boxes
        self.resized = {
            sizes for sizes, boxes in by_sizes.items() if _were_resized(*sizes, boxes)
        }

    def place(self, annotation: Annotation, photo: Photo) -> tuple[Floats, str | None]:
        """The boxes in upright pixels, and what had to be mended. Raises ValueError if that is unknowable."""
        boxes = np.array(annotation.boxes, np.float32).reshape(-1, 4)
        if annotation.fractions:
            return boxes * photo.size.xyxy, None
        if annotation.size and (annotation.size, photo.size) in self.resized:
            return (
                boxes / annotation.size.xyxy * photo.size.xyxy,
                f"boxes scaled from {_text(annotation.size)}",
            )
        before = _drawn_before_rotation(annotation, photo)
        if before is None and photo.orientation != 1 and annotation.boxes:
            if len(self.before_rotation) > 1:
                raise ValueError(
                    "cannot tell whether its boxes were drawn before or after EXIF rotation, as this "
                    "dataset has both kinds; put the files of each labelling tool in their own dataset"
                )
            before = True in self.before_rotation
        if before:
            return _upright(
                boxes, photo
            ), "boxes drawn before EXIF rotation were turned upright"
        if annotation.size and annotation.size != photo.size:
            sizes = (
                f"says {_text(annotation.size)}, but the photo is {_text(photo.size)}"
            )
            if not _fit(annotation.boxes, photo.size) and _fit(
                annotation.boxes, annotation.size
            ):
                raise ValueError(
                    f"it {sizes} and its boxes do not fit; was the photo cropped or turned?"
                )
            return boxes, f"the label file {sizes}; the photo's size was used"
        return boxes, None


def _drawn_before_rotation(annotation: Annotation, photo: Photo) -> bool | None:
    """None where the file gives no evidence: only a quarter turn of an oblong photo shows."""
    if photo.stored_size == photo.size or annotation.fractions:
        return None
    upright, stored = (
        _fit(annotation.boxes, photo.size),
        _fit(annotation.boxes, photo.stored_size),
    )
    if upright != stored:
        return stored
    return (
        annotation.size == photo.stored_size
        if annotation.size in (photo.size, photo.stored_size)
        else None
    )


def _were_resized(
    stated: Size, actual: Size, boxes: Sequence[tuple[float, ...]]
) -> bool:
    """Whether the boxes were drawn on a copy of another size, as opposed to the stated size being wrong."""
    same_shape = (
        abs(stated.width * actual.height / (stated.height * actual.width) - 1) < 0.01
    )
    if stated == actual or not same_shape or not _fit(boxes, stated):
        return False
    # Ten boxes would hardly all keep to one corner by chance.
    return not _fit(boxes, actual) or (
        stated.width < 0.8 * actual.width and len(boxes) >= 10
    )


def _fit(boxes: Sequence[tuple[float, ...]], size: Size) -> bool:
    return all(
        box[2] <= size.width * 1.05 and box[3] <= size.height * 1.05 for box in boxes
    )


def _upright(boxes: Floats, photo: Photo) -> Floats:
    corners = photo.to_upright(boxes.reshape(-1, 2, 2) / photo.stored_size) * photo.size
    return np.sort(corners, axis=1).reshape(-1, 4).astype(np.float32)


def _text(size: Size) -> str:
    return f"{size.width}×{size.height}"
