"""This module defines what every parser returns, and parses the values they share."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from survey.geometry import Floats, Size
from survey.names import species_name, tidy
from survey_trainer.datasets.model import Circumstances

MAX_BOXES_PER_PHOTO = 20_000
MAX_LABEL_CHARACTERS = 200
MAX_MAGNITUDE = 1e9


@dataclass(slots=True)
class Annotation:
    """An annotation is what one label file says about one photo."""

    source: Path
    photo_names: list[str]
    """These are the names that the photo may have, with the likeliest first."""
    size: Size | None = None
    normalised: bool = False
    """This is true if the boxes are fractions of the photo's size, not pixels."""
    split_hint: str = ""
    """This text may name the photo's split, as `instances_train` does."""
    area_m2: float | None = None
    known: Circumstances = field(default_factory=Circumstances)
    boxes: list[tuple[float, ...]] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def add_box(self, name: str | None, coordinates: Sequence[Any]) -> None:
        """Add the bounding box of the points x, y, x, y, and so on.

        The points are two opposite corners in either order, or a polygon.
        """
        if name and len(name) > MAX_LABEL_CHARACTERS:
            raise ValueError(
                f"its label is over the limit of {MAX_LABEL_CHARACTERS} characters"
            )
        if not name or not species_name(name):
            raise ValueError("it has no label")
        if len(coordinates) < 4 or len(coordinates) % 2:
            raise ValueError(
                f"{len(coordinates)} coordinates make neither a box nor an outline"
            )
        values = [parse_number(value) for value in coordinates]
        xs = values[::2]
        ys = values[1::2]
        self.boxes.append((min(xs), min(ys), max(xs), max(ys)))
        self.names.append(name)

    def read_extra_fields(self, get_field: Callable[[str], Any]) -> None:
        """Read the area, day and habitat, which are our additions to VOC and COCO.

        COCO's own `date_captured` is ignored, because Roboflow fills it with the day
        of the export.
        """
        self.area_m2 = _parse_area(get_field("area_m2"))
        day = _parse_day(get_field("date_taken"))
        habitat = tidy(str(get_field("habitat") or "")[:MAX_LABEL_CHARACTERS])
        self.known = Circumstances(day, habitat or None)

    def box_array(self) -> Floats:
        """Return the boxes as an array of shape (n, 4)."""
        return np.array(self.boxes, np.float32).reshape(-1, 4)


def check_box_limit(name: str, box_count: int) -> None:
    """Raise ValueError if the file or photo called `name` has too many boxes."""
    if box_count > MAX_BOXES_PER_PHOTO:
        raise ValueError(
            f"{name} is over the limit of {MAX_BOXES_PER_PHOTO:,} boxes in a photo"
        )


def cxcywh_to_xyxy(x: float, y: float, width: float, height: float) -> list[float]:
    """Convert a box's centre and size to its left, top, right and bottom."""
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def parse_number(value: Any) -> float:
    """Parse a finite number of plausible size, with a decimal point or comma."""
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        number = math.nan
    if math.isnan(number) or abs(number) >= MAX_MAGNITUDE:
        raise ValueError(f"{value!r:.40} is not a usable number")
    return number


def parse_size(width: Any, height: Any) -> Size | None:
    """Parse a photo's stated size. Return None if it is missing, zero or unreadable."""
    try:
        size = Size(round(parse_number(width)), round(parse_number(height)))
    except ValueError:
        return None
    return size if min(size) > 0 else None


def _parse_area(value: Any) -> float | None:
    if value is None:
        return None
    area_m2 = parse_number(value)
    if area_m2 <= 0:
        raise ValueError(f"area_m2 is {value}, but must be above zero")
    return area_m2


def _parse_day(value: Any) -> date | None:
    text = str(value or "").strip()
    if not text:
        return None
    match = re.match(r"(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)(?!\d)", text)
    if match:
        with suppress(ValueError):
            return date(*map(int, match.groups()))
    raise ValueError(
        f"date_taken is {text!r:.40}; write year, month and day, as in 2026-06-01"
    )
