"""This module keeps track of which photos and models this copy has in a sound state.

A photo is *lost* if this copy should have it and its file is missing or damaged, or
if this copy and the one that it relied on both lack it. Whatever finds that out notes
it in the local state, from where `status` names it and sync mends it.
"""

import hashlib
import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from survey.records.entries import ModelEntry
from survey.records.exchange import suffix_of
from survey.records.folder import SurveyFolder
from survey.records.local_state import PhotoFault

SPOT_CHECK_PHOTOS = 100
SPOT_CHECK_BYTES = 32 << 20
"""A spot check stops at either limit, so that a sync with nothing new stays quick."""


def is_sound(path: Path, digest: str) -> bool:
    """Tell whether a file has this SHA-256, as read from the disk and not its cache."""
    found = hashlib.sha256()
    try:
        with path.open("rb") as file:
            if hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while chunk := file.read(1 << 20):
                found.update(chunk)
    except OSError:
        return False
    return found.hexdigest() == digest


def lost_photos(survey: SurveyFolder) -> dict[str, PhotoFault]:
    """Return the ids of the frames whose photo is known to be lost, with the fault."""
    return survey.local.lost_photos or {}


def note_faults(
    survey: SurveyFolder, findings: Mapping[str, PhotoFault | None]
) -> None:
    """Record what is wrong with these photos. None means that a photo is not lost."""
    known = lost_photos(survey)
    if all(known.get(frame_id) == fault for frame_id, fault in findings.items()):
        return
    with survey.db.transaction():
        merged = {**lost_photos(survey), **findings}
        survey.local.lost_photos = {
            frame_id: fault for frame_id, fault in merged.items() if fault
        }


def should_be_here(survey: SurveyFolder, frame_id: str) -> bool:
    """Tell whether a photo has been stored here, and has not been freed."""
    return survey.photo_state(frame_id) not in (None, "freed")


def stored_path(survey: SurveyFolder, frame_id: str) -> Path:
    """Return where the photo of a logged frame belongs."""
    return survey.photo_path(frame_id, suffix_of(survey, frame_id) or "")


def verify_photos(survey: SurveyFolder, frame_ids: Iterable[str]) -> list[str]:
    """Hash these photos now, note any that are lost, and return the sound ones."""
    findings: dict[str, PhotoFault | None] = {}
    for frame_id in frame_ids:
        if not should_be_here(survey, frame_id):
            continue
        path = stored_path(survey, frame_id)
        if is_sound(path, frame_id):
            findings[frame_id] = None
        else:
            findings[frame_id] = "damaged" if path.exists() else "missing"
    note_faults(survey, findings)
    return [frame_id for frame_id, fault in findings.items() if not fault]


def take_stock(survey: SurveyFolder) -> None:
    """Find every photo that is missing, and hash a few that are chosen at random.

    Hashing them all, as `survey check` does, would take hours in a large survey.
    """
    names = [
        name
        for folder in survey.folder.glob("photos/??")
        for name in os.listdir(folder)  # noqa: PTH208 (a Path for each is slow)
    ]
    expected = survey.db.value("SELECT count(*) FROM photos WHERE state != 'freed'")
    if len(names) != expected or lost_photos(survey):
        _compare_with_records(survey, {name.partition(".")[0] for name in names})
    verify_photos(survey, _spot_check_sample(survey))


def _compare_with_records(survey: SurveyFolder, on_disk: set[str]) -> None:
    """Bring the records into line with which files the photo store holds."""
    sql = "SELECT frame_id FROM photos WHERE state != 'freed'"
    expected = {frame_id for (frame_id,) in survey.db.execute(sql)}
    # A photo may have been stored or freed since the listing, so look at each again.
    verify_photos(survey, expected - on_disk)
    back_again = [
        frame_id
        for frame_id, fault in lost_photos(survey).items()
        if fault == "missing" and frame_id in on_disk and frame_id in expected
    ]
    note_faults(survey, dict.fromkeys(back_again))
    # A backup that is restored over a folder leaves photos that it does not name.
    for frame_id in on_disk - expected:
        if is_sound(stored_path(survey, frame_id), frame_id):
            survey.set_photo_state(frame_id, "collected")


def _spot_check_sample(survey: SurveyFolder) -> list[str]:
    """Return the photos that follow a random id, going round from the last one."""
    start = secrets.token_hex(32)
    frame_ids: list[str] = []
    for side in (">=", "<"):
        sql = f"""
            SELECT frame_id FROM photos WHERE frame_id {side} ? AND +state != 'freed'
            ORDER BY frame_id LIMIT ?"""
        rows = survey.db.execute(sql, [start, SPOT_CHECK_PHOTOS - len(frame_ids)])
        frame_ids += [frame_id for (frame_id,) in rows]

    sample = []
    size_bytes = 0
    for frame_id in frame_ids:
        path = stored_path(survey, frame_id)
        size_bytes += path.stat().st_size if path.exists() else 0
        sample.append(frame_id)
        if size_bytes >= SPOT_CHECK_BYTES:
            break
    return sample


def awaited_photos(survey: SurveyFolder) -> list[str]:
    """Return the frames whose photo has never arrived, and is not known to be lost."""
    sql = "SELECT (SELECT count(*) FROM frames) = (SELECT count(*) FROM photos)"
    if survey.db.value(sql):
        return []
    lost = lost_photos(survey)
    sql = "SELECT id FROM frames EXCEPT SELECT frame_id FROM photos"
    return [frame_id for (frame_id,) in survey.db.execute(sql) if frame_id not in lost]


def lost_model(survey: SurveyFolder) -> ModelEntry | None:
    """Return the current real model, if its file is missing or damaged."""
    model = survey.current_model()
    if not model or model.trial_only:
        return None
    return None if is_sound(survey.model_path(model.id), model.id) else model
