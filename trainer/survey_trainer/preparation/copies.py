"""Finding copies of a photo that were resized or saved again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from survey.errors import NotAssessed
from survey.geometry import Floats, Size
from survey.imaging.photo import Photo
from survey_trainer.datasets.model import LabelledPhoto

SIDE_PX = 32
MIN_CORRELATION = 0.9
BANDS, BITS_PER_BAND = 48, 18


def near_copies(
    photos: Sequence[LabelledPhoto],
) -> Iterator[tuple[LabelledPhoto, LabelledPhoto]]:
    """Each photo with every earlier one that looks the same.

    Only photos that agree on all the bits of some band are compared, so the work follows the number of photos.
    """
    with ThreadPoolExecutor(4) as pool:
        details = list(pool.map(_detail, photos))
    planes = np.random.default_rng(0).standard_normal(
        (BANDS * BITS_PER_BAND, (SIDE_PX - 1) ** 2), np.float32
    )
    seen: dict[int, list[tuple[int, Floats]]] = defaultdict(list)
    for index, detail in enumerate(details):
        if detail is None:
            continue
        bits = (planes @ detail > 0).reshape(BANDS, BITS_PER_BAND)
        bands = (
            bits @ (1 << np.arange(BITS_PER_BAND)) * BANDS + np.arange(BANDS)
        ).tolist()
        for earlier, other in sorted(
            dict(entry for band in bands for entry in seen[band]).items()
        ):
            if detail @ other >= MIN_CORRELATION:
                yield photos[index], photos[earlier]
        entry = index, detail
        for band in bands:
            seen[band].append(entry)


def _detail(photo: LabelledPhoto) -> Floats | None:
    """A unit vector, without the slopes of light that one rig's photos share. None if blank or unreadable."""
    if not photo.path.exists():
        return None
    try:
        pixels = Photo.open(photo.path).decode(Size(4 * SIDE_PX, 4 * SIDE_PX))
    except NotAssessed:
        return None
    grey = np.asarray(Image.fromarray(pixels).convert("F").reduce(4))
    detail = np.diff(np.diff(grey, axis=0), axis=1).ravel()
    return detail / np.linalg.norm(detail) if detail.std() > 0.5 else None
