"""This module lists the conflicts between copies of a survey, and settles them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from survey.errors import SurveyError
from survey.records import browsing
from survey.records.conflicts import (
    Conflict,
    description_conflicts,
    frame_conflicts,
    said_of,
)
from survey.records.corrections import Edit
from survey.records.entries import (
    Correction,
    Description,
    Entry,
    Frame,
    Logged,
    Move,
    Plot,
    Retime,
    Review,
    Ruling,
    Site,
    Species,
)
from survey.records.folder import SurveyFolder
from survey.records.wording import detail_value, what_it_did, where


class StaleConflict(SurveyError):
    """The conflict has been settled, or has gained a side, since it was listed."""


@dataclass(frozen=True, slots=True)
class Side:
    """This is what one copy says, in words."""

    says: str
    holds: bool


@dataclass(frozen=True, slots=True)
class ListedConflict:
    """This is a conflict in words."""

    conflict: str
    """The conflict is settled by this id."""
    about: str
    topic: str
    frame_id: str | None
    sides: list[Side]


def list_conflicts(
    survey: SurveyFolder, limit: int | None = None, key: str | None = None
) -> list[ListedConflict]:
    """Return the unsettled conflicts, of one frame or of all, those of lists first."""
    conflicts = islice(_conflicts(survey, key), limit)
    return [_in_words(survey, conflict) for conflict in conflicts]


def settle(survey: SurveyFolder, conflict_id: str, side: int, author: str) -> str:
    """Keep one side of a conflict, numbered from 1, and return what that side says."""
    with survey.db.transaction():
        conflict = _find(survey, conflict_id)
        if not 1 <= side <= len(conflict.sides):
            raise SurveyError(
                f"conflict {conflict_id} has sides 1 to {len(conflict.sides)}"
            )
        kept = conflict.sides[side - 1]
        if isinstance(kept.entry, Description):
            survey.add(kept.entry.stating_only([conflict.topic]))
        else:
            _keep_for_frame(Edit(survey, author), conflict, kept)
    return _says(conflict, kept)


def _conflicts(survey: SurveyFolder, only_key: str | None = None) -> Iterator[Conflict]:
    for key in [only_key] if only_key else browsing.keys_in_conflict(survey):
        state = survey.frame(key)
        if state:
            yield from frame_conflicts(state)
        else:
            yield from description_conflicts(survey.journal.descriptions(key))


def _find(survey: SurveyFolder, conflict_id: str) -> Conflict:
    for conflict in _conflicts(survey):
        if conflict.id == conflict_id:
            return conflict
    raise StaleConflict(
        f"there is no conflict {conflict_id}: it may have been settled or have "
        "changed meanwhile, so list the conflicts again"
    )


def _keep_for_frame(edit: Edit, conflict: Conflict, kept: Logged[Entry]) -> None:
    """State the kept side again, now in knowledge of the others."""
    state = edit.survey.existing(conflict.key)
    if conflict.track:
        box, species = said_of(conflict.track, kept)
        edit.fix_flower(state, conflict.track.ids[0], box, species)
        return
    match kept.entry:
        case Frame():
            edit.keep_logging(state, kept.stamp)
        case Move(site=site, plot=plot):
            edit.move(state, site, plot)
        case Retime(taken=taken):
            edit.retime(state, taken)
        case Ruling(ruling=ruling, replaced_by=replaced_by):
            edit.rule(state, ruling, replaced_by)
        case Review():
            # A new review would swallow the fixes that were made after the kept one.
            edit.cancel(state, [row.stamp for row in conflict.sides if row is not kept])


def _in_words(survey: SurveyFolder, conflict: Conflict) -> ListedConflict:
    frame_id = None
    match conflict.holds.entry:
        case Site(name=name):
            about = f"site {name}"
        case Plot(site=site, name=name):
            about = f"plot {site} / {name}"
        case Species(name=name):
            about = f"species {name}"
        case _:
            frame_id = conflict.key
            state = survey.existing(frame_id)
            about = f"frame {frame_id[:12]} ({state.site} / {state.plot})"
    sides = [
        Side(_says(conflict, row), holds=row is conflict.holds)
        for row in conflict.sides
    ]
    return ListedConflict(conflict.id, about, conflict.topic, frame_id, sides)


def _says(conflict: Conflict, side: Logged[Entry]) -> str:
    entry = side.entry
    if isinstance(entry, Description):
        return detail_value(entry, conflict.topic)
    if isinstance(entry, Frame):
        return f"{entry.device} {what_it_did(entry)}"
    assert isinstance(entry, Correction)
    action = what_it_did(entry)
    if conflict.track and isinstance(entry, Review):
        box, species = said_of(conflict.track, side)
        action = f"reviewed it with {species or 'no flower'} here ({where(box)})"
    return f"{entry.author} {action}, {entry.made:%Y-%m-%d %H:%M}"
