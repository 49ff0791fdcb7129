"""This module verifies a survey folder, and recovers what a crash left unlogged."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from survey.durable import PARTIAL_SUFFIX
from survey.errors import DamagedDatabase, NotAssessed, SurveyError
from survey.records.checking import (
    check_photos,
    database_problems,
    lost_file_problems,
    photo_problem,
)
from survey.records.entries import RECOVERED_NOTE
from survey.records.folder import SurveyFolder
from survey.records.plot_list import plot_named
from survey.records.salvage import Salvage, salvage
from survey.records.stock import awaited_photos, lost_photos
from survey.rig.intake import Intake
from survey.rig.lock import capture_lock
from survey.rig.settings import load_settings
from survey.rig.shots import file_shot

MAX_DAMAGE_LINES = 20


@dataclass(slots=True)
class CheckOutcome:
    """What a check found among a survey's photos."""

    verified: int
    freed: int
    recovered: list[str] = field(default_factory=list)
    """The ids of the frames that the check logged."""
    problems: list[str] = field(default_factory=list)
    salvage: Salvage | None = None
    """What was done about a damaged database."""
    awaited_photos: list[str] = field(default_factory=list)
    """The ids of the frames that have arrived from a rig without their photo."""
    lost_photos: list[str] = field(default_factory=list)
    """The ids of the frames of which no sound photo is known."""


def check_survey(folder: Path, rebuild: bool = False) -> CheckOutcome:
    """Verify the database and every photo, and log the photos that have no frame.

    A damaged database raises `DamagedDatabase`, or is salvaged with `rebuild`. That
    also derives the current counts again from the journal.
    """
    try:
        survey = _open_sound(folder)
    except DamagedDatabase:
        if not rebuild:
            raise
        with capture_lock(folder):
            salvaged = salvage(folder)
        outcome = _check_files(SurveyFolder(folder))
        outcome.salvage = salvaged
        return outcome
    if rebuild:
        survey.rebuild()
    return _check_files(survey)


def _open_sound(folder: Path) -> SurveyFolder:
    survey = SurveyFolder(folder)
    damage = list(database_problems(survey.db))
    if damage:
        survey.db.close()
        lines = "\n".join(damage).splitlines()
        raise DamagedDatabase("\n".join(lines[:MAX_DAMAGE_LINES]))
    return survey


def _check_files(survey: SurveyFolder) -> CheckOutcome:
    photos = check_photos(survey)
    outcome = CheckOutcome(photos.verified, photos.freed, problems=photos.problems)
    try:
        # A capture that is running also has photos that are not logged yet.
        with capture_lock(survey.folder):
            _recover(survey, photos.unlogged, outcome)
    except (SurveyError, OSError) as error:
        if photos.unlogged:
            outcome.problems.append(f"unlogged photos were not taken in: {error}")
    outcome.problems += lost_file_problems(survey)
    outcome.awaited_photos = awaited_photos(survey)
    outcome.lost_photos = sorted(lost_photos(survey))
    return outcome


def _recover(
    survey: SurveyFolder, unlogged: Sequence[Path], outcome: CheckOutcome
) -> None:
    """Delete half-written photos, and log whole ones.

    The new frames get no plot, because that would be a guess.
    """
    for half_written in survey.folder.glob(f"photos/*/.*{PARTIAL_SUFFIX}"):
        half_written.unlink()
    settings = load_settings(survey.folder)
    intake = Intake(survey, settings, notes=RECOVERED_NOTE)
    for path in unlogged:
        problem = photo_problem(path)
        if problem:
            outcome.problems.append(f"{problem}, and it belongs to no frame")
            continue
        # A stored photo is named after its frame's id.
        if survey.frame(path.stem):
            survey.set_photo_state(path.stem, "held")
            continue
        shot = file_shot(path)
        if survey.local.demo:
            # A shot with true counts is a demo frame, the only kind this folder takes.
            shot = replace(shot, truth={})
        try:
            saved = intake.save(shot, plot_named(survey, None, None))
        except NotAssessed as error:
            outcome.problems.append(f"{path}: {error}")
        else:
            outcome.recovered.append(saved.frame.frame_id)
