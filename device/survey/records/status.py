"""This module opens a survey and sums up what is logged, counted and unsynced.

It imports very little, not even pydantic, so that `survey status` answers at once.
"""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from survey.errors import DamagedDatabase, SurveyError
from survey.records.database import Database


@dataclass(frozen=True, slots=True)
class Status:
    """A status gives the numbers of frames in each state, and the current model."""

    frames: int = 0
    counted: int = 0
    not_assessed: int = 0
    waiting: int = 0
    left_out: int = 0
    unsynced: int = 0
    """This many frames have a photo that has not left this device."""
    model: str | None = None
    trial_only: bool = False


def is_survey(folder: Path) -> bool:
    """Tell whether a folder holds a survey, or the photos of one."""
    return (folder / "survey.db").exists() or _has_stored_photos(folder)


def _has_stored_photos(folder: Path) -> bool:
    return any(folder.glob(f"photos/??/{'[0-9a-f]' * 64}.*"))


def _has_lost_its_database(folder: Path) -> bool:
    path = folder / "survey.db"
    if not path.exists():
        return _has_stored_photos(folder)
    # The photos' folders remain when all the photos have been freed.
    return path.stat().st_size == 0 and any(folder.glob("photos/[0-9a-f][0-9a-f]"))


def open_database(folder: Path, create: bool = False) -> Database:
    if not create and not is_survey(folder):
        raise SurveyError(
            f"{folder} is not a survey folder: it has no survey.db. "
            "Name one with --data"
        )
    path = folder / "survey.db"
    if _has_lost_its_database(folder):
        # SQLite would start a new database, which would pass for a sound one.
        raise DamagedDatabase(
            f"{path} is empty or missing, though the folder has stored photos"
        )
    return Database(path)


def model_choices(db: Database) -> list[str]:
    """Return the JSON of each `ModelEntry` that chose a model, the current one first.

    Real models come before trial ones, and otherwise the latest choice is first. So
    once a real model is installed, no trial model is current again.
    """
    sql = """
        SELECT body FROM journal WHERE key = 'model'
        ORDER BY json_extract(body, '$.trial_only'), clock DESC, writer DESC"""
    return [body for (body,) in db.execute(sql)]


def read_status(db: Database) -> Status:
    by_status: Counter[str] = Counter()
    left_out = 0
    sql = "SELECT status, left_out, count(*) FROM frames GROUP BY status, left_out"
    for status, why_left_out, frames in db.execute(sql):
        by_status[status] += frames
        if why_left_out:
            left_out += frames
    choices = model_choices(db)
    model = json.loads(choices[0]) if choices else {}
    return Status(
        frames=sum(by_status.values()),
        counted=by_status["counted"],
        not_assessed=by_status["not_assessed"],
        waiting=by_status["waiting"],
        left_out=left_out,
        unsynced=db.value("SELECT count(*) FROM photos WHERE state = 'held'"),
        model=model.get("name"),
        trial_only=model.get("trial_only", False),
    )
