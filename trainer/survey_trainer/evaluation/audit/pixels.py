"""This module holds the audit's checks that decode the photos."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from survey.errors import NotAssessed
from survey.geometry import Rect
from survey.ground.footprint import working_size
from survey.imaging.photo import Photo
from survey.imaging.sharpness import sharpness
from survey_trainer.datasets.model import Finding, LabelledPhoto
from survey_trainer.evaluation.audit.findings import box_finding, copy_finding
from survey_trainer.preparation.copies import near_copies

PIXELS_PER_M2 = 7.5e6
BLURRED_BELOW = 0.3
MIN_OBJECT_PX = 16
"""A smaller object has too few pixels to be judged."""
MAX_OBJECT_PX = 64
"""A larger object is reduced to this, because blur matters relative to the flower."""


def pixel_findings(photos: Sequence[LabelledPhoto]) -> Iterator[Finding]:
    """Find damaged photos, blurred objects, and resaved copies in different splits."""
    photos = [photo for photo in photos if photo.path.exists()]
    with ThreadPoolExecutor(4) as pool:
        for findings in pool.map(_damage_and_blur, photos):
            yield from findings
    if len({photo.split for photo in photos}) <= 1:
        return
    for photo, original in near_copies(photos):
        if photo.split == original.split:
            continue
        # The checks of the labels have reported the exact copies already.
        if photo.fingerprint() != original.fingerprint():
            yield copy_finding(photo, original)


def _damage_and_blur(photo: LabelledPhoto) -> list[Finding]:
    size = working_size(photo.size, photo.footprint, PIXELS_PER_M2)
    try:
        image = Image.fromarray(Photo.open(photo.path).decode(size))
    except NotAssessed as error:
        return [Finding("damaged photo", photo.path, str(error))]
    findings = []
    for index, box in enumerate(photo.boxes / photo.size.xyxy * size.xyxy):
        crop = image.crop(Rect(*np.rint(box).astype(int).tolist()))
        if min(crop.size) < MIN_OBJECT_PX:
            continue
        crop.thumbnail((MAX_OBJECT_PX, MAX_OBJECT_PX))
        value = sharpness(np.asarray(crop))
        if value < BLURRED_BELOW:
            detail = f"has a sharpness of {value:.2f}"
            findings.append(box_finding("blurred object", photo, index, detail))
    return findings
