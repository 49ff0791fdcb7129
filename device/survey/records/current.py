"""Current counts: the one place where a frame's journal rows become its present state."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, TypeVar

from survey.dates import is_believable
from survey.ground.footprint import Footprint
from survey.records import flowers as flower_rules
from survey.records.database import Database
from survey.records.entries import (
    Count,
    Entry,
    FlowerFix,
    Frame,
    ModelEntry,
    Move,
    Retime,
    Review,
    Ruling,
    Undo,
    plot_id,
    site_id,
)
from survey.records.flowers import Flower
from survey.records.journal import Journal, Logged
from survey.records.status import model_choices

T = TypeVar("T", bound=Entry)


@dataclass(frozen=True, slots=True)
class FrameState:
    frame: Frame
    site: str
    plot: str
    taken: datetime
    count: Count | None
    review: Review | None
    flowers: list[Flower]
    left_out: str | None
    """Why it is not in the totals: voided, retaken, doubtful or repeated."""
    history: list[Logged[Entry]]
    """Its rows that have not been undone."""
    base: str
    """The stamp of the row that its flowers start from."""

    @property
    def id(self) -> str:
        return self.frame.frame_id

    @property
    def status(self) -> Literal["waiting", "counted", "not_assessed"]:
        if self.review:
            return "counted"
        return (
            "waiting"
            if not self.count
            else "not_assessed"
            if self.count.reason
            else "counted"
        )

    @property
    def reason(self) -> str | None:
        return self.count.reason if self.count and not self.review else None

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(flower.species for flower in self.flowers).most_common())

    @property
    def believable_day(self) -> date | None:
        """None where a clock that was never set, or a file's time, dates it."""
        by_camera = self.frame.time_source == "exif" and is_believable(self.taken)
        return (
            self.taken.date()
            if self.frame.clock_trusted or by_camera or self.rows(Retime)
            else None
        )

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.frame.area_m2, self.frame.area_basis, self.frame.quadrat)

    def rows(self, kind: type[T]) -> list[Logged[T]]:
        return _of(kind, self.history)


def models_by_preference(db: Database) -> list[ModelEntry]:
    return [ModelEntry.model_validate_json(body) for body in model_choices(db)]


def current_model(db: Database) -> ModelEntry | None:
    return next(iter(models_by_preference(db)), None)


def derive(
    rows: Sequence[Logged[Entry]], model: ModelEntry | None
) -> FrameState | None:
    """None while the frame's own row has not arrived."""
    undone = {row.entry.supersedes for row in _of(Undo, rows)}
    history = [
        row for row in rows if row.stamp not in undone or isinstance(row.entry, Frame)
    ]
    if not (logged := _of(Frame, history)):
        return None
    frame = logged[0].entry
    count = _current_count(_of(Count, history), model)
    review, move, retime, ruling = (
        _last(Review, history),
        _last(Move, history),
        _last(Retime, history),
        _last(Ruling, history),
    )
    base = review or count or logged[0]
    flowers = []
    if review:
        fixes = _of(FlowerFix, history[history.index(review) :])
        flowers = flower_rules.corrected(
            flower_rules.reviewed(review.entry),
            base.stamp,
            [row.entry for row in fixes],
        )
    elif count and not count.entry.reason:
        fixes = _of(FlowerFix, history)
        flowers = flower_rules.corrected(
            flower_rules.detected(count.entry), base.stamp, [row.entry for row in fixes]
        )
    left_out: str | None = (
        "doubtful" if frame.doubts else "repeated" if frame.repeats else None
    )
    if ruling:
        left_out = None if ruling.entry.ruling == "accepted" else ruling.entry.ruling
    place = move.entry if move else frame
    taken = retime.entry.taken if retime else frame.taken
    return FrameState(
        frame,
        place.site,
        place.plot,
        taken,
        count.entry if count else None,
        review.entry if review else None,
        flowers,
        left_out,
        history,
        base.stamp,
    )


def _current_count(
    counts: Sequence[Logged[Count]], model: ModelEntry | None
) -> Logged[Count] | None:
    """Of equally good ones, the latest."""
    real_id = model.id if model and not model.trial_only else None

    def merit(row: Logged[Count]) -> tuple[bool, ...]:
        count = row.entry
        return (
            not count.trial_only,
            not count.reason,
            count.model_id == real_id,
            count.threshold is None,
        )

    return max(
        (row for row in reversed(counts) if not (real_id and row.entry.trial_only)),
        key=merit,
        default=None,
    )


def refresh(db: Database, journal: Journal, frame_ids: Iterable[str]) -> None:
    """Rewrites these frames' rows in the derived tables. Call inside a transaction."""
    model = current_model(db)
    for frame_id in frame_ids:
        if state := derive(journal.about(frame_id), model):
            _store(db, state)


def _store(db: Database, state: FrameState) -> None:
    frame, position, by = state.frame, state.frame.position, state.review or state.count
    lowest: dict[str, float] = {}
    for flower in state.flowers:
        if not flower.checked:
            lowest[flower.species] = min(flower.score, lowest.get(flower.species, 1))
    columns = {
        "id": state.id,
        "clock": state.rows(Frame)[0].clock,
        "suffix": frame.suffix,
        "site_id": site_id(state.site),
        "plot_id": plot_id(state.site, state.plot),
        "day": state.taken.date().isoformat(),
        "taken": state.taken.isoformat(timespec="seconds"),
        "clock_trusted": frame.clock_trusted or bool(state.rows(Retime)),
        "device": frame.device,
        "observer": frame.observer,
        "latitude": position and position.latitude,
        "longitude": position and position.longitude,
        "accuracy_m": position and position.accuracy_m,
        "area_m2": frame.area_m2,
        "area_basis": frame.area_basis,
        "status": state.status,
        "reason": state.reason,
        "left_out": state.left_out,
        "model_id": by and by.model_id,
        "threshold": state.count.threshold
        if state.count and not state.review
        else None,
        "models_tried": len({row.entry.model_id for row in state.rows(Count)}),
        "reviewed": bool(state.review),
        "certainty": min(lowest.values(), default=1),
    }
    marks = ", ".join("?" * len(columns))
    db.execute(
        f"INSERT OR REPLACE INTO frames ({', '.join(columns)}) VALUES ({marks})",
        list(columns.values()),
    )
    db.execute("DELETE FROM frame_counts WHERE frame_id = ?", [state.id])
    counts = [
        (state.id, species, fcus, lowest.get(species))
        for species, fcus in state.counts.items()
    ]
    db.connection.executemany("INSERT INTO frame_counts VALUES (?, ?, ?, ?)", counts)


def _of(kind: type[T], rows: Sequence[Logged[Entry]]) -> list[Logged[T]]:
    return [row for row in rows if type(row.entry) is kind]  # type: ignore[misc]


def _last(kind: type[T], rows: Sequence[Logged[Entry]]) -> Logged[T] | None:
    return next(reversed(_of(kind, rows)), None)
