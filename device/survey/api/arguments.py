"""These functions check the arguments of the Python API, as click does for commands."""

import errno
import math
import os
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path

import numpy as np

from survey.imaging.photo import photos_in
from survey.models.backends import BACKENDS
from survey.records.queries import Scope

PathLike = str | os.PathLike[str]
Day = date | str
"""A day is a `date`, or text in the form YYYY-MM-DD."""

SMALLEST_AREA_M2 = 1e-4
LARGEST_AREA_M2 = 1e6


def existing_path(path: PathLike) -> Path:
    """Return a path with `~` expanded, or raise `FileNotFoundError`."""
    expanded = Path(path).expanduser()
    # Path("") is the current folder, which an empty name is never meant to be.
    if path == "" or not expanded.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    return expanded


def photo_files(photos: PathLike | Iterable[PathLike]) -> list[Path]:
    """Return the files that are named, and the photos under the folders that are."""
    if isinstance(photos, str | os.PathLike):
        photos = [photos]
    return photos_in([existing_path(path) for path in photos])


def checked_area(area_m2: float | None) -> float | None:
    if area_m2 is None:
        return None
    # NaN fails this comparison too.
    if not SMALLEST_AREA_M2 <= area_m2 <= LARGEST_AREA_M2:
        raise ValueError(
            f"area_m2 is {area_m2}; give the square metres that the photo covers, "
            f"from {SMALLEST_AREA_M2} to {LARGEST_AREA_M2:,.0f}, or None"
        )
    return float(area_m2)


def checked_threshold(threshold: float | None) -> float | None:
    if threshold is None:
        return None
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold is {threshold}; give a score from 0 to 1, or None")
    return float(threshold)


def checked_backend(backend: str) -> str:
    if backend != "auto" and backend not in BACKENDS:
        raise ValueError(
            f"backend is {backend!r}; choose from auto, {', '.join(BACKENDS)}"
        )
    return backend


def checked_text(argument: str, text: str) -> str:
    """Refuse what cannot be stored as text, before anything is written."""
    if not isinstance(text, str):
        raise TypeError(f"{argument} is {text!r}; give text")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(
            f"{argument} is {text!r}, which is not valid UTF-8; "
            "decode it with the encoding that it was written in"
        ) from None
    return text


def place_name(argument: str, name: str | float | None) -> str | None:
    """Return the name of a site or plot as text, because plots are often numbered."""
    if name is None:
        return None
    # pandas turns a column of numbers into floats if one of its cells is empty.
    if isinstance(name, float | np.floating):
        if math.isnan(name):
            raise ValueError(f"{argument} is NaN; give its name, or None")
        if float(name).is_integer():
            return str(int(name))
    return checked_text(argument, str(name))


def scope_of(
    site: str | None, plot: str | int | None, since: Day | None, until: Day | None
) -> Scope:
    """Return the scope that the filters of a `Survey` method describe."""
    first_day = _as_date(since)
    last_day = _as_date(until)
    if first_day and last_day and first_day > last_day:
        raise ValueError(f"since ({first_day}) is after until ({last_day})")
    return Scope(
        place_name("site", site), place_name("plot", plot), first_day, last_day
    )


def _as_date(day: Day | None) -> date | None:
    if isinstance(day, str):
        return date.fromisoformat(day)
    if isinstance(day, datetime):
        return day.date()
    if day is not None and not isinstance(day, date):
        raise TypeError(f"the day is {day!r}; give a date, or text as in '2026-06-01'")
    return day
