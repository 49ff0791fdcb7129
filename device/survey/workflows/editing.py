"""This module corrects many frames at once, as one edit that can be undone."""

import getpass
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from survey.errors import SurveyError
from survey.records.corrections import Edit, LiveCorrection, live_corrections
from survey.records.current import FrameState
from survey.records.entries import UNASSIGNED, Ruling
from survey.records.folder import SurveyFolder
from survey.records.plot_list import plot_named
from survey.records.queries import Scope, frame_starting, list_frames
from survey.records.wording import what_it_did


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


def undo_edit(
    survey: SurveyFolder, author: str | None, batch: str | None
) -> EditOutcome:
    """Take back the edit with this id, or else the author's last one in this copy.

    Without an `author`, that is the user, or the rig that the user is working at.
    """
    batch = batch or _own_last_edit(survey, author)
    return EditOutcome(batch, Edit(survey, author or getpass.getuser()).undo(batch))


def _own_last_edit(survey: SurveyFolder, author: str | None) -> str:
    name = author or getpass.getuser()
    for row in reversed(live_corrections(survey)):
        if not row.made_here:
            continue
        if row.author == name or (not author and _made_at_the_rig(survey, row)):
            return row.batch
    raise SurveyError(
        f"there is no edit left to undo that {name} made in {survey.folder}; "
        "name an edit that `survey edit log` lists, or its author with --by"
    )


def _made_at_the_rig(survey: SurveyFolder, row: LiveCorrection) -> bool:
    """Tell whether a correction is a retake or an acceptance during capture."""
    entry = row.entry
    if not isinstance(entry, Ruling) or entry.ruling == "voided":
        return False
    state = survey.frame(entry.replaced_by or entry.frame_id)
    return bool(state and entry.author == (state.frame.observer or state.frame.device))


def edit_records(survey: SurveyFolder) -> list[dict[str, Any]]:
    """Return a row for each edit that is in force, oldest first."""
    edits: dict[str, list[LiveCorrection]] = {}
    for row in live_corrections(survey):
        edits.setdefault(row.batch, []).append(row)
    return [
        {
            "edit": batch,
            "kind": corrections[0].kind,
            "author": corrections[0].author,
            "made": corrections[0].made,
            "corrections": len(corrections),
            "changes": [
                {"frame_id": row.frame_id, "change": what_it_did(row.entry)}
                for row in corrections
            ],
        }
        for batch, corrections in edits.items()
    ]
