"""This module finds on which day and in which habitat a photo was taken."""

import re
from datetime import date

from survey.imaging.metadata import read_metadata
from survey.names import tidy
from survey_trainer.datasets.model import LabelledPhoto

_DATE_IN_NAME = re.compile(r"(?<!\d)(20\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)")
# The Eindhoven Wildflower Dataset (EWD) names its photos `YYYYMMDDhhmmss-Habitat`.
_EWD_NAME = re.compile(r"\d{14}-([^\W\d_]+)")


def day_of(photo: LabelledPhoto) -> date | None:
    """Return the day from a photo's records or labels, its file name, or its EXIF."""
    day = photo.known.day or _day_in_name(photo.path.name)
    if day or not photo.path.exists():
        return day
    return read_metadata(photo.path).believable_day


def habitat_of(photo: LabelledPhoto) -> str | None:
    """Return the habitat from a photo's records or labels, or a name in EWD's form."""
    if photo.known.habitat:
        return photo.known.habitat
    match = _EWD_NAME.match(tidy(photo.path.name))
    return match[1].capitalize() if match else None


def _day_in_name(name: str) -> date | None:
    match = _DATE_IN_NAME.search(name)
    if match is None:
        return None
    try:
        return date(*map(int, match.groups()))
    except ValueError:
        return None
