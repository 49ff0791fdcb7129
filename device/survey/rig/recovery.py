"""Taking in what a crash left between writing a photo and logging it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from survey.durable import PARTIAL_SUFFIX
from survey.errors import NotAssessed
from survey.records.checking import photo_problem
from survey.records.folder import SurveyFolder
from survey.records.plot_list import plot_named
from survey.rig.intake import Intake
from survey.rig.settings import load_settings
from survey.rig.shots import file_shot


def take_in(
    survey: SurveyFolder, unlogged: Sequence[Path]
) -> tuple[list[str], list[str]]:
    """The frames logged, and the problems. They get no plot, which would be a guess. Needs the capture lock."""
    for partial in survey.folder.glob(f"photos/*/.*{PARTIAL_SUFFIX}"):
        partial.unlink()
    intake = Intake(
        survey, load_settings(survey.folder), notes="recovered by survey check"
    )
    frames, problems = [], []
    for path in unlogged:
        try:
            if problem := photo_problem(path):
                problems.append(f"{problem}, and it belongs to no frame")
            elif survey.frame(path.stem):
                survey.set_photo_state(path.stem, "held")
            else:
                shot = replace(file_shot(path), truth={} if survey.local.demo else None)
                frames.append(
                    intake.save(shot, plot_named(survey, None, None)).frame.frame_id
                )
        except NotAssessed as error:
            problems.append(f"{path}: {error}")
    return frames, problems
