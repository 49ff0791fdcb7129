"""What the office pages list. Each query stays quick at 100,000 frames."""

import sqlite3
from datetime import date

from survey.records.folder import SurveyFolder
from survey.records.queries import Scope

_TO_REVIEW = "status = 'counted' AND left_out IS NULL AND reviewed = 0"
_PHOTO_HERE = "state IN ('held', 'sent', 'confirmed', 'collected')"
FEW_PHOTOS = 10_000


def site_overview(survey: SurveyFolder) -> list[sqlite3.Row]:
    sql = "SELECT site_id, count(*) AS frames, min(day) AS first_day, max(day) AS last_day FROM frames GROUP BY site_id"
    return survey.db.execute(sql).fetchall()


def recent_since(survey: SurveyFolder, scope: Scope, frames: int) -> date | None:
    """The day from which the scope has at most that many frames; None if all of it does."""
    where, values = scope.where(survey)
    days = survey.db.execute(
        f"SELECT day, count(*) FROM frames WHERE {where} GROUP BY day ORDER BY day DESC",
        values,
    )
    since = None
    for day, number in days.fetchall():
        frames -= number
        if frames < 0 and since:
            return date.fromisoformat(since)
        since = day
    return None


def review_queue(survey: SurveyFolder, limit: int) -> list[sqlite3.Row]:
    """The least certain first: by the lowest score among a frame's unchecked flowers."""
    tables = _with_photos(survey, "frames", "frames_by_status")
    sql = f"""SELECT *, (SELECT total(fcus) FROM frame_counts WHERE frame_id = id) AS fcus FROM frames
              WHERE id IN (SELECT id FROM {tables} ON frame_id = id WHERE {_TO_REVIEW} AND {_PHOTO_HERE}
                           ORDER BY certainty, id LIMIT ?)
              ORDER BY certainty, id"""
    return survey.db.execute(sql, [limit]).fetchall()


def awaiting_a_ruling(survey: SurveyFolder, limit: int) -> list[sqlite3.Row]:
    sql = """SELECT *, (SELECT total(fcus) FROM frame_counts WHERE frame_id = id) AS fcus
             FROM frames WHERE status = 'counted' AND left_out = 'doubtful' LIMIT ?"""
    return survey.db.execute(sql, [limit]).fetchall()


def species_counted(survey: SurveyFolder) -> list[str]:
    """By hopping through the index, which DISTINCT would read whole."""
    names: list[str] = []
    sql = "SELECT min(species) FROM frame_counts WHERE species > ?"
    while name := survey.db.value(sql, [names[-1] if names else ""]):
        names.append(name)
    return names


def most_doubtful_frames(survey: SurveyFolder, species: str, limit: int) -> list[str]:
    tables = _with_photos(survey, "frame_counts", "frame_counts_by_species")
    sql = f"""SELECT id FROM {tables} USING (frame_id) CROSS JOIN frames ON id = frame_id
              WHERE species = ? AND lowest_score IS NOT NULL AND {_PHOTO_HERE} AND left_out IS NULL
              ORDER BY lowest_score LIMIT ?"""
    return [frame_id for (frame_id,) in survey.db.execute(sql, [species, limit])]


def reviewed_frames(survey: SurveyFolder) -> list[str]:
    sql = "SELECT id FROM frames WHERE status = 'counted' AND left_out IS NULL AND reviewed ORDER BY clock"
    return [frame_id for (frame_id,) in survey.db.execute(sql)]


def _with_photos(survey: SurveyFolder, table: str, index: str) -> str:
    """A join in the quicker order: walking an index until enough frames have a photo is slow when few do."""
    many = survey.db.value(
        f"SELECT 1 FROM photos WHERE {_PHOTO_HERE} LIMIT 1 OFFSET ?", [FEW_PHOTOS]
    )
    return (
        f"{table} INDEXED BY {index} CROSS JOIN photos"
        if many
        else f"photos CROSS JOIN {table}"
    )
