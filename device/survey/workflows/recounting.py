"""Applying a model to the stored photos, and what that changed."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from survey.counting.counter import View
from survey.errors import NotAssessed
from survey.imaging.prefetch import prefetch
from survey.records.assessing import Assessor
from survey.records.checking import photo_problem
from survey.records.current import FrameState, derive
from survey.records.entries import Count
from survey.records.folder import SurveyFolder


@dataclass(slots=True)
class RecountChanges:
    before: Counter[str] = field(default_factory=Counter)
    after: Counter[str] = field(default_factory=Counter)
    """Both over the frames in the totals that have a count before and after, with corrections applied."""
    first: Counter[str] = field(default_factory=Counter)
    """In the frames that had no count."""
    recounted: int = 0
    changed: int = 0
    not_assessed: dict[str, str] = field(default_factory=dict)
    """The reason, by frame."""
    skipped: list[str] = field(default_factory=list)
    """Frames whose photo is not here or is damaged. They are tried again once it is whole."""

    def add(self, before: FrameState, after: FrameState) -> None:
        self.recounted += 1
        if reason := after.rows(Count)[-1].entry.reason:
            self.not_assessed[after.id] = reason
        elif not after.left_out and before.status == "counted":
            self.before.update(before.counts)
            self.after.update(after.counts)
            self.changed += before.counts != after.counts
        elif not after.left_out:
            self.first.update(after.counts)

    def records(self) -> list[dict[str, object]]:
        """Per species, the largest change first."""
        names = sorted(
            self.before | self.after | self.first,
            key=lambda name: (-abs(self.after[name] - self.before[name]), name),
        )
        return [
            {
                "species": name,
                "before": self.before[name],
                "after": self.after[name],
                "change": self.after[name] - self.before[name],
                "first_counted": self.first[name],
            }
            for name in names
        ]


def recount_frames(
    survey: SurveyFolder,
    assessor: Assessor,
    frame_ids: Iterable[str],
    changes: RecountChanges,
) -> None:
    def prepare(state: FrameState) -> View | NotAssessed | None:
        return (
            None
            if photo_problem(survey.photo_of(state))
            else assessor.view_frame(survey, state)
        )

    for state, view in prefetch(prepare, map(survey.existing, frame_ids)):
        if view:
            changes.add(
                _as_last_shown(state), assessor.count_frame(survey, state.id, view)
            )
        else:
            changes.skipped.append(state.id)


def _as_last_shown(state: FrameState) -> FrameState:
    """Installing a real model hides the starter's counts, but they are what the user compares with."""
    return state if state.count else derive(state.history, None) or state
