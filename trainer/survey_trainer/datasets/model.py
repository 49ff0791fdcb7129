"""This module defines a dataset as it is once read, whatever its format was."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from survey.errors import NotAssessed, SurveyError
from survey.geometry import Floats, Ints, Pixels, Rect, Size
from survey.ground.footprint import Footprint
from survey.imaging.photo import PAD_RGB, Photo

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = ("train", "valid", "test")

RUN_ID_NAME = "run.id"
"""A file of this name marks a training run's folder."""
VALIDATION_NAME = "valid.json"
"""This COCO file beside a checkpoint gives the parity gate its validation photos."""

MISSING_PHOTO = "photo missing"
"""This is the kind of finding for labels whose photo was not found."""
UNKNOWN_SIZE = Size(1, 1)
"""A missing photo has this size if its labels state none, as YOLO's never do."""

MAX_PROBLEMS_SHOWN = 1000


class Circumstances(NamedTuple):
    """These are a photo's day, habitat and site, where records or labels state them.

    `circumstances.py` falls back on the photo's name and EXIF.
    """

    day: date | None = None
    habitat: str | None = None
    site: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class LabelledPhoto:
    """A labelled photo has a box and a species name for every flower in it.

    A tile is a labelled photo with a `region`, and has only that region's flowers.
    Boxes have shape (n, 4), and are always in pixels of the whole upright photo.
    """

    path: Path
    size: Size
    boxes: Floats
    names: tuple[str, ...]
    split: Split | None = None
    footprint: Footprint = field(default_factory=Footprint)
    region: Rect | None = None
    known: Circumstances = field(default_factory=Circumstances)

    def decode(self, size: Size | None = None) -> Pixels:
        """Return the pixels of the whole upright photo, resized to `size` if given.

        The ground outside a quadrat is blanked, because its flowers have no boxes.
        """
        try:
            pixels = Photo.open(self.path).decode(size)
        except NotAssessed as error:
            raise SurveyError(f"{self.path}: {error}") from error
        if not self.footprint.corners:
            return pixels

        size = Size.of(pixels)
        mask = Image.new("1", size)
        draw = ImageDraw.Draw(mask)
        corners_px = np.array(self.footprint.corners) * size
        draw.polygon(corners_px.ravel().tolist(), fill=1)
        # A flower on the quadrat's edge is kept whole.
        for box in self.boxes / self.size.xyxy * size.xyxy:
            draw.rectangle(box.tolist(), fill=1)
        is_kept = np.asarray(mask)[..., None]
        return np.where(is_kept, pixels, np.array(PAD_RGB, np.uint8))

    @property
    def rect(self) -> Rect:
        """This is the labelled part: a tile's region, or else the whole photo."""
        return self.region or Rect(0, 0, *self.size)

    def labels(self, species: Sequence[str]) -> Ints:
        """Return the index in `species` of each box's name."""
        return np.array([species.index(name) for name in self.names], np.int64)

    @property
    def pixels_per_m2(self) -> float:
        return self.footprint.pixels_per_m2(self.size)

    def working_pixels(self, pixels_per_m2: float) -> float:
        """Return the number of pixels in `rect` once reduced to that resolution."""
        return self.rect.size.pixels * min(1, pixels_per_m2 / self.pixels_per_m2)

    def identity(self) -> str:
        """Return the fingerprint, followed for a tile by its top left corner."""
        if self.region is None:
            return self.fingerprint()
        return f"{self.fingerprint()}@{self.region.left},{self.region.top}"

    def fingerprint(self) -> str:
        """Return a hash of the file's start and middle, or the name of a missing file.

        That tells photos apart by their content, without reading them whole.
        """
        if not self.path.exists():
            return self.path.stem
        with self.path.open("rb") as file:
            start = file.read(64 * 1024)
            file.seek(self.path.stat().st_size // 2)
            middle = file.read(4 * 1024)
        return hashlib.sha256(start + middle).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Finding:
    """A finding is something about one file that a person should look at."""

    kind: str
    path: Path
    detail: str
    box: tuple[float, ...] | None = None


@dataclass(frozen=True, slots=True)
class Dataset:
    """A dataset holds the photos that were read, and what was mended or left out."""

    photos: list[LabelledPhoto]
    findings: list[Finding]


class BadLabels(SurveyError):
    """This error lists all of a dataset's problems, so that one round mends them."""

    def __init__(self, problems: Sequence[str]) -> None:
        lines = [f"{len(problems)} problem(s) in the labelled photos:"]
        lines += problems[:MAX_PROBLEMS_SHOWN]
        if len(problems) > MAX_PROBLEMS_SHOWN:
            lines.append(f"and {len(problems) - MAX_PROBLEMS_SHOWN} more")
        super().__init__("\n".join(lines))


def boxes_per_species(photos: Iterable[LabelledPhoto]) -> Counter[str]:
    return Counter(name for photo in photos for name in photo.names)


def in_split(photos: Iterable[LabelledPhoto], split: Split) -> list[LabelledPhoto]:
    return [photo for photo in photos if photo.split == split]


def thinned(
    photos: Sequence[LabelledPhoto], pixels_per_m2: float, megapixels: float
) -> list[LabelledPhoto]:
    """Take every nth photo, to get about that many megapixels at that resolution."""
    total_pixels = sum(photo.working_pixels(pixels_per_m2) for photo in photos)
    step = max(1, round(total_pixels / (megapixels * 1e6)))
    return list(photos[::step])
