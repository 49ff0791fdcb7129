"""These queries fill the office pages' lists. Each stays quick at 100,000 frames."""

import sqlite3
from datetime import date

from survey.records.folder import SurveyFolder
from survey.records.queries import TOTAL_FCUS, Scope

_TO_REVIEW = "status = 'counted' AND left_out IS NULL AND reviewed = 0"
_PHOTO_HERE = "state IN ('held', 'sent', 'confirmed', 'collected')"
FEW_PHOTOS = 10_000


def site_overview(survey: SurveyFolder) -> list[sqlite3.Row]:
    """Return each site's number of frames, and its first and last day."""
    sql = """
        SELECT site_id, count(*) AS frames, min(day) AS first_day, max(day) AS last_day
        FROM frames GROUP BY site_id"""
    return survey.db.execute(sql).fetchall()


def recent_since(survey: SurveyFolder, scope: Scope, frames: int) -> date | None:
    """Return the first of the latest days that hold at most `frames` frames in all.

    The last day is always included. The result is None if no day needs to be cut.
    """
    where, values = scope.where(survey)
    sql = f"""
        SELECT day, count(*) FROM frames WHERE {where}
        GROUP BY day ORDER BY day DESC"""
    since = None
    total = 0
    for day, frames_that_day in survey.db.execute(sql, values).fetchall():
        total += frames_that_day
        if total > frames and since:
            return date.fromisoformat(since)
        since = day
    return None


def review_queue(survey: SurveyFolder, limit: int) -> list[sqlite3.Row]:
    """Return the frames to review, the least certain first.

    A frame's certainty is the lowest score among its unchecked flowers.
    """
    tables = _with_photos(survey, "frames", "frames_by_status")
    sql = f"""
        SELECT *, {TOTAL_FCUS} FROM frames
        WHERE id IN (
            SELECT id FROM {tables} ON frame_id = id
            WHERE {_TO_REVIEW} AND {_PHOTO_HERE}
            ORDER BY certainty, id LIMIT ?
        )
        ORDER BY certainty, id"""
    return survey.db.execute(sql, [limit]).fetchall()


def awaiting_a_ruling(survey: SurveyFolder, limit: int) -> list[sqlite3.Row]:
    """Return counted frames that stay out of the totals until someone accepts them."""
    sql = f"""
        SELECT *, {TOTAL_FCUS} FROM frames
        WHERE status = 'counted' AND left_out = 'doubtful' LIMIT ?"""
    return survey.db.execute(sql, [limit]).fetchall()


def keys_in_conflict(survey: SurveyFolder) -> list[str]:
    """Return the keys of the species, sites, plots and then frames with conflicts."""
    sql = """
        SELECT key FROM conflicts
        ORDER BY key NOT LIKE 'species %', length(key), key"""
    return [key for (key,) in survey.db.execute(sql)]


def species_counted(survey: SurveyFolder) -> list[str]:
    """Return every species that has a count, in order.

    This skips through the index from name to name. DISTINCT would read all of it.
    """
    names: list[str] = []
    sql = "SELECT min(species) FROM frame_counts WHERE species > ?"
    name = survey.db.value(sql, [""])
    while name:
        names.append(name)
        name = survey.db.value(sql, [name])
    return names


def most_doubtful_frames(survey: SurveyFolder, species: str, limit: int) -> list[str]:
    """Return the frames with the lowest-scoring unchecked flowers of one species."""
    tables = _with_photos(survey, "frame_counts", "frame_counts_by_species")
    sql = f"""
        SELECT id FROM {tables} USING (frame_id) CROSS JOIN frames ON id = frame_id
        WHERE species = ? AND lowest_score IS NOT NULL
        AND {_PHOTO_HERE} AND left_out IS NULL
        ORDER BY lowest_score LIMIT ?"""
    return [frame_id for (frame_id,) in survey.db.execute(sql, [species, limit])]


def reviewed_frames(survey: SurveyFolder) -> list[str]:
    """Return the reviewed frames that are in the totals, oldest first."""
    sql = """
        SELECT id FROM frames WHERE status = 'counted' AND left_out IS NULL AND reviewed
        ORDER BY clock"""
    return [frame_id for (frame_id,) in survey.db.execute(sql)]


def _with_photos(survey: SurveyFolder, table: str, index: str) -> str:
    """Return SQL that joins a table with `photos`, in whichever order is quicker.

    If many photos are here, walking the table's index soon finds enough frames with
    one. If few are, it is quicker to start from those photos.
    """
    sql = f"SELECT 1 FROM photos WHERE {_PHOTO_HERE} LIMIT 1 OFFSET ?"
    many_photos = survey.db.value(sql, [FEW_PHOTOS])
    if many_photos:
        return f"{table} INDEXED BY {index} CROSS JOIN photos"
    return f"photos CROSS JOIN {table}"
