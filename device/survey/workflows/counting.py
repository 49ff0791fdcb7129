"""This module counts the flowers in photos, and logs nothing.

`survey count` and `survey.Model` both call it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from survey.counting.counter import View
from survey.counting.rescoring import Occasion
from survey.errors import NotAssessed
from survey.ground.footprint import Footprint
from survey.imaging.metadata import Metadata, read_metadata
from survey.imaging.photo import Photo
from survey.imaging.prefetch import prefetch
from survey.models.backends import LoadedModel
from survey.records.assessing import find_flowers
from survey.rig.footprints import footprint_of
from survey.rig.settings import RigSettings
from survey.workflows.results import CountedBy, Detection, PhotoResult


@dataclass(frozen=True, slots=True)
class DecodedPhoto:
    """A photo that is ready for the detector, or the reason why it cannot be."""

    footprint: Footprint
    view: View | NotAssessed


@dataclass(frozen=True, slots=True)
class PhotoCounter:
    """A model, together with what the user has said about the photos to count."""

    model: LoadedModel
    area_m2: float | None = None
    habitat: str | None = None
    settings: RigSettings = field(default_factory=RigSettings)
    """These give the quadrat or the camera's height, if no area is stated."""

    def count_files(self, paths: Iterable[Path]) -> Iterator[PhotoResult]:
        """Yield a result for each file, in order, while the next ones are decoded."""
        for path, decoded in prefetch(self._decode_file, paths):
            yield self._count(decoded, str(path), path)

    def count_photo(self, photo: Photo, metadata: Metadata, name: str) -> PhotoResult:
        """Count one photo that is already open."""
        return self._count(self._decode(photo, metadata), name, file=None)

    def _decode_file(self, path: Path) -> DecodedPhoto:
        try:
            photo = Photo.open(path)
            metadata = read_metadata(path)
        except NotAssessed as error:
            return DecodedPhoto(Footprint.stated(self.area_m2), error)
        return self._decode(photo, metadata)

    def _decode(self, photo: Photo, metadata: Metadata) -> DecodedPhoto:
        footprint = footprint_of(photo, metadata, None, self.settings, self.area_m2)
        occasion = Occasion(metadata.believable_day, self.habitat)
        try:
            view = self.model.counter.view(photo, footprint, occasion)
        except NotAssessed as error:
            return DecodedPhoto(footprint, error)
        return DecodedPhoto(footprint, view)

    def _count(
        self, decoded: DecodedPhoto, name: str, file: Path | None
    ) -> PhotoResult:
        found = find_flowers(self.model, decoded.view)
        # The back end is read now, because counting may have fallen back to the CPU.
        model_file = self.model.file
        counted_by = CountedBy(
            model_file.id, self.model.backend.name, model_file.card.notice
        )
        if isinstance(found, NotAssessed):
            return PhotoResult(
                name, decoded.footprint, counted_by, reason=str(found), file=file
            )
        return PhotoResult(
            source=name,
            footprint=decoded.footprint,
            counted_by=counted_by,
            detections=tuple(map(Detection.of, found.counted)),
            file=file,
            near_threshold=tuple(map(Detection.of, found.near_threshold)),
        )
