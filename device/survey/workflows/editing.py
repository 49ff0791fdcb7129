"""This module corrects many frames at once, as one edit that can be undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby

from survey.errors import SurveyError
from survey.records.corrections import Edit, live_corrections
from survey.records.current import FrameState
from survey.records.entries import UNASSIGNED
from survey.records.folder import SurveyFolder
from survey.records.plot_list import plot_named
from survey.records.queries import Scope, frame_starting, list_frames


@dataclass(frozen=True, slots=True)
class EditOutcome:
    """What an edit did."""

    batch: str
    """The id by which the edit can be undone."""
    corrections: int


class FrameEditor:
    """One edit by one author, to the frames that are named or else to a scope.

    A name is the start of a frame's id, or the word "last".
    """

    def __init__(
        self, survey: SurveyFolder, author: str, names: Sequence[str], scope: Scope
    ) -> None:
        if names:
            frame_ids = {frame_starting(survey, name) for name in names}
        else:
            frame_ids = {row["id"] for row in list_frames(survey, scope)}
        if not frame_ids:
            raise SurveyError("no frame matches")
        self._survey = survey
        self._frame_ids = sorted(frame_ids)
        self._were_named = bool(names)
        self._edit = Edit(survey, author)

    def move(self, site: str | None, plot: str) -> EditOutcome:
        """Move the frames to a plot. Without a `site`, each stays in its own."""

        def move_frame(state: FrameState) -> None:
            own_site = None if state.site == UNASSIGNED else state.site
            target = plot_named(self._survey, site or own_site, plot)
            self._edit.move(state, target.site, target.name)

        return self._apply(move_frame)

    def shift(self, by: timedelta) -> EditOutcome:
        """Add a duration to the frames' times."""
        return self._apply(lambda state: self._edit.retime(state, state.taken + by))

    def correct_clock(self, was: datetime, really: datetime) -> EditOutcome:
        """Correct the frames' times for a clock that said `was` at time `really`."""

        def retime_frame(state: FrameState) -> None:
            # The true date may have another UTC offset than the wrong one.
            local = state.taken.replace(tzinfo=None) + (really - was)
            self._edit.retime(state, local.astimezone())

        return self._apply(retime_frame)

    def void(self) -> EditOutcome:
        """Leave the frames out of all results."""
        return self._apply(lambda state: self._edit.rule(state, "voided"))

    def accept(self) -> EditOutcome:
        """Let the doubtful and repeated frames into the totals.

        Any other frame is passed over in a scope, and is an error if it was named.
        """

        def accept_frame(state: FrameState) -> None:
            if state.left_out in ("doubtful", "repeated"):
                self._edit.rule(state, "accepted")
            elif self._were_named:
                standing = state.left_out or "in the totals already"
                raise SurveyError(
                    f"frame {state.id[:12]} is {standing}; see `survey edit undo`"
                )

        return self._apply(accept_frame)

    def _apply(self, change: Callable[[FrameState], None]) -> EditOutcome:
        """Change every frame, or none if any change fails."""
        with self._survey.db.transaction():
            for frame_id in self._frame_ids:
                try:
                    change(self._survey.existing(frame_id))
                except OverflowError:
                    raise SurveyError(
                        f"that would put frame {frame_id[:12]} outside the calendar"
                    ) from None
        batch = self._edit.batch
        return EditOutcome(batch, len(live_corrections(self._survey, batch)))


def undo_edit(survey: SurveyFolder, author: str, batch: str | None) -> EditOutcome:
    """Take back the edit with this id, or else the last edit that is in force."""
    if not batch:
        corrections = live_corrections(survey)
        if not corrections:
            raise SurveyError(
                "there is no edit left to undo; `survey edit log` lists them"
            )
        batch = corrections[-1]["batch"]
    return EditOutcome(batch, Edit(survey, author).undo(batch))


def edit_records(survey: SurveyFolder) -> list[dict[str, object]]:
    """Return a row for each edit that is in force, oldest first."""
    records = []
    for batch, group in groupby(live_corrections(survey), lambda row: row["batch"]):
        corrections = list(group)
        first = corrections[0]
        records.append(
            {
                "edit": batch,
                "kind": first["kind"],
                "author": first["author"],
                "made": first["made"],
                "corrections": len(corrections),
            }
        )
    return records
