"""Corrections: new rows that name what they supersede, made in batches that can be undone."""

import secrets
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from survey.errors import SurveyError
from survey.records.current import FrameState
from survey.records.entries import (
    Box,
    Correction,
    Entry,
    FlowerFix,
    Frame,
    Move,
    Retime,
    Review,
    Ruling,
    Undo,
)
from survey.records.exchange import CORRECTIONS
from survey.records.folder import SurveyFolder


@dataclass(frozen=True, slots=True)
class Edit:
    """One action by one person."""

    survey: SurveyFolder
    author: str
    batch: str = field(default_factory=lambda: secrets.token_hex(6))

    def move(self, state: FrameState, site: str, plot: str) -> None:
        move = Move(site=site, plot=plot, **self._superseding(state, Move))
        self.survey.add(*self.survey.new_places(site, plot), move)

    def retime(self, state: FrameState, taken: datetime) -> None:
        self.survey.add(Retime(taken=taken, **self._superseding(state, Retime)))

    def rule(
        self,
        state: FrameState,
        ruling: Literal["accepted", "voided", "retaken"],
        by: str | None = None,
    ) -> None:
        self.survey.add(
            Ruling(ruling=ruling, replaced_by=by, **self._superseding(state, Ruling))
        )

    def fix_flower(
        self, state: FrameState, origin: Box | None, box: Box, species: str | None
    ) -> None:
        """With no `origin` the flower was missed; with no `species` it is not a flower."""
        earlier = [row for row in state.rows(FlowerFix) if row.entry.origin == origin]
        added_to = (
            state.base
            if origin is None
            else earlier[-1].entry.added_to
            if earlier
            else None
        )
        signed = self._signed(state.id, earlier[-1].stamp if earlier else state.base)
        self.survey.add(
            FlowerFix(
                origin=origin or _unused_origin(state, box),
                box=box,
                species=species,
                added_to=added_to,
                **signed,
            )
        )

    def review(self, state: FrameState) -> None:
        flowers = tuple(
            (flower.box, flower.species, flower.added) for flower in state.flowers
        )
        model_id = (
            state.review.model_id
            if state.review
            else state.count.model_id
            if state.count
            else None
        )
        self.survey.add(
            Review(
                flowers=flowers, model_id=model_id, **self._signed(state.id, state.base)
            )
        )

    def undo(self, batch: str) -> int:
        """Returns the number of corrections undone."""
        rows = live_corrections(self.survey, batch)
        if not rows:
            raise SurveyError(
                f"there is no edit {batch} to undo; `survey edit log` lists them"
            )
        entries: list[Entry] = [
            Undo(**self._signed(row["key"], row["stamp"])) for row in rows
        ]
        self.survey.add(*entries)
        return len(entries)

    def _superseding(self, state: FrameState, kind: type[Correction]) -> dict[str, Any]:
        earlier = state.rows(kind)
        return self._signed(
            state.id, earlier[-1].stamp if earlier else state.rows(Frame)[0].stamp
        )

    def _signed(self, frame_id: str, supersedes: str) -> dict[str, Any]:
        made = datetime.now().astimezone()
        return {
            "frame_id": frame_id,
            "author": self.author,
            "made": made,
            "batch": self.batch,
            "supersedes": supersedes,
        }


def _unused_origin(state: FrameState, box: Box) -> Box:
    """An origin names one flower, and another may have started in this very box."""
    taken = {flower.origin for flower in state.flowers} | {
        row.entry.origin for row in state.rows(FlowerFix)
    }
    while box in taken:
        box = (round(box[0] + 0.001, 3), *box[1:])
    return box


def live_corrections(
    survey: SurveyFolder, batch: str | None = None
) -> list[dict[str, str]]:
    """Those not undone, of one edit or of all, oldest first."""
    kinds = [kind for kind in CORRECTIONS if kind != Undo.kind]
    marks = ", ".join("?" * len(kinds))
    # The second form repeats the condition of the index on batches, so that SQLite uses it.
    which = (
        f"kind IN ({marks})"
        if batch is None
        else "kind NOT IN ('frame', 'count') AND kind != 'undo' AND batch = ?"
    )
    sql = f"""
        SELECT writer || ':' || seq AS stamp, kind, key, json_extract(body, '$.batch') AS batch,
               json_extract(body, '$.author') AS author, json_extract(body, '$.made') AS made
        FROM journal AS edit WHERE {which}
        AND NOT EXISTS (SELECT 1 FROM journal WHERE key = edit.key AND +kind = 'undo'
                        AND json_extract(body, '$.supersedes') = edit.writer || ':' || edit.seq)
        ORDER BY +clock, writer"""
    return [
        dict(row) for row in survey.db.execute(sql, kinds if batch is None else [batch])
    ]
