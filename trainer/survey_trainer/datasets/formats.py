"""Parsers for Pascal VOC, CVAT XML, COCO and YOLO. They report what a file says, and mend nothing."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ExpatError

import yaml
from defusedxml import ElementTree

from survey.errors import SurveyError
from survey.geometry import Size
from survey.importing.text import read_json, read_text, require_modest_xml
from survey.names import species_name, tidy
from survey_trainer.datasets.model import Circumstances

MAX_COCO_BYTES = 500_000_000
MAX_YOLO_BYTES = 10_000_000
MAX_NAMES_BYTES = 1_000_000
MAX_BOXES = 20_000
"""In one photo."""
MAX_LABEL_CHARACTERS = 200


@dataclass(slots=True)
class Annotation:
    """What one label file says about one photo."""

    source: Path
    photo_names: list[str]
    """The likeliest first."""
    size: Size | None = None
    fractions: bool = False
    split_hint: str = ""
    area_m2: float | None = None
    known: Circumstances = field(default_factory=Circumstances)
    """Like the area, our own addition to VOC and COCO."""
    boxes: list[tuple[float, ...]] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def add(self, name: str | None, points: Sequence[Any]) -> None:
        """Adds the box around x, y, x, y, ...: two corners in any order, or an outline."""
        if name and len(name) > MAX_LABEL_CHARACTERS:
            raise ValueError(
                f"its label is over the limit of {MAX_LABEL_CHARACTERS} characters"
            )
        if not name or not species_name(name):
            raise ValueError("it has no label")
        if len(points) < 4 or len(points) % 2:
            raise ValueError(
                f"{len(points)} coordinates make neither a box nor an outline"
            )
        values = [_number(value) for value in points]
        self.boxes.append(
            (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
        )
        self.names.append(name)

    def add_extras(self, get: Callable[[str], Any]) -> None:
        """COCO's own `date_captured` is not among them: Roboflow fills it with the day of the export."""
        self.area_m2 = _area(get("area_m2"))
        self.known = Circumstances(
            _day(get("date_taken")), tidy(str(get("habitat") or "")[:200]) or None
        )


@dataclass(frozen=True, slots=True)
class YoloIndex:
    """What a `data.yaml` or a list of classes says."""

    names: dict[int, str]
    places: dict[str, list[str]] = field(default_factory=dict)
    """The folders or list files under `train`, `val` and `test`."""


@contextmanager
def reporting(problems: list[str], where: object) -> Iterator[None]:
    """Notes a parsing error and carries on."""
    try:
        yield
    except KeyError as error:
        problems.append(f"{where}: {error} is missing")
    except SurveyError as error:
        problems.append(str(error))
    except RecursionError:
        problems.append(f"{where} is nested too deeply")
    except (
        ValueError,
        TypeError,
        AttributeError,
        OSError,
        ExpatError,
        ParseError,
        yaml.YAMLError,
    ) as error:
        problems.append(f"{where}: {error}")


def read_xml(path: Path, problems: list[str]) -> list[Annotation]:
    text = read_text(
        path
    ).lstrip()  # Editors change the encoding and leave its declaration as it was.
    if not text:
        return [Annotation(path, [path.name])]
    require_modest_xml(path, text)
    root = ElementTree.fromstring(text)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotation":
        return [_read_voc(path, root, problems)]
    if root.tag == "annotations" and root.find("track") is not None:
        raise ValueError("this is CVAT's video format; export as 'CVAT for images'")
    return [
        _read_cvat(path, image, problems) for image in root.iterfind("image[@name]")
    ]


def _read_voc(path: Path, root: Element, problems: list[str]) -> Annotation:
    # The file's own name comes first, because <filename> goes stale when photos are renamed.
    names = [path.name, *filter(None, [root.findtext("filename", "").strip()])]
    annotation = Annotation(
        path, names, _size(root.findtext("size/width"), root.findtext("size/height"))
    )
    annotation.add_extras(root.findtext)
    _require_few_boxes(path.name, len(root.findall("object")))
    for number, item in enumerate(root.iterfind("object"), 1):
        with reporting(problems, f"{path} object {number}"):
            edges = {edge.tag: edge.text for edge in item.iterfind("bndbox/*")}
            annotation.add(
                item.findtext("name"),
                [edges[tag] for tag in ("xmin", "ymin", "xmax", "ymax")],
            )
    return annotation


def _read_cvat(path: Path, image: Element, problems: list[str]) -> Annotation:
    name = image.attrib["name"]
    annotation = Annotation(
        path, [name], _size(image.get("width"), image.get("height"))
    )
    annotation.split_hint = image.get("subset", path.stem)
    _require_few_boxes(name, len(image))
    for number, shape in enumerate(image, 1):
        with reporting(problems, f"{path} image {name} object {number}"):
            if shape.tag == "box":
                annotation.add(shape.get("label"), _rotated_corners(shape))
            elif shape.tag == "polygon":
                annotation.add(
                    shape.get("label"),
                    shape.attrib["points"].replace(";", ",").split(","),
                )
            elif shape.tag != "tag":
                raise ValueError(
                    f"a <{shape.tag}> is not a box or a polygon; redraw or convert it"
                )
    return annotation


