"""Reading labelled photos as they lie."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PureWindowsPath

import numpy as np

from survey.counting.config import OTHER_FLOWER, UNKNOWN_FLOWER
from survey.errors import NotAssessed, SurveyError
from survey.geometry import Floats, Rect, Size, sides
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo, find_photos
from survey.names import species_key, species_name
from survey.records.status import is_survey
from survey_trainer.datasets.formats import Annotation, reporting
from survey_trainer.datasets.layout import Layout, split_named
from survey_trainer.datasets.model import (
    SPLITS,
    BadLabels,
    Dataset,
    Finding,
    LabelledPhoto,
    boxes_per_species,
)
from survey_trainer.datasets.paths import stem_key
from survey_trainer.datasets.placing import Placer

MISSING_PHOTO = "photo missing"
UNKNOWN_SIZE = Size(1, 1)
"""Of a missing photo whose labels state none. YOLO's boxes then stay fractions."""


def read_datasets(
    paths: Sequence[Path], area_m2: float | None = None, need_photos: bool = True
) -> Dataset:
    """Raises `BadLabels` with every problem in every dataset."""
    problems: list[str] = []
    findings: list[Finding] = []
    photos = []
    for path in paths:
        # Beside others, a folder called `test` is that split. Alone, it is all there is to divide.
        named = (
            split_named((path if path.is_dir() else path.parent).resolve().name)
            if len(paths) > 1
            else None
        )
        photos += [
            replace(photo, split=photo.split or named)
            for photo in _read(path, problems, findings)
        ]
    if need_photos:
        problems += [
            f"{item.path}: {item.detail}"
            for item in findings
            if item.kind == MISSING_PHOTO
        ]
    if problems:
        raise BadLabels(problems)
    if area_m2:
        stated = Footprint.stated(area_m2)
        photos = [
            replace(p, footprint=stated) if p.footprint.basis == "nominal" else p
            for p in photos
        ]
    return Dataset(with_one_spelling(photos), findings)


def read_background(folder: Path) -> list[LabelledPhoto]:
    """Photos that hold no flower, whatever labels lie beside them."""
    photos, problems = [], []
    for path in find_photos(folder):
        try:
            photos.append(
                LabelledPhoto(
                    path, Photo.open(path).size, np.zeros((0, 4), np.float32), ()
                )
            )
        except NotAssessed as error:
            problems.append(f"{path}: {error}")
    if problems or not photos:
        raise BadLabels(problems or [f"{folder}: no photos found"])
    return photos


def with_one_spelling(
    photos: Sequence[LabelledPhoto], known: Sequence[str] = ()
) -> list[LabelledPhoto]:
    """Each species takes its spelling in `known`, or else its commonest one."""
    counts = boxes_per_species(photos)
    spelling = {
        species_key(name): species_name(name)
        for name, _ in reversed(counts.most_common())
    }
    spelling |= {species_key(name): name for name in known}
    spelling |= {
        species_key(name): OTHER_FLOWER for name in (OTHER_FLOWER, UNKNOWN_FLOWER)
    }
    renamed = {name: spelling[species_key(name)] for name in counts}
    return [
        replace(photo, names=tuple(renamed[name] for name in photo.names))
        for photo in photos
    ]


