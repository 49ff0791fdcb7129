"""A dataset once it has been read."""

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
"""Marks a training run's folder."""
VALIDATION_NAME = "valid.json"
"""Beside the checkpoint: its validation photos in COCO form, which the parity gate uses."""


class Circumstances(NamedTuple):
    """What a survey's records know of a photo, and other datasets show only in its name or folder."""

    day: date | None = None
    habitat: str | None = None
    site: str | None = None


@dataclass(frozen=True, slots=True, eq=False)
class LabelledPhoto:
    """Every FCU in a photo, or in one `region` of it. Boxes are in pixels of the whole upright photo."""

    path: Path
    size: Size
    boxes: Floats
    names: tuple[str, ...]
    split: Split | None = None
    footprint: Footprint = field(default_factory=Footprint)
    region: Rect | None = None
    known: Circumstances = field(default_factory=Circumstances)

    def decode(self, size: Size | None = None) -> Pixels:
        """With the ground outside a quadrat blanked, because the flowers there have no boxes."""
        try:
            pixels = Photo.open(self.path).decode(size)
        except NotAssessed as error:
            raise SurveyError(f"{self.path}: {error}") from error
        if not self.footprint.corners:
            return pixels
        size = Size.of(pixels)
        draw = ImageDraw.Draw(shown := Image.new("1", size))
        draw.polygon((np.array(self.footprint.corners) * size).ravel().tolist(), fill=1)
        for box in self.boxes / self.size.xyxy * size.xyxy:
            draw.rectangle(box.tolist(), fill=1)
        return np.where(
            np.asarray(shown)[..., None], pixels, np.array(PAD_RGB, np.uint8)
        )

    @property
    def rect(self) -> Rect:
        return self.region or Rect(0, 0, *self.size)

    def labels(self, species: Sequence[str]) -> Ints:
        return np.array([species.index(name) for name in self.names], np.int64)

    @property
    def pixels_per_m2(self) -> float:
        return self.footprint.pixels_per_m2(self.size)

    def working_pixels(self, pixels_per_m2: float) -> float:
        return self.rect.size.pixels * min(1, pixels_per_m2 / self.pixels_per_m2)

    def identity(self) -> str:
        """The fingerprint, and for a tile also its corner."""
        return self.fingerprint() + (
            f"@{self.region.left},{self.region.top}" if self.region else ""
        )

    def fingerprint(self) -> str:
        """Tells files apart by content without reading them whole."""
        if not self.path.exists():
            return self.path.stem
        with self.path.open("rb") as file:
            head = file.read(1 << 16)
            file.seek(self.path.stat().st_size // 2)
            return hashlib.sha256(head + file.read(1 << 12)).hexdigest()[:12]


@dataclass(frozen=True, slots=True)
class Finding:
    """Something about one file that a person should look at."""

    kind: str
    path: Path
    detail: str
    box: tuple[float, ...] | None = None


@dataclass(frozen=True, slots=True)
class Dataset:
    photos: list[LabelledPhoto]
    findings: list[Finding]
    """What the reader mended or left out."""


class BadLabels(SurveyError):
    """Every problem in a dataset at once, so that one round of mending is enough."""

    def __init__(self, problems: Sequence[str]) -> None:
        more = [f"and {len(problems) - 1000} more"] * (len(problems) > 1000)
        super().__init__(
            "\n".join(
                [
                    f"{len(problems)} problem(s) in the labelled photos:",
                    *problems[:1000],
                    *more,
                ]
            )
        )


def boxes_per_species(photos: Iterable[LabelledPhoto]) -> Counter[str]:
    return Counter(name for photo in photos for name in photo.names)


def in_split(photos: Iterable[LabelledPhoto], split: Split) -> list[LabelledPhoto]:
    return [photo for photo in photos if photo.split == split]


def thinned(
    photos: Sequence[LabelledPhoto], pixels_per_m2: float, megapixels: float
) -> list[LabelledPhoto]:
    """An even sample of about that many megapixels at the working resolution."""
    total = sum(photo.working_pixels(pixels_per_m2) for photo in photos)
    return list(photos[:: max(1, round(total / (megapixels * 1e6)))])
