"""This module defines `survey.Result`, the flowers that were found in one photo."""

import io
from typing import TYPE_CHECKING, Any, Literal

from PIL import Image

from survey.api.table import Table
from survey.errors import NotAssessed
from survey.imaging.drawing import draw_flowers
from survey.imaging.photo import Photo
from survey.workflows.results import Detection, PhotoResult

if TYPE_CHECKING:
    import pandas

DETECTION_COLUMNS = ("photo", "species", "score", "left", "top", "right", "bottom")
NOTEBOOK_PX = 1400


class Result:
    """The flowers in one photo. A notebook shows it as the photo with its boxes.

    If the photo was not assessed, `reason` says why, and asking for its flowers
    raises `NotAssessed`. It can therefore never pass for a photo without flowers.

    Example::

        result = survey.Model.load().count("plot.jpg", area_m2=1)
        for species, fcus in result.counts.items():
            print(species, fcus / result.area_m2)
        result.draw().save("boxes.jpg")
    """

    def __init__(self, result: PhotoResult, photo: Photo | None = None) -> None:
        self._result = result
        self._photo = photo

    @property
    def photo(self) -> str:
        """The photo's path, or a placeholder such as `<array>`."""
        return self._result.source

    @property
    def status(self) -> Literal["counted", "not_assessed"]:
        """Whether the photo was counted. A counted photo may have no flowers."""
        return "not_assessed" if self.reason else "counted"

    @property
    def reason(self) -> str | None:
        """Why the photo was not assessed, or None if it was counted."""
        return self._result.reason

    @property
    def area_m2(self) -> float:
        """The ground that the counts apply to."""
        return self._result.footprint.area_m2

    @property
    def area_basis(self) -> str:
        """How the area is known. "nominal" means that 1 m² was assumed."""
        return self._result.footprint.basis

    @property
    def notice(self) -> str | None:
        """A warning, if the counts are the built-in finder's or a trial model's."""
        return self._result.notice

    @property
    def counts(self) -> dict[str, int]:
        """The floral count units (FCUs) of each species that was found, most first."""
        self._require_counted()
        return self._result.counts

    @property
    def detections(self) -> list[Detection]:
        """Each flower that was counted, with its `species`, `score` and `box`."""
        self._require_counted()
        return list(self._result.detections)

    @property
    def near_threshold(self) -> list[Detection]:
        """The boxes that just failed to count. Some of them are missed flowers."""
        self._require_counted()
        return list(self._result.near_threshold)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields that `survey count --json` prints for the photo."""
        return self._result.as_json()

    def to_pandas(self) -> "pandas.DataFrame":
        """Return a DataFrame with a row for each flower. pandas must be installed."""
        rows = []
        for flower in self.detections:
            values = (self.photo, flower.species, flower.score, *flower.box)
            rows.append(dict(zip(DETECTION_COLUMNS, values, strict=True)))
        return Table(rows, DETECTION_COLUMNS).to_pandas()

    def draw(self, longest_px: int = 3360) -> Image.Image:
        """Return the photo with its boxes, reduced to at most `longest_px` a side.

        The photo is read again for this, so its file must still be there.
        """
        detections = self.detections
        photo = self._photo
        if photo is None:
            assert self._result.file, "a counted photo is in memory or in a file"
            photo = Photo.open(self._result.file)
        return draw_flowers(photo, detections, longest_px, caption=self.notice or "")

    def _require_counted(self) -> None:
        if self.reason:
            raise NotAssessed(f"{self.photo}: {self.reason}")

    def _repr_jpeg_(self) -> bytes | None:
        """Show the photo with its boxes in a notebook."""
        if self.reason:
            return None
        file = io.BytesIO()
        self.draw(NOTEBOOK_PX).save(file, "JPEG", quality=88)
        return file.getvalue()

    def __repr__(self) -> str:
        if self.reason:
            return f"<Result {self.photo}: not assessed: {self.reason}>"
        area = f"{self.area_m2:.3g} m² ({self.area_basis})"
        return f"<Result {self.photo}: {len(self.detections)} FCUs on {area}>"
