"""This module reads datasets in any supported format. Start here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from survey.errors import NotAssessed, SurveyError
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo, find_photos
from survey.names import OTHER_FLOWER, UNKNOWN_FLOWER, species_key, species_name
from survey.records.status import is_survey
from survey_trainer.datasets.label_files import read_label_files
from survey_trainer.datasets.model import (
    MISSING_PHOTO,
    BadLabels,
    Dataset,
    Finding,
    LabelledPhoto,
    boxes_per_species,
)
from survey_trainer.datasets.split_lists import split_of_folder_name


def read_datasets(
    paths: Sequence[Path], area_m2: float | None = None, need_photos: bool = True
) -> Dataset:
    """Read folders, label files and survey folders as one dataset.

    `area_m2` applies to the photos that state no area of their own. Without
    `need_photos`, a missing photo is only a finding. Raise `BadLabels` with every
    problem in every dataset.
    """
    problems: list[str] = []
    findings: list[Finding] = []
    photos = []
    for path in paths:
        # A folder called `test` is the test split only if other folders are given too.
        # Alone, it is the whole dataset, and is still to be divided.
        folder_split = None
        if len(paths) > 1:
            folder = path if path.is_dir() else path.parent
            folder_split = split_of_folder_name(folder.resolve().name)
        for photo in _read_dataset(path, problems, findings):
            photos.append(replace(photo, split=photo.split or folder_split))

    if need_photos:
        for finding in findings:
            if finding.kind == MISSING_PHOTO:
                problems.append(f"{finding.path}: {finding.detail}")
    if problems:
        raise BadLabels(problems)
    if area_m2:
        footprint = Footprint.stated(area_m2)
        photos = [_with_default_footprint(photo, footprint) for photo in photos]
    return Dataset(with_one_spelling(photos), findings)


def read_background(folder: Path) -> list[LabelledPhoto]:
    """Read a folder's photos as holding no flower, whatever labels lie beside them."""
    photos = []
    problems = []
    for path in find_photos(folder):
        try:
            size = Photo.open(path).size
        except NotAssessed as error:
            problems.append(f"{path}: {error}")
        else:
            photos.append(LabelledPhoto(path, size, np.zeros((0, 4), np.float32), ()))
    if problems:
        raise BadLabels(problems)
    if not photos:
        raise BadLabels([f"{folder}: no photos found"])
    return photos


def with_one_spelling(
    photos: Sequence[LabelledPhoto], known: Sequence[str] = ()
) -> list[LabelledPhoto]:
    """Spell each species as in `known`, or else in its commonest way."""
    counts = boxes_per_species(photos)
    spellings: dict[str, str] = {}
    for name, _ in counts.most_common():
        spellings.setdefault(species_key(name), species_name(name))
    for name in known:
        spellings[species_key(name)] = name
    for name in (OTHER_FLOWER, UNKNOWN_FLOWER):
        spellings[species_key(name)] = OTHER_FLOWER
    renamed = {name: spellings[species_key(name)] for name in counts}
    return [
        replace(photo, names=tuple(renamed[name] for name in photo.names))
        for photo in photos
    ]


def _read_dataset(
    path: Path, problems: list[str], findings: list[Finding]
) -> list[LabelledPhoto]:
    if not path.exists():
        raise SurveyError(f"{path} does not exist")
    if is_survey(path):
        # The records code is slow to import, and other datasets do not need it.
        from survey_trainer.datasets.survey_folder import read_survey

        return read_survey(path, findings)
    return read_label_files(path, problems, findings)


def _with_default_footprint(photo: LabelledPhoto, default: Footprint) -> LabelledPhoto:
    if photo.footprint.basis == "nominal":
        return replace(photo, footprint=default)
    return photo
