"""This module writes people's corrections to the journal.

A correction is a new row that names the row it supersedes, and changes no other. It
takes effect when `current.py` replays the frame's rows.
"""

import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from survey.errors import SurveyError
from survey.records.current import FrameState
from survey.records.database import placeholders
from survey.records.entries import (
    CORRECTIONS,
    Box,
    Correction,
    FlowerFix,
    Frame,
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
        self.survey.add(*self.survey.new_places(site, plot), move)

    def retime(self, state: FrameState, taken: datetime) -> None:
        """Correct the time at which a frame was taken."""
        self.survey.add(Retime(taken=taken, **self._superseding_last(state, Retime)))

    def rule(
        self,
        state: FrameState,
        ruling: Literal["accepted", "voided", "retaken"],
        by: str | None = None,
    ) -> None:
        """Let a frame into the totals, or leave it out. `by` is the id of a retake."""
        fields = self._superseding_last(state, Ruling)
        self.survey.add(Ruling(ruling=ruling, replaced_by=by, **fields))

    def fix_flower(
        self, state: FrameState, origin: Box | None, box: Box, species: str | None
    ) -> None:
        """Give the flower that has this `origin` a new box and species.

        With no `origin`, add a missed flower. With no `species`, delete the flower.
        """
        supersedes = state.base
        added_to = None
        if origin is None:
            origin = _unused_origin(state, box)
            added_to = state.base
        else:
            earlier = [
                row for row in state.rows(FlowerFix) if row.entry.origin == origin
            ]
            if earlier:
                supersedes = earlier[-1].stamp
                added_to = earlier[-1].entry.added_to
        fields = self._common_fields(state.id, supersedes)
        self.survey.add(
            FlowerFix(
                origin=origin, box=box, species=species, added_to=added_to, **fields
            )
        )

    def review(self, state: FrameState) -> None:
        """Confirm that the frame's present flowers are right and complete."""
        flowers = tuple(
            (flower.box, flower.species, flower.added) for flower in state.flowers
        )
        fields = self._common_fields(state.id, state.base)
        self.survey.add(Review(flowers=flowers, model_id=state.model_id, **fields))

    def undo(self, batch: str) -> int:
        """Cancel the corrections of an earlier edit, and return how many there were."""
        rows = live_corrections(self.survey, batch)
        if not rows:
            raise SurveyError(
                f"there is no edit {batch} to undo; `survey edit log` lists them"
            )
        undos = [Undo(**self._common_fields(row["key"], row["stamp"])) for row in rows]
        self.survey.add(*undos)
        return len(undos)

    def _superseding_last(
        self, state: FrameState, kind: type[Correction]
    ) -> dict[str, Any]:
        """Return fields that supersede the last such correction, or else the frame."""
        earlier = state.rows(kind)
        superseded = earlier[-1] if earlier else state.rows(Frame)[0]
        return self._common_fields(state.id, superseded.stamp)

    def _common_fields(self, frame_id: str, supersedes: Stamp) -> dict[str, Any]:
        """Return the fields that every `Correction` has."""
        return {
            "frame_id": frame_id,
            "author": self.author,
            "made": datetime.now().astimezone(),
            "batch": self.batch,
            "supersedes": supersedes,
        }


def _unused_origin(state: FrameState, box: Box) -> Box:
    """Return an origin for a new flower, which no other flower of the frame has had.

    It is the flower's box, with its left edge shifted by thousandths of a pixel if
    another flower started in exactly that box.
    """
    used = {flower.origin for flower in state.flowers}
    used.update(row.entry.origin for row in state.rows(FlowerFix))
    while box in used:
        left, top, right, bottom = box
        box = (round(left + 0.001, 3), top, right, bottom)
    return box


def live_corrections(
    survey: SurveyFolder, batch: str | None = None
) -> list[dict[str, str]]:
    """Return the corrections still in force, of one edit or of all, oldest first."""
    if batch is None:
        values = [kind for kind in CORRECTIONS if kind != Undo.kind]
        condition = f"kind IN ({placeholders(values)})"
    else:
        values = [batch]
        # SQLite uses the partial index on batches only if we repeat its condition.
        condition = "kind NOT IN ('frame', 'count') AND kind != 'undo' AND batch = ?"
    sql = f"""
        SELECT writer || ':' || seq AS stamp, kind, key,
               json_extract(body, '$.batch') AS batch,
               json_extract(body, '$.author') AS author,
               json_extract(body, '$.made') AS made
        FROM journal AS edit
        WHERE {condition} AND NOT EXISTS (
            SELECT 1 FROM journal
            WHERE key = edit.key AND +kind = 'undo'
            AND json_extract(body, '$.supersedes') = edit.writer || ':' || edit.seq
        )
        ORDER BY +clock, writer"""
    return [dict(row) for row in survey.db.execute(sql, values)]
