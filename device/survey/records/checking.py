"""These checks look for damage to a survey folder's database, photos and model."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from survey.errors import Unwritable
from survey.records import stock
from survey.records.database import Database
from survey.records.entries import KINDS
from survey.records.folder import SurveyFolder, lost_model_message, sha256
from survey.records.local_state import PhotoFault
from survey.records.status import name_frames


@dataclass(frozen=True, slots=True)
class PhotoCheck:
    """This is the result of hashing every photo that should be here."""

    verified: int
    freed: int
    problems: list[str]
    unlogged: list[Path]
    """These photos are in the store and belong to no frame, as after a power cut."""


def database_problems(db: Database) -> Iterator[str]:
    """Yield a message for each fault in the database file or in a journal row."""
    try:
        for (line,) in db.execute("PRAGMA integrity_check").fetchall():
            if line != "ok":
                yield f"{db.path}: {line}"
        # As a blob, a body that is no longer UTF-8 can still be fetched.
        sql = "SELECT position, kind, CAST(body AS BLOB) FROM journal"
        for position, kind, body in db.execute(sql):
            try:
                KINDS[kind].model_validate_json(body)
            except (KeyError, ValidationError):
                yield f"{db.path}: journal row {position} is damaged"
    except sqlite3.DatabaseError as error:
        yield f"{db.path}: {error}"


def check_photos(survey: SurveyFolder) -> PhotoCheck:
    """Compare the photo store with what the records say it holds.

    What is found is noted, so that `status` names it and the next sync mends it.
    """
    sql = "SELECT id, suffix, state FROM frames JOIN photos ON frame_id = id"
    states = {
        survey.photo_path(frame_id, suffix): state
        for frame_id, suffix, state in survey.db.execute(sql)
    }
    expected = [path for path, state in states.items() if state != "freed"]
    with ThreadPoolExecutor(4) as pool:
        found = dict(zip(expected, pool.map(photo_problem, expected), strict=True))
    problems = [problem for problem in found.values() if problem]
    findings = {path.stem: _fault(path, problem) for path, problem in found.items()}
    # A disk that cannot be written to can still be checked.
    with suppress(Unwritable):
        stock.note_faults(survey, findings)
    unlogged = [
        path
        for path in sorted(survey.folder.glob("photos/*/[!.]*"))
        if path not in states
    ]
    return PhotoCheck(
        verified=len(expected) - len(problems),
        freed=len(states) - len(expected),
        problems=problems,
        unlogged=unlogged,
    )


def _fault(path: Path, problem: str | None) -> PhotoFault | None:
    if not problem:
        return None
    return "damaged" if path.exists() else "missing"


def lost_file_problems(survey: SurveyFolder) -> Iterator[str]:
    """Yield a message for photos that are nowhere, and for a lost model file."""
    nowhere = [
        frame_id
        for frame_id in stock.lost_photos(survey)
        if not stock.should_be_here(survey, frame_id)
    ]
    if nowhere:
        yield (
            f"neither the rig nor the hub has the photo of {name_frames(nowhere)}; "
            "look in a backup"
        )
    model = stock.lost_model(survey)
    if model:
        yield lost_model_message(model, survey.model_path(model.id))


def photo_problem(path: Path) -> str | None:
    """Return a message if a photo is unreadable, or differs from its name's hash."""
    try:
        data = path.read_bytes()
    except OSError as error:
        return f"{path}: {error.strerror}"
    if sha256(data) != path.stem:
        return f"{path} is damaged: its hash has changed"
    return None
