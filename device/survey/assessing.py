"""Running a model on a photo or a logged frame, with the result in the records' terms."""

from dataclasses import dataclass
from pathlib import Path

from survey.counting.footprint import Footprint
from survey.counting.photo import Photo
from survey.errors import NotAssessed
from survey.models.backends import LoadedModel
from survey.records.current import FrameState
from survey.records.entries import Count
from survey.records.flowers import stored_form
from survey.records.folder import Survey

UNLOGGED = "0" * 64


@dataclass(frozen=True, slots=True)
class Assessor:
    model: LoadedModel

    def assess(self, source: Path, footprint: Footprint, frame_id: str = UNLOGGED) -> Count:
        card = self.model.file.card
        try:
            outcome = stored_form(self.model.counter.count(Photo.open(source), footprint), card.species)
        except NotAssessed as error:
            outcome = {"reason": str(error)}
        used = {"model_id": self.model.file.id, "backend": self.model.backend, "threshold": self.model.threshold}
        return Count.model_validate({"frame_id": frame_id, "trial_only": card.trial_only, **used, **outcome})

    def count_frame(self, survey: Survey, frame_id: str) -> FrameState:
        state = survey.existing(frame_id)
        survey.add(self.assess(survey.photo_of(state), state.footprint, frame_id))
        return survey.existing(frame_id)
