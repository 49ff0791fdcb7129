"""This module counts a logged frame, and adds the outcome to the journal."""

from dataclasses import dataclass

from survey.counting.counter import View
from survey.counting.rescoring import Occasion
from survey.errors import NotAssessed
from survey.imaging.photo import Photo
from survey.models.backends import LoadedModel
from survey.records.current import FrameState
from survey.records.entries import Count
from survey.records.flowers import found_flowers, stored_form
from survey.records.folder import SurveyFolder


@dataclass(frozen=True, slots=True)
class Assessor:
    """A loaded model that is applied to a survey's frames."""

    model: LoadedModel

    def view_frame(self, survey: SurveyFolder, state: FrameState) -> View | NotAssessed:
        """Decode a frame's photo for counting, or return the reason why that fails.

        This does not use the detector, so any thread may call it.
        """
        occasion = Occasion(state.believable_day, state.frame.habitat)
        try:
            photo = Photo.open(survey.photo_of(state))
            return self.model.counter.view(photo, state.footprint, occasion)
        except NotAssessed as error:
            return error

    def assess(self, view: View | NotAssessed, frame_id: str) -> Count:
        """Return the journal entry with the frame's detections, or with a reason."""
        return Count.model_validate(
            {
                "frame_id": frame_id,
                **self._outcome(view),
                # The back end is read last, because counting may fall back to the CPU.
                "backend": self.model.backend.name,
                "model_id": self.model.file.id,
                "trial_only": self.model.file.card.trial_only,
                "threshold": self.model.threshold,
            }
        )

    def count_frame(
        self,
        survey: SurveyFolder,
        frame_id: str,
        view: View | NotAssessed | None = None,
    ) -> FrameState:
        """Count a frame, log the count, and return the frame as it now stands.

        `view` is the result of `view_frame`, if the caller has prefetched it.
        """
        if view is None:
            view = self.view_frame(survey, survey.existing(frame_id))
        survey.add(self.assess(view, frame_id))
        return survey.existing(frame_id)

    def _outcome(self, view: View | NotAssessed) -> dict[str, object]:
        if isinstance(view, NotAssessed):
            return {"reason": str(view)}
        try:
            candidates = self.model.counter.candidates(view)
        except NotAssessed as error:
            return {"reason": str(error)}
        config = self.model.config
        return stored_form(found_flowers(candidates, config), config)
