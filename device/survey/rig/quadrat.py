"""This module makes a rig's quadrat setting from corners that a user has marked."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from survey.errors import NotAssessed, SurveyError
from survey.imaging.photo import Photo


def quadrat_setting(
    path: Path, corners_px: Sequence[float], area_m2: float
) -> dict[str, Any]:
    """Return the value of the `quadrat` setting, for `change_settings`.

    `corners_px` holds x and y of four corners, in pixels of the upright photo.
    """
    try:
        photo = Photo.open(path)
    except NotAssessed as error:
        raise SurveyError(f"{path}: {error}") from error
    fractions = np.reshape(corners_px, (4, 2)) / photo.size
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise SurveyError(
            f"the corners must lie within {path}, "
            f"which is {photo.size.width}×{photo.size.height}"
        )
    return {
        "corners": photo.to_stored(fractions).round(5).tolist(),
        "area_m2": area_m2,
        "aspect": round(photo.stored_size.width / photo.stored_size.height, 4),
    }
