"""These queries pick the rows and photos that a sync sends, and track those photos."""

from collections.abc import Iterable, Iterator, Sequence

from survey.records.database import placeholders
from survey.records.entries import CORRECTIONS, DESCRIPTIONS, MODEL_CHOICE_KEY
from survey.records.folder import PhotoState, SurveyFolder
from survey.records.holdings import Holdings, Run, holds
from survey.records.journal import JournalRow

ROWS_PER_READ = 500
"""A long read over a slow link would keep SQLite's write-ahead log growing."""
_SELECT_ROWS = "SELECT writer, seq, clock, kind, key, body FROM journal"


def rows_for_hub(survey: SurveyFolder, runs: Iterable[Run]) -> Iterator[JournalRow]:
    """Yield the rows of these runs, except this copy's own choices of a model."""
    sql = f"""
        {_SELECT_ROWS} WHERE writer = ? AND seq BETWEEN ? AND ? AND key != ?
        ORDER BY seq"""
    for writer, first, last in runs:
        for start in range(first, last + 1, ROWS_PER_READ):
            end = min(last, start + ROWS_PER_READ - 1)
            values = [writer, start, end, MODEL_CHOICE_KEY]
            for row in survey.db.execute(sql, values).fetchall():
                yield JournalRow(*row)


def rows_for_rig(
    survey: SurveyFolder, theirs: Holdings, all_frames: bool = False
) -> Iterator[JournalRow]:
    """Yield the descriptions, corrections and fixed counts that a rig lacks.

    A rig gets only the rows about frames that it has logged, unless `all_frames` is
    set, as for a stick that any rig may read.
    """
    kinds = DESCRIPTIONS + CORRECTIONS
    sql = f"""
        SELECT position, writer, seq, kind, key FROM journal
        WHERE kind IN ({placeholders(kinds)})"""
    # The counts go first, so that a sync that is cut leaves no fix without its count.
    offered = [*_fixed_counts(survey), *survey.db.execute(sql, kinds).fetchall()]
    for position, writer, seq, kind, key in offered:
        if holds(theirs, writer, seq):
            continue
        if all_frames or kind in DESCRIPTIONS or holds_frame(survey, theirs, key):
            rows = survey.db.execute(f"{_SELECT_ROWS} WHERE position = ?", [position])
            yield JournalRow(*rows.fetchall()[0])


def _fixed_counts(survey: SurveyFolder) -> list[tuple[int, str, int, str, str]]:
    """Return the position, writer, seq, kind and key of each count that a fix names.

    Without that count, a rig cannot tell a deleted duplicate from the flower under it.
    A fix of format 1 has no `made_on`, but a flower's first fix supersedes its count.
    """
    sql = """
        SELECT position, writer, seq, kind, key FROM (
            SELECT DISTINCT key AS frame_id, coalesce(
                json_extract(body, '$.made_on'), json_extract(body, '$.supersedes')
            ) AS source
            FROM journal WHERE kind = 'flower'
        ) CROSS JOIN journal ON key = frame_id
        WHERE +kind = 'count' AND writer || ':' || seq = source"""
    return survey.db.execute(sql).fetchall()


def holds_frame(survey: SurveyFolder, theirs: Holdings, frame_id: str) -> bool:
    """Tell whether another copy has logged a frame."""
    sql = "SELECT writer, seq FROM journal WHERE key = ? AND +kind = 'frame'"
    rows = survey.db.execute(sql, [frame_id]).fetchall()
    return any(holds(theirs, writer, seq) for writer, seq in rows)


def first_frame_row(survey: SurveyFolder, frame_id: str) -> JournalRow | None:
    """Return the row through which this copy first learnt of a frame."""
    sql = f"{_SELECT_ROWS} WHERE key = ? AND +kind = 'frame' ORDER BY +position LIMIT 1"
    rows = survey.db.execute(sql, [frame_id]).fetchall()
    return JournalRow(*rows[0]) if rows else None


def suffix_of(survey: SurveyFolder, frame_id: str) -> str | None:
    """Return the file suffix of a frame's photo, or None if it is not logged here."""
    return survey.db.value("SELECT suffix FROM frames WHERE id = ?", [frame_id])


def photos_in_state(
    survey: SurveyFolder, *states: PhotoState, counted_only: bool = False
) -> dict[str, str]:
    """Map frame ids to suffixes for the photos in any of these states, oldest first.

    With `counted_only`, the frames that still wait for a count are left out.
    """
    condition = f"state IN ({placeholders(states)})"
    if counted_only:
        condition += " AND status != 'waiting'"
    sql = f"""
        SELECT id, suffix FROM photos CROSS JOIN frames ON id = frame_id
        WHERE {condition} ORDER BY clock"""
    return dict(survey.db.execute(sql, states).fetchall())


def has_photos_in_state(survey: SurveyFolder, *states: PhotoState) -> bool:
    """Tell whether any photo is in one of these states."""
    sql = f"SELECT 1 FROM photos WHERE state IN ({placeholders(states)}) LIMIT 1"
    return bool(survey.db.value(sql, states))


def has_frames_of_others(survey: SurveyFolder) -> bool:
    """Tell whether any frame came from another copy, with its photo or without."""
    sql = """
        SELECT 1 FROM frames LEFT JOIN photos ON frame_id = id
        WHERE state IS NULL OR state = 'collected' LIMIT 1"""
    return bool(survey.db.value(sql))


def change_photo_states(
    survey: SurveyFolder,
    frame_ids: Sequence[str],
    before: Sequence[PhotoState],
    after: PhotoState,
) -> None:
    """Set these photos' state to `after`, wherever it is now one of `before`."""
    if not frame_ids:
        return
    sql = f"""
        UPDATE photos SET state = ?
        WHERE frame_id = ? AND state IN ({placeholders(before)})"""
    with survey.db.transaction():
        survey.db.connection.executemany(
            sql, [(after, frame_id, *before) for frame_id in frame_ids]
        )
