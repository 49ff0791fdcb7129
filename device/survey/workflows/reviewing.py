"""Reviewing counts: choosing what to look at, and recording a person's corrections."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from survey.errors import SurveyError
from survey.geometry import Rect, Size, centres, sides
from survey.models.notices import joined_notices
from survey.names import UNKNOWN_FLOWER, species_key, species_name
from survey.records import browsing
from survey.records.corrections import Edit
from survey.records.current import FrameState
from survey.records.entries import Box, Correction, ModelEntry, Plot, Species
from survey.records.flowers import Flower
from survey.records.folder import SurveyFolder
from survey.records.queries import trial_notice

QUEUE_LENGTH = 60
GRID_FRAMES = 12
GRID_FLOWERS = 96


class StaleChange(SurveyError):
    """The frame has changed since the reviewer saw it, so they must look again."""


class Change(BaseModel, allow_inf_nan=False, extra="forbid"):
    """One thing that a reviewer does to a frame.

    The action "flower" adds, moves, renames or deletes a flower. "review" declares
    all the frame's flowers final. "accepted" lets a doubtful frame into the totals,
    and "voided" leaves a frame out of them.
    """

    frame: str
    action: Literal["flower", "review", "accepted", "voided"]
    flower: str | None = None
    """This is the id of the flower. None adds a new one."""
    box: Box | None = None
    species: Annotated[str, Field(max_length=200)] | None = None
    """None deletes the flower."""
    seen: str | None = None
    """A review gives the `frame_version` that the reviewer was looking at."""


@dataclass(frozen=True, slots=True)
class ReviewQueue:
    """The frames that wait for a person, as rows of the `frames` table."""

    frames: list[sqlite3.Row]
    """These have not been reviewed. The least certain comes first."""
    doubtful: list[sqlite3.Row]
    """These are left out of the totals until someone accepts them."""
    plots: dict[str, Plot | None]
    notice: str | None
    """This is a warning, if any of the counts is a trial model's."""


@dataclass(frozen=True, slots=True)
class DoubtfulFlowers:
    """Flowers of one species that nobody has checked, the lowest score first."""

    flowers: list[tuple[str, Flower]]
    """Each flower comes after the id of its frame."""
    notice: str | None
    """This is a warning, if any of the counts is a trial model's."""


def review_queue(survey: SurveyFolder) -> ReviewQueue:
    """Return the frames that most need a person's attention."""
    frames = browsing.review_queue(survey, QUEUE_LENGTH)
    doubtful = browsing.awaiting_a_ruling(survey, QUEUE_LENGTH)
    plot_ids = {row["plot_id"] for row in frames + doubtful}
    return ReviewQueue(
        frames=frames,
        doubtful=doubtful,
        plots={key: survey.journal.described(Plot, key) for key in plot_ids},
        notice=trial_notice(survey, frames + doubtful),
    )


def next_to_review(survey: SurveyFolder, after: str) -> str | None:
    """Return the id of the frame that follows the frame `after` in the queue.

    If that frame is not in the queue, as when it has just been reviewed, the queue's
    first frame is next. At the end of the queue, the result is None.
    """
    frame_ids = [row["id"] for row in browsing.review_queue(survey, QUEUE_LENGTH)]
    if after in frame_ids:
        frame_ids = frame_ids[frame_ids.index(after) + 1 :]
    return frame_ids[0] if frame_ids else None


def doubtful_flowers(survey: SurveyFolder, species: str) -> DoubtfulFlowers:
    """Return the unchecked flowers of a species in its most doubtful frames."""
    frame_ids = browsing.most_doubtful_frames(survey, species, GRID_FRAMES)
    states = [survey.existing(frame_id) for frame_id in frame_ids]
    flowers = [
        (state.id, flower)
        for state in states
        for flower in state.flowers
        if flower.species == species and not flower.checked
    ]
    flowers.sort(key=lambda pair: pair[1].certainty)
    notice = joined_notices(state.notice for state in states)
    return DoubtfulFlowers(flowers[:GRID_FLOWERS], notice)


def known_species(survey: SurveyFolder) -> list[str]:
    """Return every species name that the survey knows, in alphabetical order.

    Of two spellings, a model's wins over an imported one, and that over a typed one.
    """
    names = [UNKNOWN_FLOWER]
    for model in survey.journal.of_kind(ModelEntry):
        names += model.species
    names += [species.name for species in survey.journal.latest(Species).values()]
    names += browsing.species_counted(survey)
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(species_key(name), name)
    return sorted(spellings.values(), key=str.casefold)


def frame_version(state: FrameState) -> str:
    """Return a token that changes whenever a frame's records or current count do."""
    return f"{len(state.history)} {state.history[-1].stamp} {state.base}"


def apply_changes(
    survey: SurveyFolder, changes: Sequence[Change], author: str, batch: str
) -> None:
    """Record a reviewer's changes as one edit: all of them, or none.

    A batch that has been recorded already is ignored, so a request is safe to repeat.
    """
    edit = Edit(survey, author, batch)
    species = known_species(survey)
    with survey.db.transaction():
        if _is_recorded(survey, batch, {change.frame for change in changes}):
            return
        for change in changes:
            _apply(edit, survey.existing(change.frame), change, species)


def _is_recorded(survey: SurveyFolder, batch: str, frame_ids: set[str]) -> bool:
    return any(
        isinstance(row.entry, Correction) and row.entry.batch == batch
        for frame_id in frame_ids
        for row in survey.journal.about(frame_id)
    )


def _apply(edit: Edit, state: FrameState, change: Change, species: list[str]) -> None:
    if change.action == "accepted":
        edit.rule(state, "accepted")
    elif change.action == "voided":
        edit.rule(state, "voided")
    elif state.status != "counted":
        raise SurveyError("This frame has no count to correct.")
    elif change.action == "review":
        if change.seen != frame_version(state):
            raise StaleChange(
                "This frame has changed since you opened it. Reload, and look again."
            )
        edit.review(state)
    else:
        _fix_flower(edit, state, change, species)


def _fix_flower(
    edit: Edit, state: FrameState, change: Change, species: list[str]
) -> None:
    flower_ids = {flower.id for flower in state.flowers}
    if change.flower is not None and change.flower not in flower_ids:
        raise StaleChange(
            "That flower has been deleted or recounted meanwhile. "
            "Reload, and look again."
        )
    name = None
    if change.species is not None:
        name = _known_spelling(change.species, species)
    edit.fix_flower(state, change.flower, _checked_box(state, change), name)


def _known_spelling(typed: str, species: list[str]) -> str:
    """Return a typed name as the survey spells it, or tidied if it is a new one."""
    name = species_name(typed)
    if not name:
        raise SurveyError("Give the species a name.")
    for known in species:
        if species_key(known) == species_key(name):
            return known
    return name


def _checked_box(state: FrameState, change: Change) -> Box:
    """Clip a change's box to the photo, and refuse one that could not be counted."""
    size = Size(state.frame.width, state.frame.height)
    boxes = np.array([change.box or (0, 0, 0, 0)], float)
    boxes = Rect(0, 0, *size).clip(boxes).round(1)
    if sides(boxes).min() < 1:
        raise SurveyError("That box has no area inside the photo.")
    if change.species and not state.footprint.contains(centres(boxes), size)[0]:
        raise SurveyError("That flower is outside the quadrat, so it does not count.")
    left, top, right, bottom = boxes[0].tolist()
    return left, top, right, bottom
