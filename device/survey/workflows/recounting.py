"""This module applies a model to a survey's stored photos, and tallies the changes.

A recount only adds a count to each frame. Earlier counts and people's corrections
stay in the journal, and `records/current.py` lays the corrections over the new
count.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from survey.counting.counter import View
from survey.errors import NotAssessed, PassingFault
from survey.imaging.prefetch import prefetch
from survey.models.backends import load_model
from survey.models.file import ModelFile
from survey.records.assessing import Assessor, Attempt
from survey.records.checking import photo_problem
from survey.records.current import FrameState, derive
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope
from survey.records.tallies import lacking_count


@dataclass(slots=True)
class RecountChanges:
    """What a recount did. The FCUs are of frames in the totals, after corrections."""

    model: str
    """The name of the model."""
    notice: str | None = None
    """A warning that goes with the counts of a trial model."""
    recounted: int = 0
    """The number of frames that the model looked at."""
    changed: int = 0
    """The number of frames whose counts differ from before."""
    before: Counter[str] = field(default_factory=Counter)
    """The FCUs per species before, in the frames that had a count already."""
    after: Counter[str] = field(default_factory=Counter)
    """The FCUs per species now, in those same frames."""
    first: Counter[str] = field(default_factory=Counter)
    """The FCUs per species in the frames that had no count."""
    not_assessed: dict[str, str] = field(default_factory=dict)
    """The reason for each frame that could not be counted, by frame id."""
    skipped: list[str] = field(default_factory=list)
    """The frames whose photo is missing or damaged. A later recount tries again."""

    def add(self, before: FrameState, attempt: Attempt) -> None:
        """Tally one frame. A fault of the photo's own is reported only once."""
        if attempt.is_repeat and not isinstance(attempt.fault, PassingFault):
            return
        self.recounted += 1
        after = attempt.state
        if attempt.fault:
            self.not_assessed[after.id] = str(attempt.fault)
            return
        if after.left_out:
            return
        if before.status != "counted":
            self.first.update(after.counts)
            return
        self.before.update(before.counts)
        self.after.update(after.counts)
        if before.counts != after.counts:
            self.changed += 1

    def records(self) -> list[dict[str, object]]:
        """Return a row for each species, with the largest change first."""
        names = self.before | self.after | self.first
        change = {name: self.after[name] - self.before[name] for name in names}
        return [
            {
                "species": name,
                "before": self.before[name],
                "after": self.after[name],
                "change": change[name],
                "first_counted": self.first[name],
            }
            for name in sorted(names, key=lambda name: (-abs(change[name]), name))
        ]


@dataclass(frozen=True, slots=True)
class Recount:
    """A recount whose model is installed, and whose frames are chosen."""

    survey: SurveyFolder
    assessor: Assessor
    frame_ids: list[str]
    """The frames that this model has not counted, and whose photo is here."""
    changes: RecountChanges
    """This is filled in as frames are counted, so it is right after an interruption."""

    @classmethod
    def prepare(
        cls, survey: SurveyFolder, scope: Scope, model: Path | None, backend: str
    ) -> "Recount":
        """Choose the frames, and install `model` or else use the survey's own."""
        file = ModelFile.load(model) if model else survey.model_file()
        changes = RecountChanges(file.card.name)
        changes.notice = file.card.notice
        frame_ids = []
        for frame_id, suffix in lacking_count(survey, scope, file.id):
            if survey.photo_path(frame_id, suffix).exists():
                frame_ids.append(frame_id)
            else:
                changes.skipped.append(frame_id)
        # Loading runs the self-test, which a model must pass before it is installed.
        assessor = Assessor(load_model(file, backend))
        survey.install_model(file)
        return cls(survey, assessor, frame_ids, changes)

    def run(self, frame_ids: Iterable[str]) -> None:
        """Count the frames. Pass `self.frame_ids`, or a progress bar over them."""
        states = map(self.survey.existing, frame_ids)
        for state, view in prefetch(self._view_if_intact, states):
            if view is None:
                self.changes.skipped.append(state.id)
                continue
            attempt = self.assessor.count_frame(self.survey, state.id, view)
            self.changes.add(_as_last_shown(state), attempt)

    def _view_if_intact(self, state: FrameState) -> View | NotAssessed | None:
        if photo_problem(self.survey.photo_of(state)):
            return None
        return self.assessor.view_frame(self.survey, state)


def _as_last_shown(state: FrameState) -> FrameState:
    """Return a frame with the count that the user saw last.

    Installing a real model hides a trial model's counts, but those are what the user
    compares the new counts with.
    """
    if state.count:
        return state
    return derive(state.history, None) or state
