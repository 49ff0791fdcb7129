"""Running a model on a photo or a logged frame, with the result in the records' terms."""

from dataclasses import dataclass

from survey.counting.counter import View
from survey.counting.rescoring import Occasion
from survey.errors import NotAssessed
from survey.imaging.photo import Photo
from survey.models.backends import LoadedModel
from survey.records.current import FrameState
from survey.records.entries import Count
from survey.records.flowers import stored_form
from survey.records.folder import SurveyFolder

UNLOGGED = "0" * 64


@dataclass(frozen=True, slots=True)
class Assessor:
    model: LoadedModel

    def view_frame(self, survey: SurveyFolder, state: FrameState) -> View | NotAssessed:
        occasion = Occasion(state.believable_day, state.frame.habitat)
        try:
            return self.model.counter.view(
                Photo.open(survey.photo_of(state)), state.footprint, occasion
            )
        except NotAssessed as error:
            return error

    def assess(self, view: View | NotAssessed, frame_id: str = UNLOGGED) -> Count:
        card = self.model.file.card
        try:
            if isinstance(view, NotAssessed):
                raise view
            outcome = stored_form(self.model.counter.count(view), card.species)
        except NotAssessed as error:
            outcome = {"reason": str(error)}
        used = {
            "model_id": self.model.file.id,
            "backend": self.model.backend.name,
            "threshold": self.model.threshold,
        }
        return Count.model_validate(
            {"frame_id": frame_id, "trial_only": card.trial_only, **used, **outcome}
        )

    def count_frame(
        self,
        survey: SurveyFolder,
        frame_id: str,
        view: View | NotAssessed | None = None,
    ) -> FrameState:
        survey.add(
            self.assess(
                view or self.view_frame(survey, survey.existing(frame_id)), frame_id
            )
        )
        return survey.existing(frame_id)
