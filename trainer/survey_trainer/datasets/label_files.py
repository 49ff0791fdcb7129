"""This module reads one dataset of photos and label files into labelled photos."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from survey.errors import NotAssessed
from survey.geometry import Floats, Rect, sides
from survey.ground.footprint import Footprint
from survey.imaging.photo import Photo
from survey.names import species_key
from survey_trainer.datasets.formats.annotation import Annotation
from survey_trainer.datasets.layout import Layout
from survey_trainer.datasets.model import (
    MISSING_PHOTO,
    SPLITS,
    UNKNOWN_SIZE,
    Finding,
    LabelledPhoto,
    Split,
)
from survey_trainer.datasets.paths import stem_key
from survey_trainer.datasets.placing import BoxPlacer
from survey_trainer.datasets.problems import collect_problem


class _Match(NamedTuple):
    """A match is an annotation and the photo that it is about."""

    annotation: Annotation
    path: Path
    photo: Photo


class _Version(NamedTuple):
    """A version is a photo as one label file has it.

    A dataset that was exported in several formats has several versions of each photo.
    """

    label_file: Path
    photo: LabelledPhoto


def read_label_files(
    path: Path, problems: list[str], findings: list[Finding]
) -> list[LabelledPhoto]:
    """Read the dataset at `path`, which is a folder or a single label file.

    Errors are added to `problems`, and what was mended or left out to `findings`.
    """
    earlier_problems = len(problems)
    layout = Layout(path, problems)
    matches, unmatched = _match_with_photos(layout)
    versions_per_photo = [
        *_versions_with_photos(matches, layout, findings),
        *_versions_without_photos(unmatched, findings),
    ]
    if not versions_per_photo and len(problems) == earlier_problems:
        problems.append(f"{path}: no Pascal VOC, COCO, YOLO or CVAT labels found")

    if path.is_dir():
        unlabelled = set(layout.photos) - {match.path for match in matches}
        detail = "left out; give it an empty label file if it holds no flowers"
        for photo_path in sorted(unlabelled):
            findings.append(Finding("no label file", photo_path, detail))

    photos = [_reconcile(versions, problems) for versions in versions_per_photo]
    if any(photo.split is None for photo in photos):
        findings.extend(layout.split_lists.not_found)
    return photos


def _match_with_photos(layout: Layout) -> tuple[list[_Match], list[Annotation]]:
    """Return the annotations whose photo was found, and those whose photo was not."""
    matches = []
    unmatched = []
    for annotation in layout.annotations():
        with collect_problem(layout.problems, annotation.source):
            path = layout.photo_of(annotation)
            if path is None:
                unmatched.append(annotation)
                continue
            try:
                matches.append(_Match(annotation, path, Photo.open(path)))
            except NotAssessed as error:
                layout.problems.append(f"{path}: {error}")
    return matches, unmatched


def _versions_with_photos(
    matches: list[_Match], layout: Layout, findings: list[Finding]
) -> list[list[_Version]]:
    """Place each annotation's boxes, and group the results by photo and split."""
    placer = BoxPlacer([(match.annotation, match.photo) for match in matches])
    versions: dict[tuple[Path, Split | None], list[_Version]] = defaultdict(list)
    for match in matches:
        annotation, path, photo = match
        where = f"{annotation.source} (about {path.name})"
        with collect_problem(layout.problems, where):
            boxes, note = placer.place(annotation, photo)
            if note:
                findings.append(Finding("size or rotation mended", path, note))
            labelled = _clip_to_photo(match, boxes, findings)
            labelled = replace(labelled, split=layout.split_of(annotation, path))
            versions[path, labelled.split].append(_Version(annotation.source, labelled))

    # A second export that lacks the splits is about the same photos as the first.
    for path in {match.path for match in matches}:
        splits = [split for split in SPLITS if (path, split) in versions]
        if not splits:
            continue
        for label_file, labelled in versions.pop((path, None), []):
            labelled = replace(labelled, split=splits[0])
            versions[path, splits[0]].append(_Version(label_file, labelled))
    return list(versions.values())


def _versions_without_photos(
    annotations: list[Annotation], findings: list[Finding]
) -> list[list[_Version]]:
    """Group the annotations whose photo is missing by the name of that photo."""
    versions: dict[str, list[_Version]] = defaultdict(list)
    for annotation in annotations:
        name = PureWindowsPath(annotation.photo_names[0])
        detail = f"no photo named {name.stem} was found"
        findings.append(Finding(MISSING_PHOTO, annotation.source, detail))
        labelled = LabelledPhoto(
            path=annotation.source.with_name(f"{name.stem}.jpg"),
            size=annotation.size or UNKNOWN_SIZE,
            boxes=annotation.box_array(),
            names=tuple(annotation.names),
            known=annotation.known,
        )
        versions[stem_key(name.name)].append(_Version(annotation.source, labelled))
    return list(versions.values())


def _clip_to_photo(
    match: _Match, boxes: Floats, findings: list[Finding]
) -> LabelledPhoto:
    """Make a labelled photo, with its boxes clipped and the empty ones left out."""
    annotation = match.annotation
    size = match.photo.size
    clipped = Rect(0, 0, *size).clip(boxes)
    has_area = sides(clipped).min(axis=1) > 0
    for index in np.flatnonzero(~has_area):
        detail = (
            f"object {index + 1} ({annotation.names[index]}) has no area inside the "
            "photo, and was left out"
        )
        findings.append(Finding("empty box", match.path, detail))
    return LabelledPhoto(
        path=match.path,
        size=size,
        boxes=clipped[has_area],
        names=tuple(compress(annotation.names, has_area)),
        footprint=Footprint.stated(annotation.area_m2),
        known=annotation.known,
    )


def _reconcile(versions: list[_Version], problems: list[str]) -> LabelledPhoto:
    """Keep one version of a photo, and report any other that disagrees with it."""
    # Where the photo is missing, the largest version is one that states a size.
    kept = max(versions, key=lambda version: version.photo.size.pixels)
    for other in versions:
        if other is not kept and not _same_labels(kept.photo, other.photo):
            problems.append(
                f"{kept.label_file} and {other.label_file} label "
                f"{kept.photo.path.name} differently; remove one"
            )
    return kept.photo


def _same_labels(first: LabelledPhoto, second: LabelledPhoto) -> bool:
    """Tell whether species and box edges agree, in any order and to 1% of a side."""
    if sorted(map(species_key, first.names)) != sorted(map(species_key, second.names)):
        return False
    first_edges = np.sort(first.boxes / first.size.xyxy, axis=0)
    second_edges = np.sort(second.boxes / second.size.xyxy, axis=0)
    return np.allclose(first_edges, second_edges, atol=0.01)
