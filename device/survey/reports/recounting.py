"""Applying a model to the stored photos, and what that changed."""

from collections import Counter
from dataclasses import dataclass, field

from survey.assessing import Assessor
from survey.records.checking import photo_problem
from survey.records.current import FrameState, derive
from survey.records.entries import Count
from survey.records.folder import Survey


@dataclass(slots=True)
class Changes:
    before: Counter[str] = field(default_factory=Counter)
    after: Counter[str] = field(default_factory=Counter)
    """Both over the frames in the totals that have a count before and after, with corrections applied."""
    first: Counter[str] = field(default_factory=Counter)
    """In the frames that had no count."""
    recounted: int = 0
    changed: int = 0
    not_assessed: dict[str, str] = field(default_factory=dict)
    """The reason, by frame."""

    def records(self) -> list[dict[str, object]]:
        """Per species, the largest change first."""
        names = sorted(
            self.before | self.after | self.first, key=lambda name: (-abs(self.after[name] - self.before[name]), name)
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


def recount_frame(survey: Survey, assessor: Assessor, frame_id: str, changes: Changes) -> bool:
    """False if the photo is not here or is damaged: it is tried again once it is whole."""
    state = survey.existing(frame_id)
    if photo_problem(survey.photo_of(state)):
        return False
    before, after = _as_last_shown(state), assessor.count_frame(survey, frame_id)
    changes.recounted += 1
    if reason := after.rows(Count)[-1].entry.reason:
        changes.not_assessed[frame_id] = reason
    elif not after.left_out and before.status == "counted":
        changes.before.update(before.counts)
        changes.after.update(after.counts)
        changes.changed += before.counts != after.counts
    elif not after.left_out:
        changes.first.update(after.counts)
    return True


def _as_last_shown(state: FrameState) -> FrameState:
    """Installing a real model hides the starter's counts, but they are what the user compares with."""
    return state if state.count else derive(state.history, None) or state