def _read(
    path: Path, problems: list[str], findings: list[Finding]
) -> list[LabelledPhoto]:
    if not path.exists():
        raise SurveyError(f"{path} does not exist")
    if is_survey(path):
        from survey_trainer.datasets.survey_folder import read_survey

        return read_survey(path, findings)
    known_problems = len(problems)
    layout = Layout(path, problems)
    pairs, missing = _pair_with_photos(layout)
    placer = Placer([(annotation, photo) for annotation, _, photo in pairs])
    versions: dict[object, list[tuple[Path, LabelledPhoto]]] = defaultdict(list)
    for annotation, file, photo in pairs:
        with reporting(problems, f"{annotation.source} (about {file.name})"):
            boxes, mended = placer.place(annotation, photo)
            findings += (
                [Finding("size or rotation mended", file, mended)] if mended else []
            )
            labelled = _cleaned(annotation, file, photo.size, boxes, findings)
            split = layout.split_of(annotation, file)
            versions[file, split].append(
                (annotation.source, replace(labelled, split=split))
            )
    for file in {
        file for _, file, _ in pairs
    }:  # A second export, without the splits, adds no photos.
        if given := [split for split in SPLITS if (file, split) in versions]:
            versions[file, given[0]] += [
                (s, replace(p, split=given[0]))
                for s, p in versions.pop((file, None), [])
            ]
    for annotation in missing:
        name = PureWindowsPath(annotation.photo_names[0])
        findings.append(
            Finding(
                MISSING_PHOTO,
                annotation.source,
                f"no photo named {name.stem} was found",
            )
        )
        boxes = np.array(annotation.boxes, np.float32).reshape(-1, 4)
        size = annotation.size or UNKNOWN_SIZE
        labelled = LabelledPhoto(
            annotation.source.with_name(f"{name.stem}.jpg"),
            size,
            boxes,
            tuple(annotation.names),
        )
        versions[stem_key(name.name)].append(
            (annotation.source, replace(labelled, known=annotation.known))
        )
    if not versions and len(problems) == known_problems:
        problems.append(f"{path}: no Pascal VOC, COCO, YOLO or CVAT labels found")
    if path.is_dir():
        unlabelled = set(layout.photos) - {file for _, file, _ in pairs}
        detail = "left out; give it an empty label file if it holds no flowers"
        findings += [
            Finding("no label file", photo, detail) for photo in sorted(unlabelled)
        ]
    photos = [_agreed(found, problems) for found in versions.values()]
    findings += [] if all(photo.split for photo in photos) else layout.lists.not_found
    return photos


def _pair_with_photos(
    layout: Layout,
) -> tuple[list[tuple[Annotation, Path, Photo]], list[Annotation]]:
    pairs, missing = [], []
    for annotation in layout.annotations():
        with reporting(layout.problems, annotation.source):
            path = layout.photo_of(annotation)
            try:
                if path:
                    pairs.append((annotation, path, Photo.open(path)))
                else:
                    missing.append(annotation)
            except NotAssessed as error:
                layout.problems.append(f"{path}: {error}")
    return pairs, missing


def _cleaned(
    annotation: Annotation,
    path: Path,
    size: Size,
    boxes: Floats,
    findings: list[Finding],
) -> LabelledPhoto:
    clipped = Rect(0, 0, *size).clip(boxes)
    usable = sides(clipped).min(axis=1) > 0
    for index in np.flatnonzero(~usable):
        detail = f"object {index + 1} ({annotation.names[index]}) has no area inside the photo, and was left out"
        findings.append(Finding("empty box", path, detail))
    names = tuple(compress(annotation.names, usable))
    return LabelledPhoto(
        path,
        size,
        clipped[usable],
        names,
        footprint=Footprint.stated(annotation.area_m2),
        known=annotation.known,
    )


def _agreed(
    versions: list[tuple[Path, LabelledPhoto]], problems: list[str]
) -> LabelledPhoto:
    """One set exported in several formats is one set; labels that disagree are a problem."""
    source, photo = max(versions, key=lambda version: version[1].size.pixels)
    for other_source, other in versions:
        if other is not photo and not _same_labels(photo, other):
            problems.append(
                f"{source} and {other_source} label {photo.path.name} differently; remove one"
            )
    return photo


def _same_labels(first: LabelledPhoto, second: LabelledPhoto) -> bool:
    if sorted(map(species_key, first.names)) != sorted(map(species_key, second.names)):
        return False
    edges = [
        np.sort(photo.boxes / photo.size.xyxy, axis=0) for photo in (first, second)
    ]
    return np.allclose(edges[0], edges[1], atol=0.01)
