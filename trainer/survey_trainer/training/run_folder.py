"""A training run's folder, which lets a killed run resume and keeps a finished one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from survey.errors import SurveyError
from survey_trainer.datasets.model import (
    RUN_ID_NAME,
    VALIDATION_NAME,
    LabelledPhoto,
    thinned,
)
from survey_trainer.datasets.writer import write_coco
from survey_trainer.networks.checkpoint import CHECKPOINT_NAME, Checkpoint
from survey_trainer.training.loop import RESUME_NAME

SUBSET_NAME = "subset.json"
"""Holds the tiles that balancing chose for this run."""
PARITY_MEGAPIXELS = 100


def claim(folder: Path, photos: Sequence[LabelledPhoto], settings: object) -> None:
    """Refuses a folder with a finished run, or one begun with other data or settings."""
    if (folder / CHECKPOINT_NAME).exists():
        raise SurveyError(
            f"{folder} already holds a finished run; choose another --out"
        )
    data = [
        (photo.path.name, photo.names, photo.boxes.tobytes(), photo.footprint)
        for photo in photos
    ]
    run_id = hashlib.sha256(repr((settings, data)).encode()).hexdigest()
    id_file = folder / RUN_ID_NAME
    if id_file.exists() and id_file.read_text() == run_id:
        return
    if (folder / RESUME_NAME).exists():
        raise SurveyError(
            f"{folder} holds an unfinished run with other data or settings; "
            "choose another --out"
        )
    (folder / SUBSET_NAME).unlink(missing_ok=True)
    id_file.write_text(run_id)


def finish(folder: Path, result: Checkpoint, valid: Sequence[LabelledPhoto]) -> None:
    """Saves the checkpoint, and a sample of validation photos for the parity gate."""
    sample = thinned(valid, result.card.pixels_per_m2, PARITY_MEGAPIXELS)
    write_coco(sample, folder / VALIDATION_NAME)
    result.save(folder / CHECKPOINT_NAME)
    (folder / RESUME_NAME).unlink()
