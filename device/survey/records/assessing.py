"""This module counts a logged frame, and adds the outcome to the journal."""

from dataclasses import dataclass

from survey.counting.counter import View
from survey.counting.rescoring import Occasion
from survey.errors import NotAssessed
from survey.imaging.photo import Photo
from survey.models.backends import LoadedModel
from survey.records.current import FrameState
from survey.records.entries import Count
from survey.records.flowers import Found, found_flowers, stored_form
from survey.records.folder import SurveyFolder


def find_flowers(model: LoadedModel, view: View | NotAssessed) -> Found | NotAssessed:
    """Return the flowers in a decoded photo, or the reason why it is not assessed."""
    if isinstance(view, NotAssessed):
        return view
    try:
        candidates = model.counter.candidates(view)
    except NotAssessed as error:
        return error
    return found_flowers(candidates, model.config)


@dataclass(frozen=True, slots=True)
class Attempt:
    """This is the outcome of one try at counting a frame."""

    state: FrameState
    """This is the frame as it stands afterwards."""
    fault: NotAssessed | None = None
    is_repeat: bool = False
    """An earlier try failed in the same way."""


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

    def count_frame(
        self,
        survey: SurveyFolder,
        frame_id: str,
        view: View | NotAssessed | None = None,
    ) -> Attempt:
        """Count a frame, and log the count or the reason why there is none.

        `view` is the result of `view_frame`, if the caller has prefetched it. A
        failure that is on record already is not logged again.
        """
        state = survey.existing(frame_id)
        if view is None:
            view = self.view_frame(survey, state)
        result = find_flowers(self.model, view)
        entry = self._entry(state, result)
        fault = result if isinstance(result, NotAssessed) else None
        if fault and any(row.entry == entry for row in state.rows(Count)):
            return Attempt(state, fault, is_repeat=True)
        survey.add(entry)
        return Attempt(survey.existing(frame_id), fault)

    def _entry(self, state: FrameState, result: Found | NotAssessed) -> Count:
        outcome: dict[str, object]
        if isinstance(result, NotAssessed):
            outcome = {"reason": str(result)}
        else:
            outcome = stored_form(result, self.model.config)
        return Count.model_validate(
            {
                "frame_id": state.id,
                "area_m2": state.frame.area_m2,
                "quadrat": state.frame.quadrat,
                **outcome,
                "backend": self.model.backend.name,
                "model_id": self.model.file.id,
                "trial_only": self.model.file.card.trial_only,
                "threshold": self.model.threshold,
            }
        )
