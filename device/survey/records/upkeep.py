"""Freeing space, and backing up."""

import sqlite3
from contextlib import closing
from pathlib import Path

from survey.durable import make_folder, sync_folder, write_durably
from survey.errors import SurveyError
from survey.records.exchange import (
    change_photo_states,
    holdings_of,
    lacking,
    photos_in_state,
)
from survey.records.folder import SurveyFolder, sha256
from survey.records.status import is_survey


def free_photos(survey: SurveyFolder) -> tuple[int, int]:
    """Deletes the photos that a hub has confirmed by hash. Returns how many, and their bytes."""
    change_photo_states(
        survey,
        list(photos_in_state(survey, "confirmed", counted_only=True)),
        ["confirmed"],
        "freed",
    )
    sizes = []
    for frame_id, suffix in photos_in_state(
        survey, "freed"
    ).items():  # Also what an interrupted run left.
        if (path := survey.photo_path(frame_id, suffix)).exists():
            sizes.append(path.stat().st_size)
            path.unlink()
    return len(sizes), sum(sizes)


def back_up(survey: SurveyFolder, target: Path) -> list[str]:
    """Makes or updates a copy that is itself a survey folder. Returns the files that could not be copied.

    The database is copied first and put in place last, so the backup never names a photo that it lacks.
    """
    _require_safe(survey, target)
    make_folder(target)
    snapshot = target / ".survey.db.partial"
    snapshot.unlink(missing_ok=True)
    with closing(sqlite3.connect(snapshot)) as copy:
        copy.execute("PRAGMA synchronous = FULL")
        survey.db.connection.backup(copy)
        sql = "SELECT id, suffix FROM frames JOIN photos ON frame_id = id WHERE state != 'freed'"
        photos = [
            survey.photo_path(frame_id, suffix)
            for frame_id, suffix in copy.execute(sql)
        ]
    problems = []
    for path in [*photos, *survey.folder.glob("models/*.wfm")]:
        there = target / path.relative_to(survey.folder)
        if not there.exists() or (
            path.exists() and there.stat().st_size != path.stat().st_size
        ):
            if path.exists() and sha256(data := path.read_bytes()) == path.stem:
                write_durably(there, data)
            else:
                problems.append(f"{path} is missing or damaged")
    for path in (
        survey.folder / name for name in ("survey.toml", "pairing.json", "server.pem")
    ):
        if path.exists():
            write_durably(target / path.name, path.read_bytes(), private=True)
    snapshot.replace(target / "survey.db")
    sync_folder(target)
    return problems


def _require_safe(survey: SurveyFolder, target: Path) -> None:
    if target.resolve().is_relative_to(survey.folder.resolve()):
        raise SurveyError(
            f"{target} is inside the survey folder; back up to another disk"
        )
    if is_survey(target):
        earlier = SurveyFolder(target)
        own_rows = any(lacking(holdings_of(earlier), holdings_of(survey)))
        earlier.db.close()
        if own_rows or (target / "survey.db-wal").exists():
            raise SurveyError(
                f"{target} is in use, or holds records that this survey lacks; choose another folder"
            )
