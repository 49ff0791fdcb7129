"""This module finds what copies of a survey say differently, unaware of each other.

One side of a conflict holds meanwhile, the same in every copy. The conflict lasts
until someone who has both sides states the matter again, or undoes one of them.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from survey.geometry import iou
from survey.records import descriptions
from survey.records.current import FrameState
from survey.records.entries import (
    Box,
    Correction,
    Description,
    Entry,
    Frame,
    KeepLogging,
    Logged,
    Move,
    Retime,
    Review,
    Ruling,
    plot_id,
)
from survey.records.fixes import SAME_BOX_IOU, Track

C = TypeVar("C", bound=Correction)


@dataclass(frozen=True, slots=True)
class Conflict:
    """A conflict is one matter on which several rows disagree."""

    key: str
    """This is the key of the frame, site, plot or species."""
    topic: str
    sides: Sequence[Logged[Entry]]
    holds: Logged[Entry]
    track: Track | None = None
    """This is the flower, if the conflict is about one."""

    @property
    def id(self) -> str:
        """The id is the same in every copy, and changes if the sides do."""
        flower_id = self.track.ids[0] if self.track else ""
        parts = [self.key, self.topic, flower_id, *(row.stamp for row in self.sides)]
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]


def description_conflicts(rows: Sequence[Logged[Description]]) -> list[Conflict]:
    """Return the conflicts among the rows about one site, plot or species."""
    return [
        Conflict(rows[0].entry.key, detail, sides, descriptions.holding(detail, sides))
        for detail, sides in descriptions.disputed(rows).items()
        # A plot's number in the round differs whenever two copies import two lists.
        if detail != "order"
    ]


def frame_conflicts(state: FrameState) -> list[Conflict]:
    """Return the conflicts among a frame's loggings and corrections."""
    return [
        *_about_loggings(state),
        *_about(state, "plot", Move, lambda move: plot_id(move.site, move.plot)),
        *_about(state, "time", Retime, lambda retime: retime.taken.isoformat()),
        *_about(state, "ruling", Ruling, lambda ruling: ruling.ruling == "accepted"),
        *_about(state, "review", Review, _reviewed_flowers),
        *_about_flowers(state),
    ]


def _about(
    state: FrameState, topic: str, kind: type[C], outcome: Callable[[C], Hashable]
) -> Iterator[Conflict]:
    rows = state.rows(kind)
    if len(rows) < 2:
        return
    sides = state.lineage.standing(rows)
    if len({outcome(row.entry) for row in sides}) > 1:
        yield Conflict(state.id, topic, sides, holds=sides[-1])


def _reviewed_flowers(review: Review) -> Hashable:
    return tuple(sorted((box, species) for box, species, _ in review.flowers))


def _about_loggings(state: FrameState) -> Iterator[Conflict]:
    loggings = state.loggings
    if len(loggings) < 2:
        return

    def outcome(frame: Frame) -> Hashable:
        place = None if state.rows(Move) else plot_id(frame.site, frame.plot)
        day = None if state.rows(Retime) else frame.taken.date()
        return place, day, frame.area_m2, frame.quadrat

    choices = [row.entry for row in state.lineage.standing(state.rows(KeepLogging))]
    kept = {choice.kept for choice in choices}
    rejected = {stamp for choice in choices for stamp in choice.rejected} - kept
    sides = [row for row in loggings if row.stamp not in rejected]
    if len({outcome(row.entry) for row in sides}) > 1:
        holds = next(row for row in loggings if row.entry is state.frame)
        yield Conflict(state.id, "logging", sides, holds)


def _about_flowers(state: FrameState) -> Iterator[Conflict]:
    review = state.rows(Review)[-1] if state.review else None
    for track in state.tracks:
        if not track.fixes:
            continue
        sides: list[Logged[Entry]] = list(state.lineage.standing(track.fixes))
        # A review vouches for every flower, and for there being no others.
        if review and not any(state.lineage.saw(row, review) for row in sides):
            sides.insert(0, review)
        holds = track.fixes[-1]
        if any(_differ(said_of(track, row), said_of(track, holds)) for row in sides):
            yield Conflict(state.id, "flower", sides, holds, track)


def said_of(track: Track, side: Logged[Entry]) -> tuple[Box, str | None]:
    """Return the box and species that a fix or review gives a flower.

    The species is None if it says that there is no such flower.
    """
    for row in track.fixes:
        if row is side:
            return row.entry.box, row.entry.species
    if track.in_base:
        return track.in_base.box, track.in_base.species
    return track.fixes[-1].entry.box, None


def _differ(first: tuple[Box, str | None], second: tuple[Box, str | None]) -> bool:
    first_box, first_species = first
    second_box, second_species = second
    if first_species != second_species:
        return True
    if first_species is None or first_box == second_box:
        return False
    return bool(iou(np.array([first_box]), np.array([second_box]))[0, 0] < SAME_BOX_IOU)
