"""This module writes people's corrections to the journal.

A correction is a new row that names the row it supersedes, and changes no other. It
takes effect when `current.py` replays the frame's rows.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, cast

from survey.errors import SurveyError
from survey.records.current import FrameState
from survey.records.database import placeholders
from survey.records.entries import (
    CORRECTIONS,
    KINDS,
    Box,
    Correction,
    Entry,
    FlowerFix,
    Frame,
    KeepLogging,
    Move,
    Retime,
    Review,
    Ruling,
    Stamp,
    Undo,
)
from survey.records.folder import SurveyFolder


@dataclass(frozen=True, slots=True)
class Edit:
    """An edit is one action by one person. Its corrections are undone together."""

    survey: SurveyFolder
    author: str
    batch: str = field(default_factory=lambda: secrets.token_hex(6))

    def move(self, state: FrameState, site: str, plot: str) -> None:
        """Assign a frame to another plot, which is created if it is new."""
        move = Move(site=site, plot=plot, **self._superseding_last(state, Move))
        self._add(*self.survey.new_places(site, plot), move)

    def retime(self, state: FrameState, taken: datetime) -> None:
        """Correct the time at which a frame was taken."""
        self._add(Retime(taken=taken, **self._superseding_last(state, Retime)))

    def rule(
        self,
        state: FrameState,
        ruling: Literal["accepted", "voided", "retaken"],
        by: str | None = None,
    ) -> None:
        """Let a frame into the totals, or leave it out. `by` is the id of a retake."""
        fields = self._superseding_last(state, Ruling)
        self._add(Ruling(ruling=ruling, replaced_by=by, **fields))

    def keep_logging(self, state: FrameState, kept: Stamp) -> None:
        """Choose which of the rows that logged a frame's photo holds."""
        rejected = tuple(row.stamp for row in state.loggings if row.stamp != kept)
        fields = self._superseding_last(state, KeepLogging)
        self._add(KeepLogging(kept=kept, rejected=rejected, **fields))

    def fix_flower(
        self, state: FrameState, flower_id: str | None, box: Box, species: str | None
    ) -> None:
        """Give the flower that has this id a new box and species.

        With no id, add a missed flower. With no `species`, delete the flower.
        """
        tracks = {track.ids[0]: track for track in state.tracks}
        flowers = {flower.id: flower for flower in state.flowers}
        if flower_id is not None and flower_id not in tracks.keys() | flowers.keys():
            raise SurveyError(f"frame {state.id[:12]} has no flower {flower_id}")
        track = tracks.get(flower_id or "")
        flower = flowers.get(flower_id or "")
        earlier = track.fixes if track else []
        supersedes = earlier[-1].stamp if earlier else state.base
        fix = FlowerFix(
            flower_id=flower_id or secrets.token_hex(8),
            made_on=state.base,
            aliases=tuple(track.ids[1:]) if track and earlier else (),
            origin=flower.box if flower else box,
            box=box,
            species=species,
            added_to=None if flower_id else state.base,
            **self._common_fields(state, supersedes),
        )
        self._add(fix)

    def review(self, state: FrameState) -> None:
        """Confirm that the frame's present flowers are right and complete."""
        flowers = state.flowers
        review = Review(
            flowers=tuple((each.box, each.species, each.added) for each in flowers),
            flower_ids=tuple(flower.id for flower in flowers),
            model_id=state.model_id,
            **self._common_fields(state, state.base),
        )
        self._add(review)

    def undo(self, batch: str) -> int:
        """Cancel the corrections of an earlier edit, and return how many there were."""
        rows = live_corrections(self.survey, batch)
        if not rows:
            raise SurveyError(
                f"there is no edit {batch} to undo; `survey edit log` lists them"
            )
        self._add(*(self._undo_of(row.frame_id, row.stamp) for row in rows))
        return len(rows)

    def cancel(self, state: FrameState, stamps: Iterable[Stamp]) -> None:
        """Cancel single corrections of a frame, and leave the rest of their edits."""
        self._add(*(self._undo_of(state.id, stamp) for stamp in stamps))

    def _undo_of(self, frame_id: str, stamp: Stamp) -> Undo:
        # An undo disagrees with nothing, so what it had seen does not matter.
        return Undo(frame_id=frame_id, supersedes=stamp, follows=(), **self._signed())

    def _add(self, *entries: Entry) -> None:
        """Add entries, and note that this edit was made in this copy."""
        db = self.survey.db
        with db.transaction():
            self.survey.add(*entries)
            db.execute("INSERT OR IGNORE INTO own_edits VALUES (?)", [self.batch])

    def _superseding_last(
        self, state: FrameState, kind: type[Correction]
    ) -> dict[str, Any]:
        """Return fields that supersede the last such correction, or else the frame."""
        earlier = state.rows(kind)
        superseded = earlier[-1] if earlier else state.rows(Frame)[0]
        return self._common_fields(state, superseded.stamp)

    def _common_fields(self, state: FrameState, supersedes: Stamp) -> dict[str, Any]:
        """Return the fields that every `Correction` has."""
        return {
            "frame_id": state.id,
            "supersedes": supersedes,
            "follows": state.lineage.tips(),
            **self._signed(),
        }

    def _signed(self) -> dict[str, Any]:
        made = datetime.now().astimezone()
        return {"author": self.author, "made": made, "batch": self.batch}


class LiveCorrection(NamedTuple):
    """This is a correction that has not been undone."""

    stamp: Stamp
    kind: str
    frame_id: str
    batch: str
    author: str
    made: str
    made_here: bool
    """It was made in this copy, and not received from another."""
    body: str

    @property
    def entry(self) -> Correction:
        return cast(Correction, KINDS[self.kind].model_validate_json(self.body))


def live_corrections(
    survey: SurveyFolder, batch: str | None = None
) -> list[LiveCorrection]:
    """Return the corrections still in force, of one edit or of all, oldest first."""
    if batch is None:
        values = [kind for kind in CORRECTIONS if kind != Undo.kind]
        condition = f"kind IN ({placeholders(values)})"
    else:
        values = [batch]
        # SQLite uses the partial index on batches only if we repeat its condition.
        condition = "kind NOT IN ('frame', 'count') AND kind != 'undo' AND batch = ?"
    sql = f"""
        SELECT writer || ':' || seq, kind, key,
               json_extract(body, '$.batch') AS batch,
               json_extract(body, '$.author'),
               json_extract(body, '$.made'),
               json_extract(body, '$.batch') IN (SELECT batch FROM own_edits),
               body
        FROM journal AS edit
        WHERE {condition} AND NOT EXISTS (
            SELECT 1 FROM journal
            WHERE key = edit.key AND +kind = 'undo'
            AND json_extract(body, '$.supersedes') = edit.writer || ':' || edit.seq
        )
        ORDER BY +clock, writer"""
    return list(map(LiveCorrection._make, survey.db.execute(sql, values)))
