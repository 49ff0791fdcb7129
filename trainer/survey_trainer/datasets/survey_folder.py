"""This module reads a survey folder as a dataset."""

from pathlib import Path

import numpy as np

from survey.errors import SurveyError
from survey.geometry import Size
from survey.records.browsing import reviewed_frames
from survey.records.current import FrameState
from survey.records.folder import SurveyFolder
from survey_trainer.datasets.model import Circumstances, Finding, LabelledPhoto


def read_survey(folder: Path, findings: list[Finding]) -> list[LabelledPhoto]:
    """Read the fully reviewed frames, because only they have a box on every flower."""
    survey = SurveyFolder(folder)
    photos = []
    for frame_id in reviewed_frames(survey):
        state = survey.existing(frame_id)
        path = survey.photo_of(state)
        if path.exists():
            photos.append(_labelled_photo(state, path))
        else:
            detail = "freed or not yet synced, so its frame was left out"
            findings.append(Finding("photo not here", path, detail))
    survey.db.close()
    if not photos:
        raise SurveyError(
            f"{folder} has no reviewed frame with its photo; "
            "mark frames reviewed in `survey serve`"
        )
    return photos


def _labelled_photo(state: FrameState, path: Path) -> LabelledPhoto:
    boxes = [flower.box for flower in state.flowers]
    habitat = state.frame.habitat or None
    return LabelledPhoto(
        path=path,
        size=Size(state.frame.width, state.frame.height),
        boxes=np.array(boxes, np.float32).reshape(-1, 4),
        names=tuple(flower.species for flower in state.flowers),
        footprint=state.footprint,
        known=Circumstances(state.taken.date(), habitat, state.site),
    )
