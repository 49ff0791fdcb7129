"""These are the results of counting a photo, in the form that users see."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from survey.ground.footprint import Footprint
from survey.records.flowers import Flower


@dataclass(frozen=True, slots=True)
class Detection:
    """One flower in a photo."""

    species: str
    """Its name, which is "unknown flower" if the model is not sure of one."""
    score: float
    """How likely it is to be a flower, from 0 to 1. It is 1 if a person checked it."""
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in pixels of the upright, full-size photo."""
    species_scores: dict[str, float] = field(default_factory=dict, hash=False)
    """The likeliest species, each with its chance given that this is a flower."""

    @classmethod
    def of(cls, flower: Flower) -> "Detection":
        return cls(flower.species, flower.score, flower.box, flower.species_scores)

    def as_json(self) -> dict[str, Any]:
        fields = {"species": self.species, "score": self.score, "box": self.box}
        if self.species_scores:
            return fields | {"species_scores": self.species_scores}
        return fields


@dataclass(frozen=True, slots=True)
class CountedBy:
    """The model that looked at a photo, and the back end that ran it."""

    model_id: str
    backend: str
    notice: str | None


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
    near_threshold: tuple[Detection, ...] = ()
    """The boxes that just failed to count."""

    @property
    def counts(self) -> dict[str, int]:
        """The FCUs of each species that was found, most first."""
        species = Counter(detection.species for detection in self.detections)
        return dict(species.most_common())

    @property
    def notice(self) -> str | None:
        """A warning that goes with the counts of a trial model."""
        return self.counted_by.notice if self.counted_by else None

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
            fields["detections"] = [found.as_json() for found in self.detections]
        if self.counted_by:
            fields["model"] = self.counted_by.model_id
            fields["backend"] = self.counted_by.backend
        if self.notice:
            fields["notice"] = self.notice
        return fields
