"""This module backs up a survey to a copy that is itself a survey folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

from survey.durable import (
    copy_durably,
    make_folder,
    sync_folder,
    why_unwritable,
    write_durably,
)
from survey.errors import DamagedDatabase, SurveyError
from survey.records.checking import database_problems, photo_problem
from survey.records.database import Database
from survey.records.folder import SurveyFolder
from survey.records.holdings import holdings_of, lacking
from survey.records.salvage import keep_damaged
from survey.records.snapshot import wal_of

PRIVATE_FILES = ("survey.toml", "pairing.json", "server.pem")
PREVIOUS_DATABASE = "survey.db.previous"


def back_up(survey: SurveyFolder, target: Path) -> list[str]:
    """Make or update a backup, and return a message for each file left out of it.

    The database is copied and verified first, and put in place last. So the backup
    never names a photo that it lacks, and damage never replaces a sound backup.
    """
    if target.resolve().is_relative_to(survey.folder.resolve()):
        raise SurveyError(
            f"{target} is inside the survey folder; back up to another disk"
        )
    make_folder(target)
    partial = target / ".survey.db.partial"
    try:
        _copy_database(survey, partial)
        photos = _verified_photo_list(survey, partial)
        replaces_sound_backup = _holds_sound_backup(target, survey)
        problems = _copy_files(survey, photos, target)
        _put_in_place(partial, target / "survey.db", replaces_sound_backup)
    except (sqlite3.OperationalError, OSError) as error:
        cause = why_unwritable(target, error) or error
        raise SurveyError(
            f"the backup in {target} was not brought up to date: {cause}"
        ) from error
    finally:
        if partial.exists():
            partial.unlink()
    return problems


def _copy_database(survey: SurveyFolder, partial: Path) -> None:
    partial.unlink(missing_ok=True)
    with closing(sqlite3.connect(partial)) as copy:
        copy.execute("PRAGMA synchronous = FULL")
        survey.db.connection.backup(copy)
        copy.execute("PRAGMA journal_mode = WAL")


def _verified_photo_list(survey: SurveyFolder, partial: Path) -> list[Path]:
    """Verify the copied database, and return the survey's photos that it names."""
    sql = """
        SELECT id, suffix FROM frames JOIN photos ON frame_id = id
        WHERE state != 'freed'"""
    with closing(Database(partial)) as copy:
        if any(database_problems(copy)):
            raise DamagedDatabase(
                f"{survey.db.path} is damaged, "
                f"so the backup in {partial.parent} is left as it was"
            )
        rows = copy.execute(sql)
        return [survey.photo_path(frame_id, suffix) for frame_id, suffix in rows]


def _holds_sound_backup(target: Path, survey: SurveyFolder) -> bool:
    """Tell whether the target has a sound database. Refuse if it must not be lost."""
    path = target / "survey.db"
    if not path.exists():
        # SQLite would apply this log to the new database, and so damage it.
        if wal_of(path).exists():
            raise SurveyError(
                f"{wal_of(path)} is left from an earlier database, and would damage "
                "the backup; move it away, or choose another folder"
            )
        return False
    is_sound = False
    has_own_rows = False
    try:
        earlier = SurveyFolder(target)
    except DamagedDatabase:
        pass
    else:
        with closing(earlier.db):
            is_sound = not any(database_problems(earlier.db))
            if is_sound:
                has_own_rows = any(lacking(holdings_of(earlier), holdings_of(survey)))
    # SQLite removes the log when the last connection closes.
    if has_own_rows or wal_of(path).exists():
        raise SurveyError(
            f"{target} is in use, or holds records that this survey lacks; "
            "choose another folder"
        )
    return is_sound


def _copy_files(survey: SurveyFolder, photos: list[Path], target: Path) -> list[str]:
    """Copy what the backup lacks or holds damaged, and name what cannot be copied."""
    problems = []
    for path in [*photos, *survey.folder.glob("models/*.wfm")]:
        copy = target / path.relative_to(survey.folder)
        if not photo_problem(copy):
            continue
        if photo_problem(path):
            problems.append(f"{path} is missing or damaged")
        else:
            write_durably(copy, path.read_bytes())
    for name in PRIVATE_FILES:
        path = survey.folder / name
        if path.exists():
            write_durably(target / name, path.read_bytes(), private=True)
    return problems


def _put_in_place(partial: Path, path: Path, replaces_sound_backup: bool) -> None:
    """Make the new copy the backup's database, and keep the one that it replaces."""
    if replaces_sound_backup:
        copy_durably(path, path.with_name(PREVIOUS_DATABASE))
    elif path.exists():
        keep_damaged(path)
    partial.replace(path)
    sync_folder(path.parent)
