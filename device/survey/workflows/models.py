"""This module chooses the model file that a command uses."""

from pathlib import Path

from survey.models.file import BUILT_IN, ModelFile
from survey.records.folder import SurveyFolder
from survey.records.status import is_survey


def choose_model_file(named: Path | None, folder: Path) -> ModelFile:
    """Return the named model file, or else the survey's, or the built-in one."""
    if named:
        return ModelFile.load(named)
    if is_survey(folder):
        return SurveyFolder(folder).model_file()
    return ModelFile.load(BUILT_IN)
