"""Only this module writes the tables `frames`, `frame_counts` and `conflicts`.

They are a cache of each frame's present state, for queries over many frames. They hold
nothing that the journal does not, so they can always be rebuilt.
"""

from collections.abc import Iterable

from survey.records.conflicts import description_conflicts, frame_conflicts
from survey.records.current import FrameState, current_model, derive
from survey.records.database import Database, placeholders
from survey.records.entries import (
    CORRECTIONS,
    DESCRIPTIONS,
    Count,
    Frame,
    plot_id,
    site_id,
)
from survey.records.flowers import Flower
from survey.records.journal import Journal


def refresh(db: Database, journal: Journal, keys: Iterable[str]) -> None:
    """Rewrite what is derived for these frames, sites, plots and species.

    Call it in a transaction.
    """
    model = current_model(db)
    for key in keys:
        state = derive(journal.about(key), model)
        if state:
            _store(db, state)
            conflicts = frame_conflicts(state)
        else:
            conflicts = description_conflicts(journal.descriptions(key))
        db.execute("DELETE FROM conflicts WHERE key = ?", [key])
        if conflicts:
            db.execute("INSERT INTO conflicts VALUES (?, ?)", [key, len(conflicts)])


def rebuild(db: Database, journal: Journal) -> None:
    """Fill the derived tables afresh. Call it in a transaction."""
    for table in ("frames", "frame_counts", "conflicts"):
        db.execute(f"DELETE FROM {table}")
    kinds = (Frame.kind, *DESCRIPTIONS)
    sql = f"""
        SELECT DISTINCT key FROM journal WHERE kind IN ({placeholders(kinds)})
        ORDER BY key"""
    refresh(db, journal, [key for (key,) in db.execute(sql, kinds)])


def upgrade(db: Database) -> None:
    """Derive afresh whatever an earlier format may have derived by other rules.

    A frame that was logged once and never corrected is the same under all of them.
    """
    kinds = CORRECTIONS + DESCRIPTIONS
    sql = f"""
        SELECT key FROM journal WHERE kind IN ({placeholders(kinds)})
        UNION
        SELECT key FROM journal WHERE kind = 'frame' GROUP BY key HAVING count(*) > 1"""
    keys = [key for (key,) in db.execute(sql, kinds)]
    refresh(db, Journal(db), keys)


def _store(db: Database, state: FrameState) -> None:
    lowest_scores = _lowest_unchecked_scores(state.flowers)
    row = _frame_row(state, certainty=min(lowest_scores.values(), default=1))
    sql = f"""
        INSERT OR REPLACE INTO frames ({", ".join(row)})
        VALUES ({placeholders(row)})"""
    db.execute(sql, list(row.values()))

    db.execute("DELETE FROM frame_counts WHERE frame_id = ?", [state.id])
    counts = [
        (state.id, species, fcus, lowest_scores.get(species))
        for species, fcus in state.counts.items()
    ]
    db.connection.executemany("INSERT INTO frame_counts VALUES (?, ?, ?, ?)", counts)


def _lowest_unchecked_scores(flowers: Iterable[Flower]) -> dict[str, float]:
    """Return each species' lowest score among the flowers that nobody has checked."""
    lowest: dict[str, float] = {}
    for flower in flowers:
        if not flower.checked:
            lowest[flower.species] = min(
                flower.certainty, lowest.get(flower.species, 1)
            )
    return lowest


def _frame_row(state: FrameState, certainty: float) -> dict[str, object]:
    frame = state.frame
    position = frame.position
    shown_count = None if state.review else state.count
    return {
        "id": state.id,
        "clock": state.rows(Frame)[0].clock,
        "suffix": frame.suffix,
        "site_id": site_id(state.site),
        "plot_id": plot_id(state.site, state.plot),
        "day": state.taken.date().isoformat(),
        "taken": state.taken.isoformat(timespec="seconds"),
        "clock_trusted": state.clock_trusted,
        "device": frame.device,
        "observer": frame.observer,
        "latitude": position.latitude if position else None,
        "longitude": position.longitude if position else None,
        "accuracy_m": position.accuracy_m if position else None,
        "area_m2": frame.area_m2,
        "area_basis": frame.area_basis,
        "status": state.status,
        "reason": state.reason,
        "left_out": state.left_out,
        "model_id": state.model_id,
        "threshold": shown_count.threshold if shown_count else None,
        "models_tried": len({row.entry.model_id for row in state.rows(Count)}),
        "reviewed": bool(state.review),
        "certainty": certainty,
    }
