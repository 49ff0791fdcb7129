"""This module opens a survey and sums up what is logged, counted and unsynced.

It imports very little, not even pydantic, so that `survey status` answers at once.
"""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from survey.errors import DamagedDatabase, SurveyError
from survey.records.database import Database
from survey.records.local_state import LocalState

MAX_FRAMES_NAMED = 10


@dataclass(frozen=True, slots=True)
class Status:
    """A status gives the numbers of frames in each state, and the current model."""

    frames: int = 0
    counted: int = 0
    not_assessed: int = 0
    waiting: int = 0
    left_out: int = 0
    unsynced: int = 0
    """This many frames have a photo that has not left this device.

    The photos that it took in from rigs count too, if it has a hub of its own.
    """
    model: str | None = None
    trial_only: bool = False
    conflicts: int = 0
    """Copies of the survey disagree on this many things that nobody has settled."""
    awaited_photos: int = 0
    """This many frames have arrived from a rig without their photo, so far."""
    lost_photos: tuple[str, ...] = ()
    """No sound photo of these frames was found by the last check, sync or free."""


def name_frames(frame_ids: Collection[str]) -> str:
    """Return words such as "2 frames: 3f2a9c01b7de, 90c1e44a0d52" for a message."""
    names = [frame_id[:12] for frame_id in sorted(frame_ids)[:MAX_FRAMES_NAMED]]
    if len(frame_ids) > MAX_FRAMES_NAMED:
        names.append("and more, which --json lists")
    noun = "frame" if len(frame_ids) == 1 else "frames"
    return f"{len(frame_ids):,} {noun}: {', '.join(names)}"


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


def count_conflicts(db: Database) -> int:
    return db.value("SELECT sum(conflicts) FROM conflicts") or 0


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
    local = LocalState(db)
    lost = local.lost_photos or {}
    return Status(
        frames=sum(by_status.values()),
        counted=by_status["counted"],
        not_assessed=by_status["not_assessed"],
        waiting=by_status["waiting"],
        left_out=left_out,
        unsynced=_unsynced(db, is_relay=bool(local.last_peer)),
        model=model.get("name"),
        trial_only=model.get("trial_only", False),
        conflicts=count_conflicts(db),
        awaited_photos=sum(by_status.values()) - _arrived_or_lost(db, lost),
        lost_photos=tuple(sorted(lost)),
    )


def _unsynced(db: Database, is_relay: bool) -> int:
    sql = "SELECT count(*) FROM photos WHERE state = ?"
    states = ["held", "collected"] if is_relay else ["held"]
    return sum(db.value(sql, [state]) for state in states)


def _arrived_or_lost(db: Database, lost: Collection[str]) -> int:
    sql = """
        SELECT (SELECT count(*) FROM photos) + count(*) FROM json_each(?)
        WHERE value NOT IN (SELECT frame_id FROM photos)"""
    return db.value(sql, [json.dumps(list(lost))])