def _rotated_corners(box: Element) -> list[float]:
    left, top, right, bottom = (
        _number(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")
    )
    angle = math.radians(_number(box.get("rotation", 0)))
    cos, sin, width, height = (
        abs(math.cos(angle)),
        abs(math.sin(angle)),
        abs(right - left),
        abs(bottom - top),
    )
    x, y = (left + right) / 2, (top + bottom) / 2
    return _around(x, y, width * cos + height * sin, width * sin + height * cos)


def read_coco(path: Path, problems: list[str]) -> list[Annotation]:
    document = read_json(path, MAX_COCO_BYTES)
    if not isinstance(document, dict) or "images" not in document:
        return []
    species = {
        str(category["id"]): str(category["name"] or "")
        for category in document["categories"]
    }
    annotations = {}
    for image in document["images"]:
        if str(image["id"]) in annotations:
            raise ValueError(f"two images have the id {image['id']}")
        size = _size(image.get("width"), image.get("height"))
        annotations[str(image["id"])] = Annotation(
            path, [str(image["file_name"])], size, split_hint=path.stem
        )
        annotations[str(image["id"])].add_extras(image.get)
    for number, item in enumerate(document["annotations"], 1):
        with reporting(problems, f"{path} annotation {number}"):
            image_id, category_id = str(item["image_id"]), str(item["category_id"])
            if image_id not in annotations or category_id not in species:
                raise ValueError(
                    f"image {image_id} or category {category_id} is not listed in the file"
                )
            if item.get("bbox") or not item.get("segmentation"):
                left, top, width, height = map(_number, item["bbox"])
                points = [left, top, left + width, top + height]
            else:
                points = [
                    value for outline in item["segmentation"] for value in outline
                ]
            annotations[image_id].add(species[category_id], points)
    for annotation in annotations.values():
        _require_few_boxes(annotation.photo_names[0], len(annotation.boxes))
    return list(annotations.values())


def read_yolo_index(path: Path) -> YoloIndex:
    """Without names for a YAML file that is about something else."""
    text = read_text(path, MAX_NAMES_BYTES)
    if path.suffix.lower() not in (".yaml", ".yml"):
        lines = [line.strip() for line in text.strip().splitlines()]
        if "" in lines:
            raise ValueError(
                "tools differ on whether a blank line takes a class number; remove it or name it"
            )
        return YoloIndex(dict(enumerate(lines)))
    document = yaml.load(
        text, yaml.BaseLoader
    )  # Keeps a class called "no" or "007" as text.
    document = (
        {key.lower(): value for key, value in document.items()}
        if isinstance(document, dict)
        else {}
    )
    if not (names := document.get("names")):
        return YoloIndex({})
    if "kpt_shape" in document:
        raise ValueError("these are YOLO keypoints; export boxes or polygons")
    numbered = (
        {int(n): name for n, name in names.items()}
        if isinstance(names, dict)
        else dict(enumerate(names))
    )
    # Only plain text is looked into, so aliases never unfold.
    if isinstance(names, str) or not all(
        isinstance(name, str) for name in numbered.values()
    ):
        raise ValueError("names must be a list, such as [daisy, rose]")
    places = {
        key: document[key]
        for key in ("train", "val", "valid", "test")
        if document.get(key)
    }
    places = {
        key: value if isinstance(value, list) else [value]
        for key, value in places.items()
    }
    if not all(
        isinstance(place, str) for listed in places.values() for place in listed
    ):
        raise ValueError("train, val and test must each be a path, or a list of paths")
    if sum(map(len, chain(numbered.values(), *places.values()))) > MAX_NAMES_BYTES:
        raise ValueError(
            f"its aliases unfold to more than the limit of {MAX_NAMES_BYTES // 10**6} MB"
        )
    base = document["path"][-200:] if isinstance(document.get("path"), str) else "."
    return YoloIndex(
        numbered,
        {
            key: [f"{base}/{place}" for place in listed]
            for key, listed in places.items()
        },
    )


def read_yolo(path: Path, species: dict[int, str], problems: list[str]) -> Annotation:
    annotation, text = (
        Annotation(path, [path.name], fractions=True),
        read_text(path, MAX_YOLO_BYTES).rstrip(),
    )
    _require_few_boxes(path.name, 1 + max(map(text.count, "\r\n")))
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        with reporting(problems, f"{path} line {number}"):
            index, *values = map(_number, line.split())
            if index not in species:
                raise ValueError(
                    f"class {index:g} is not among the {len(species)} names"
                )
            if any(abs(value) > 2 for value in values):
                raise ValueError(
                    "coordinates must be fractions of the photo's size, not pixels"
                )
            # A fifth value is a score, as in labels that a model proposed.
            annotation.add(
                species[int(index)],
                _around(*values[:4]) if len(values) in (4, 5) else values,
            )
    return annotation


def _require_few_boxes(name: str, boxes: int) -> None:
    if boxes > MAX_BOXES:
        raise ValueError(f"{name} is over the limit of {MAX_BOXES:,} boxes in a photo")


def _around(x: float, y: float, width: float, height: float) -> list[float]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _number(value: Any) -> float:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        number = math.nan
    if not abs(number) < 1e9:
        raise ValueError(f"{value!r:.40} is not a usable number")
    return number


def _area(value: Any) -> float | None:
    if value is not None and _number(value) <= 0:
        raise ValueError(f"area_m2 is {value}, but must be above zero")
    return None if value is None else _number(value)


def _day(value: Any) -> date | None:
    if not (text := str(value or "").strip()):
        return None
    if match := re.match(r"(\d{4})[-/.:](\d\d?)[-/.:](\d\d?)(?!\d)", text):
        with suppress(ValueError):
            return date(*map(int, match.groups()))
    raise ValueError(
        f"date_taken is {text!r:.40}; write year, month and day, as in 2026-06-01"
    )


def _size(width: Any, height: Any) -> Size | None:
    try:
        size = Size(round(_number(width)), round(_number(height)))
    except ValueError:
        return None
    return size if min(size) > 0 else None
