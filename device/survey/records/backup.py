"""This module backs up a survey to a copy that is itself a survey folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

from survey.durable import make_folder, sync_folder, write_durably
from survey.errors import SurveyError
from survey.records.folder import SurveyFolder, sha256
from survey.records.holdings import holdings_of, lacking
from survey.records.status import is_survey

PRIVATE_FILES = ("survey.toml", "pairing.json", "server.pem")


def back_up(survey: SurveyFolder, target: Path) -> list[str]:
    """Make or update a backup, and return a message for each file left out of it.

    The database is copied first and put in place last, so the backup never names a
    photo that it lacks.
    """
    _require_safe_target(survey, target)
    make_folder(target)
    snapshot = target / ".survey.db.partial"
    photos = _snapshot_database(survey, snapshot)

    problems = []
    for path in [*photos, *survey.folder.glob("models/*.wfm")]:
        copy = target / path.relative_to(survey.folder)
        if _needs_copying(path, copy) and not _copy_if_intact(path, copy):
            problems.append(f"{path} is missing or damaged")
    for name in PRIVATE_FILES:
        path = survey.folder / name
        if path.exists():
            write_durably(target / name, path.read_bytes(), private=True)

    snapshot.replace(target / "survey.db")
    sync_folder(target)
    return problems


def _snapshot_database(survey: SurveyFolder, snapshot: Path) -> list[Path]:
    """Copy the database, and return the survey's photos that the copy names."""
    snapshot.unlink(missing_ok=True)
    sql = """
        SELECT id, suffix FROM frames JOIN photos ON frame_id = id
        WHERE state != 'freed'"""
    with closing(sqlite3.connect(snapshot)) as copy:
        copy.execute("PRAGMA synchronous = FULL")
        survey.db.connection.backup(copy)
        rows = copy.execute(sql)
        return [survey.photo_path(frame_id, suffix) for frame_id, suffix in rows]


def _needs_copying(path: Path, copy: Path) -> bool:
    if not copy.exists():
        return True
    return path.exists() and copy.stat().st_size != path.stat().st_size


def _copy_if_intact(path: Path, copy: Path) -> bool:
    """Copy a file if it matches the hash in its name, and tell whether it did."""
    if not path.exists():
        return False
    data = path.read_bytes()
    if sha256(data) != path.stem:
        return False
    write_durably(copy, data)
    return True


def _require_safe_target(survey: SurveyFolder, target: Path) -> None:
    """Refuse a target inside the survey, or one whose own records would be lost."""
    if target.resolve().is_relative_to(survey.folder.resolve()):
        raise SurveyError(
            f"{target} is inside the survey folder; back up to another disk"
        )
    if not is_survey(target):
        return
    earlier = SurveyFolder(target)
    has_own_rows = any(lacking(holdings_of(earlier), holdings_of(survey)))
    earlier.db.close()
    # SQLite removes this file when the last connection closes.
    in_use = (target / "survey.db-wal").exists()
    if has_own_rows or in_use:
        raise SurveyError(
            f"{target} is in use, or holds records that this survey lacks; "
            "choose another folder"
        )
