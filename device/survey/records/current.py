"""This module replays a frame's journal rows to get the frame's present state.

Nothing is edited in place. Each time, `derive` drops the rows that were undone, picks
the current count, and applies the corrections. A recount only adds a count to choose
from, so every correction still applies after it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, TypeVar

from survey.dates import is_believable
from survey.ground.footprint import Footprint
from survey.records.database import Database
from survey.records.entries import (
    RECOVERED_NOTE,
    Count,
    Entry,
    FlowerFix,
    Frame,
    KeepLogging,
    Logged,
    ModelEntry,
    Move,
    Retime,
    Review,
    Ruling,
    Stamp,
    Undo,
)
from survey.records.fixes import Track, tracks_of
from survey.records.flowers import Flower, flowers_of
from survey.records.lineage import Lineage
from survey.records.loggings import (
    holding_logging,
    on_other_ground,
    states_other_ground,
)
from survey.records.status import model_choices

T = TypeVar("T", bound=Entry)


@dataclass(frozen=True, slots=True)
class FrameState:
    """This is a frame as it stands now, with all its corrections applied."""

    frame: Frame
    """This is the frame as it was logged, before any correction."""
    site: str
    plot: str
    taken: datetime
    count: Count | None
    review: Review | None
    flowers: list[Flower]
    left_out: str | None
    """This says why it is not in the totals: voided, retaken, doubtful or repeated."""
    history: list[Logged[Entry]]
    """These are the frame's rows that apply and are not undone, oldest first."""
    base: Stamp
    """The flowers start from this row: the review, or else the count, or the frame."""
    tracks: list[Track]
    """These follow each flower through its fixes. Without any fix, there are none."""
    lineage: Lineage
    loggings: list[Logged[Frame]]
    """There are several if several copies logged the photo. `frame` is one of them."""

    @property
    def id(self) -> str:
        return self.frame.frame_id

    @property
    def status(self) -> Literal["waiting", "counted", "not_assessed"]:
        if self.review:
            return "counted"
        if not self.count:
            return "waiting"
        if self.count.reason:
            return "not_assessed"
        return "counted"

    @property
    def reason(self) -> str | None:
        """This says why the frame was not assessed, and is None otherwise."""
        if self.review or not self.count:
            return None
        return self.count.reason

    @property
    def model_id(self) -> str | None:
        """This is the model whose count is shown, or whose count was reviewed."""
        source = self.review or self.count
        return source.model_id if source else None

    @property
    def notice(self) -> str | None:
        """This is a warning, if the flowers are a trial model's and not reviewed."""
        return self.count.notice if self.count and not self.review else None

    @property
    def counts(self) -> dict[str, int]:
        """This is the number of flowers of each species, the most common first."""
        return dict(Counter(flower.species for flower in self.flowers).most_common())

    @property
    def clock_trusted(self) -> bool:
        """The time came from a trusted clock, or a person has corrected it."""
        return self.frame.clock_trusted or bool(self.rows(Retime))

    @property
    def believable_day(self) -> date | None:
        """This is the local day, or None if it is from a file or an unset clock."""
        by_camera = self.frame.time_source == "exif" and is_believable(self.taken)
        if self.clock_trusted or by_camera:
            return self.taken.date()
        return None

    @property
    def footprint(self) -> Footprint:
        return self.frame.footprint

    def rows(self, kind: type[T]) -> list[Logged[T]]:
        """Return the rows of one kind from the history, oldest first."""
        return _of_kind(kind, self.history)


def models_by_preference(db: Database) -> list[ModelEntry]:
    """Return the models that this copy has chosen, the current one first."""
    return [ModelEntry.model_validate_json(body) for body in model_choices(db)]


def current_model(db: Database) -> ModelEntry | None:
    models = models_by_preference(db)
    return models[0] if models else None


def derive(
    rows: Sequence[Logged[Entry]], model: ModelEntry | None
) -> FrameState | None:
    """Return a frame's state, given its rows in order and the current model.

    The result is None if the frame's own row has not arrived yet, as during a sync.
    """
    history = _without_undone(rows)
    loggings = _of_kind(Frame, history)
    if not loggings:
        return None
    logged_once = len(loggings) == 1
    # A row that was made from the photo alone only stands in for one that was lost.
    originals = [row for row in loggings if row.entry.notes != RECOVERED_NOTE]
    loggings = originals or loggings
    frame_row = holding_logging(loggings, _of_kind(KeepLogging, history))
    frame = frame_row.entry
    # A rig may be sent a count that was made on a logging which it does not hold.
    has_foreign_count = bool(originals) and any(
        states_other_ground(row.entry, frame) for row in _of_kind(Count, history)
    )
    if not logged_once or has_foreign_count:
        elsewhere = on_other_ground(frame, loggings, rows)
        history = [row for row in history if row.stamp not in elsewhere]

    count = _current_count(_of_kind(Count, history), model)
    review = _last(Review, history)
    move = _last(Move, history)
    retime = _last(Retime, history)
    place = move.entry if move else frame
    lineage = Lineage(rows)
    base = review or count or frame_row
    flowers = []
    tracks = []
    if review or (count and not count.entry.reason):
        fixes = _of_kind(FlowerFix, history)
        if fixes:
            tracks = tracks_of(base, fixes, rows, lineage)
            flowers = [flower for track in tracks if (flower := track.flower)]
        else:
            flowers = flowers_of(base)
    return FrameState(
        frame=frame,
        site=place.site,
        plot=place.plot,
        taken=retime.entry.taken if retime else frame.taken,
        count=count.entry if count else None,
        review=review.entry if review else None,
        flowers=flowers,
        left_out=_left_out(frame, _last(Ruling, history)),
        history=history,
        base=base.stamp,
        tracks=tracks,
        lineage=lineage,
        loggings=loggings,
    )


def _without_undone(rows: Sequence[Logged[Entry]]) -> list[Logged[Entry]]:
    """Drop the rows that an `Undo` cancels. A frame's own row cannot be undone."""
    undone = {row.entry.supersedes for row in _of_kind(Undo, rows)}
    return [
        row for row in rows if row.stamp not in undone or isinstance(row.entry, Frame)
    ]


def _current_count(
    counts: Sequence[Logged[Count]], model: ModelEntry | None
) -> Logged[Count] | None:
    """Return the best of a frame's counts, and of equally good ones the latest."""
    current_id = model.id if model else None
    if model and not model.trial_only:
        # Once a real model is installed, a trial model's count is never shown.
        counts = [row for row in counts if not row.entry.trial_only]

    def merit(row: Logged[Count]) -> tuple[bool, ...]:
        by_real_model = not row.entry.trial_only
        was_counted = not row.entry.reason
        by_current_model = row.entry.model_id == current_id
        at_own_thresholds = row.entry.threshold is None
        return by_real_model, was_counted, by_current_model, at_own_thresholds

    return max(reversed(counts), key=merit, default=None)


def _left_out(frame: Frame, ruling: Logged[Ruling] | None) -> str | None:
    """Return why a frame is not in the totals. A person's ruling outranks the rig's."""
    if ruling:
        return None if ruling.entry.ruling == "accepted" else ruling.entry.ruling
    if frame.doubts:
        return "doubtful"
    if frame.repeats:
        return "repeated"
    return None


def _of_kind(kind: type[T], rows: Sequence[Logged[Entry]]) -> list[Logged[T]]:
    return [row for row in rows if type(row.entry) is kind]  # type: ignore[misc]


def _last(kind: type[T], rows: Sequence[Logged[Entry]]) -> Logged[T] | None:
    matching = _of_kind(kind, rows)
    return matching[-1] if matching else None
