"""A survey folder as a dataset: its fully reviewed frames, since only there is every flower boxed."""

from pathlib import Path

import numpy as np

from survey.errors import SurveyError
from survey.geometry import Size
from survey.records.browsing import reviewed_frames
from survey.records.folder import SurveyFolder
from survey_trainer.datasets.model import Circumstances, Finding, LabelledPhoto


def read_survey(folder: Path, findings: list[Finding]) -> list[LabelledPhoto]:
    survey, photos = SurveyFolder(folder), []
    for state in map(survey.existing, reviewed_frames(survey)):
        path, size = survey.photo_of(state), Size(state.frame.width, state.frame.height)
        if not path.exists():
            findings.append(
                Finding(
                    "photo not here",
                    path,
                    "freed or not yet synced, so its frame was left out",
                )
            )
            continue
        boxes = np.array([flower.box for flower in state.flowers], np.float32).reshape(
            -1, 4
        )
        names = tuple(flower.species for flower in state.flowers)
        circumstances = Circumstances(
            state.taken.date(), state.frame.habitat or None, state.site
        )
        photos.append(
            LabelledPhoto(
                path, size, boxes, names, footprint=state.footprint, known=circumstances
            )
        )
    survey.db.close()
    if not photos:
        raise SurveyError(
            f"{folder} has no reviewed frame with its photo; mark frames reviewed in `survey serve`"
        )
    return photos
