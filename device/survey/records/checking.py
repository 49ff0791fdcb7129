"""These checks look for damage to a survey folder's database and photos."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from survey.records.database import Database
from survey.records.entries import KINDS
from survey.records.folder import SurveyFolder, sha256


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
    """Compare the photo store with what the records say it holds."""
    sql = "SELECT id, suffix, state FROM frames JOIN photos ON frame_id = id"
    states = {
        survey.photo_path(frame_id, suffix): state
        for frame_id, suffix, state in survey.db.execute(sql)
    }
    expected = [path for path, state in states.items() if state != "freed"]
    with ThreadPoolExecutor(4) as pool:
        problems = [problem for problem in pool.map(photo_problem, expected) if problem]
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


def photo_problem(path: Path) -> str | None:
    """Return a message if a photo is unreadable, or differs from its name's hash."""
    try:
        data = path.read_bytes()
    except OSError as error:
        return f"{path}: {error.strerror}"
    if sha256(data) != path.stem:
        return f"{path} is damaged: its hash has changed"
    return None
