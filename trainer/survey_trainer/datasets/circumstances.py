"""When and in which habitat a photo was taken, from wherever a dataset shows it."""

import re
from datetime import date

from survey.imaging.metadata import read_metadata
from survey.names import tidy
from survey_trainer.datasets.model import LabelledPhoto


def day_of(photo: LabelledPhoto) -> date | None:
    """From its records or labels, or a date in the file's name, as in EWD, or else from EXIF."""
    day = photo.known.day or _day_in(photo.path.name)
    if day or not photo.path.exists():
        return day
    return read_metadata(photo.path).believable_day


def habitat_of(photo: LabelledPhoto) -> str | None:
    """From its records or labels, or a name in EWD's form, `YYYYMMDDhhmmss-Habitat`."""
    match = re.match(r"\d{14}-([^\W\d_]+)", tidy(photo.path.name))
    return photo.known.habitat or (match[1].capitalize() if match else None)


def _day_in(text: str) -> date | None:
    match = re.search(r"(?<!\d)(20\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)", text)
    try:
        return date(*map(int, match.groups())) if match else None
    except ValueError:
        return None
