"""This module finds copies of a photo that were resized or saved again.

Each photo gets a descriptor of its fine detail. Locality-sensitive hashing (LSH) with
random hyperplanes then picks the pairs to compare, so that the work grows with the
number of photos and not with the number of pairs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from survey.errors import NotAssessed
from survey.geometry import Floats, Size
from survey.imaging.photo import Photo
from survey_trainer.datasets.model import LabelledPhoto

THUMBNAIL_PX = 32
DESCRIPTOR_LENGTH = (THUMBNAIL_PX - 1) ** 2
BLANK_BELOW = 0.5
"""A photo is blank if its detail has a lower standard deviation, in grey levels."""
MIN_CORRELATION = 0.9
BANDS = 48
BITS_PER_BAND = 18


def near_copies(
    photos: Sequence[LabelledPhoto],
) -> Iterator[tuple[LabelledPhoto, LabelledPhoto]]:
    """Yield each photo together with every earlier one that looks the same."""
    with ThreadPoolExecutor(4) as pool:
        descriptors = list(pool.map(_descriptor, photos))
    hyperplanes = np.random.default_rng(0).standard_normal(
        (BANDS * BITS_PER_BAND, DESCRIPTOR_LENGTH), np.float32
    )
    buckets: dict[int, list[int]] = defaultdict(list)
    for index, descriptor in enumerate(descriptors):
        if descriptor is None:
            continue
        keys = _bucket_keys(descriptor, hyperplanes)
        candidates = {earlier for key in keys for earlier in buckets[key]}
        for earlier in sorted(candidates):
            other = descriptors[earlier]
            assert other is not None
            if descriptor @ other >= MIN_CORRELATION:
                yield photos[index], photos[earlier]
        for key in keys:
            buckets[key].append(index)


def _bucket_keys(descriptor: Floats, hyperplanes: Floats) -> list[int]:
    """Return a key for each band. Photos share it if all the band's bits agree."""
    bits = (hyperplanes @ descriptor > 0).reshape(BANDS, BITS_PER_BAND)
    band_hashes = bits @ (2 ** np.arange(BITS_PER_BAND))
    return (band_hashes * BANDS + np.arange(BANDS)).tolist()


def _descriptor(photo: LabelledPhoto) -> Floats | None:
    """Return a unit vector of a photo's detail, or None if blank or unreadable."""
    if not photo.path.exists():
        return None
    try:
        pixels = Photo.open(photo.path).decode(Size(4 * THUMBNAIL_PX, 4 * THUMBNAIL_PX))
    except NotAssessed:
        return None
    grey = np.asarray(Image.fromarray(pixels).convert("F").reduce(4))
    # Differencing removes the gradients of light that all of one rig's photos share.
    detail = np.diff(np.diff(grey, axis=0), axis=1).ravel()
    if detail.std() <= BLANK_BELOW:
        return None
    return detail / np.linalg.norm(detail)
