"""This module parses YOLO: a text file for each photo, and a file of class names."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from survey.importing.text import read_text
from survey_trainer.datasets.formats.annotation import (
    Annotation,
    check_box_limit,
    cxcywh_to_xyxy,
    parse_number,
)
from survey_trainer.datasets.problems import collect_problem

MAX_LABELS_BYTES = 10_000_000
MAX_INDEX_BYTES = 1_000_000
MAX_BASE_PATH_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class YoloIndex:
    """An index is what a `data.yaml`, `classes.txt` or `obj.names` file says."""

    names: dict[int, str]
    split_paths: dict[str, list[str]] = field(default_factory=dict)
    """These are the folders or list files under `train`, `val` and `test`."""


def is_yolo_index(file: Path) -> bool:
    """Tell from its name whether a file may hold YOLO's class names."""
    if file.name.lower() == "classes.txt":
        return True
    return file.suffix.lower() in (".yaml", ".yml", ".names")


def read_yolo_index(path: Path) -> YoloIndex:
    """Read a file of class names. YAML about something else gives no names."""
    text = read_text(path, MAX_INDEX_BYTES)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _parse_data_yaml(text)
    lines = [line.strip() for line in text.strip().splitlines()]
    if "" in lines:
        raise ValueError(
            "tools differ on whether a blank line takes a class number; "
            "remove it or name it"
        )
    return YoloIndex(dict(enumerate(lines)))


def read_yolo(path: Path, species: dict[int, str], problems: list[str]) -> Annotation:
    """Read one photo's label file. `species` gives the name of each class number."""
    text = read_text(path, MAX_LABELS_BYTES).rstrip()
    line_count = 1 + max(text.count("\r"), text.count("\n"))
    check_box_limit(path.name, line_count)
    annotation = Annotation(path, [path.name], normalised=True)
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            with collect_problem(problems, f"{path} line {number}"):
                name, coordinates = _parse_line(line, species)
                annotation.add_box(name, coordinates)
    return annotation


def _parse_line(line: str, species: dict[int, str]) -> tuple[str, list[float]]:
    """Return a line's species, and the corners of its box or its polygon's points."""
    class_id, *values = map(parse_number, line.split())
    if class_id not in species:
        raise ValueError(f"class {class_id:g} is not among the {len(species)} names")
    if any(abs(value) > 2 for value in values):
        raise ValueError(
            "coordinates must be fractions of the photo's size, not pixels"
        )
    name = species[int(class_id)]
    # A fifth value is a score, as in labels that a model proposed.
    if len(values) in (4, 5):
        return name, cxcywh_to_xyxy(*values[:4])
    return name, values


def _parse_data_yaml(text: str) -> YoloIndex:
    """Parse a `data.yaml`.

    YAML aliases let a small file stand for a huge one. Nested values are therefore
    refused without being walked, and the total length of the strings is limited.
    """
    # BaseLoader keeps a class called "no" or "007" as text.
    document = yaml.load(text, yaml.BaseLoader)
    if not isinstance(document, dict):
        return YoloIndex({})
    document = {key.lower(): value for key, value in document.items()}
    if not document.get("names"):
        return YoloIndex({})
    if "kpt_shape" in document:
        raise ValueError("these are YOLO keypoints; export boxes or polygons")

    names = _class_names(document["names"])
    split_paths = _split_paths(document)
    strings = chain(names.values(), *split_paths.values())
    if sum(map(len, strings)) > MAX_INDEX_BYTES:
        limit_mb = MAX_INDEX_BYTES // 10**6
        raise ValueError(f"its aliases unfold to more than the limit of {limit_mb} MB")

    base = "."
    if isinstance(document.get("path"), str):
        base = document["path"][-MAX_BASE_PATH_CHARACTERS:]
    for key, paths in split_paths.items():
        split_paths[key] = [f"{base}/{path}" for path in paths]
    return YoloIndex(names, split_paths)


def _class_names(value: Any) -> dict[int, str]:
    """Number the `names` of a `data.yaml`, which are a list or a numbered mapping."""
    numbered = value.items() if isinstance(value, dict) else enumerate(value)
    names = {int(number): name for number, name in numbered}
    all_text = all(isinstance(name, str) for name in names.values())
    if isinstance(value, str) or not all_text:
        raise ValueError("names must be a list, such as [daisy, rose]")
    return names


def _split_paths(document: dict[str, Any]) -> dict[str, list[str]]:
    split_paths = {}
    for key in ("train", "val", "valid", "test"):
        value = document.get(key)
        if not value:
            continue
        paths = value if isinstance(value, list) else [value]
        if not all(isinstance(path, str) for path in paths):
            raise ValueError(
                "train, val and test must each be a path, or a list of paths"
            )
        split_paths[key] = paths
    return split_paths
