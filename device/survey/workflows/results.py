"""These are the results of counting a photo, in the form that users see."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from survey.ground.footprint import Footprint
from survey.models.card import TRIAL_NOTICE


@dataclass(frozen=True, slots=True)
class Detection:
    """One flower in a photo."""

    species: str
    score: float
    """The model's confidence, from 0 to 1. It is 1 if a person named the flower."""
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in pixels of the upright, full-size photo."""


@dataclass(frozen=True, slots=True)
class CountedBy:
    """The model that looked at a photo, and the back end that ran it."""

    model_id: str
    backend: str
    trial_only: bool


@dataclass(frozen=True, slots=True)
class PhotoResult:
    """The flowers in one photo, or the reason why it was not assessed."""

    source: str
    """The photo's name, as the user or the camera gave it."""
    footprint: Footprint
    counted_by: CountedBy | None = None
    detections: tuple[Detection, ...] = ()
    reason: str | None = None
    """Why the photo was not assessed. This is None if it was counted."""
    file: Path | None = None
    """Where the photo can be read again, to draw on it."""

    @property
    def counts(self) -> dict[str, int]:
        """The FCUs of each species that was found, most first."""
        species = Counter(detection.species for detection in self.detections)
        return dict(species.most_common())

    @property
    def notice(self) -> str | None:
        """A warning that goes with the counts of a trial model."""
        if self.counted_by and self.counted_by.trial_only:
            return TRIAL_NOTICE
        return None

    def as_json(self) -> dict[str, Any]:
        """Return the fields that `--json` prints. `docs/counting.md` lists them."""
        fields: dict[str, Any] = {
            "photo": self.source,
            "status": "not_assessed" if self.reason else "counted",
            "area_m2": self.footprint.area_m2,
            "area_basis": self.footprint.basis,
        }
        if self.reason:
            fields["reason"] = self.reason
        else:
            fields["counts"] = self.counts
            fields["detections"] = [
                {"species": found.species, "score": found.score, "box": found.box}
                for found in self.detections
            ]
        if self.counted_by:
            fields["model"] = self.counted_by.model_id
            fields["backend"] = self.counted_by.backend
        if self.notice:
            fields["notice"] = self.notice
        return fields
