"""Verifying a survey folder against itself."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from survey.records.entries import KINDS
from survey.records.folder import SurveyFolder, sha256


@dataclass(frozen=True, slots=True)
class PhotoCheck:
    verified: int
    freed: int
    problems: list[str]
    unlogged: list[Path]


def database_problems(survey: SurveyFolder) -> Iterator[str]:
    try:
        for (line,) in survey.db.execute("PRAGMA integrity_check").fetchall():
            if line != "ok":
                yield f"{survey.db.path}: {line}"
        for position, kind, body in survey.db.execute(
            "SELECT position, kind, body FROM journal"
        ):
            try:
                KINDS[kind].model_validate_json(body)
            except (KeyError, ValidationError):
                yield f"{survey.db.path}: journal row {position} is damaged"
    except sqlite3.DatabaseError as error:
        yield f"{survey.db.path}: {error}"


def check_photos(survey: SurveyFolder) -> PhotoCheck:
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
        len(expected) - len(problems), len(states) - len(expected), problems, unlogged
    )


def photo_problem(path: Path) -> str | None:
    try:
        return (
            None
            if sha256(path.read_bytes()) == path.stem
            else f"{path} is damaged: its hash has changed"
        )
    except OSError as error:
        return f"{path}: {error.strerror}"
