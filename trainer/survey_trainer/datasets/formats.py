"""Parsers for Pascal VOC, CVAT XML, COCO and YOLO. They report what a file says, and mend nothing."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import yaml
from defusedxml import ElementTree

from survey.counting.geometry import Size
from survey.errors import SurveyError
from survey.text import read_text


@dataclass(slots=True)
class Sheet:
    """What one label file says about one photo."""

    source: Path
    photo_names: list[str]
    """The likeliest first."""
    size: Size | None = None
    fractions: bool = False
    split_hint: str = ""
    area_m2: float | None = None
    """Our own addition to VOC and COCO."""
    boxes: list[tuple[float, ...]] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def add(self, name: str | None, points: Sequence[Any]) -> None:
        """Adds the box around x, y, x, y, ...: two corners in any order, or an outline."""
        if not name or not name.strip("* \t\n"):
            raise ValueError("it has no label")
        if len(points) < 4 or len(points) % 2:
            raise ValueError(f"{len(points)} coordinates make neither a box nor an outline")
        values = [_number(value) for value in points]
        self.boxes.append((min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])))
        self.names.append(name)


@contextmanager
def reporting(problems: list[str], where: object) -> Iterator[None]:
    """Notes a parsing error and carries on."""
    try:
        yield
    except KeyError as error:
        problems.append(f"{where}: {error} is missing")
    except SurveyError as error:
        problems.append(str(error))
    except (ValueError, TypeError, AttributeError, OSError, RecursionError, ParseError, yaml.YAMLError) as error:
        problems.append(f"{where}: {error}")


def read_xml(path: Path, problems: list[str]) -> list[Sheet]:
    data = path.read_bytes().lstrip()
    if not data:
        return [Sheet(path, [path.name])]
    root = ElementTree.fromstring(data)
    if root.tag == "annotation":
        return [_read_voc(path, root, problems)]
    if root.tag == "annotations" and root.find("track") is not None:
        raise ValueError("this is CVAT's video format; export as 'CVAT for images'")
    return [_read_cvat(path, image, problems) for image in root.iterfind("image[@name]")]


def _read_voc(path: Path, root: Element, problems: list[str]) -> Sheet:
    # The file's own name comes first, because <filename> goes stale when photos are renamed.
    names = [path.name, *filter(None, [root.findtext("filename")])]
    sheet = Sheet(path, names, _size(root.findtext("size/width"), root.findtext("size/height")))
    sheet.area_m2 = _area(root.findtext("area_m2"))
    for number, item in enumerate(root.iterfind("object"), 1):
        with reporting(problems, f"{path} object {number}"):
            edges = {edge.tag: edge.text for edge in item.iterfind("bndbox/*")}
            sheet.add(item.findtext("name"), [edges[tag] for tag in ("xmin", "ymin", "xmax", "ymax")])
    return sheet


def _read_cvat(path: Path, image: Element, problems: list[str]) -> Sheet:
    name = image.attrib["name"]
    sheet = Sheet(path, [name], _size(image.get("width"), image.get("height")))
    sheet.split_hint = image.get("subset", path.stem)
    for number, shape in enumerate(image, 1):
        with reporting(problems, f"{path} image {name} object {number}"):
            if shape.tag == "box":
                sheet.add(shape.get("label"), _rotated_corners(shape))
            elif shape.tag == "polygon":
                sheet.add(shape.get("label"), shape.attrib["points"].replace(";", ",").split(","))
            elif shape.tag != "tag":
                raise ValueError(f"a <{shape.tag}> is not a box or a polygon; redraw or convert it")
    return sheet


def _rotated_corners(box: Element) -> list[float]:
    left, top, right, bottom = (_number(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr"))
    angle = math.radians(_number(box.get("rotation", 0)))
    cos, sin, width, height = abs(math.cos(angle)), abs(math.sin(angle)), abs(right - left), abs(bottom - top)
    x, y = (left + right) / 2, (top + bottom) / 2
    return _around(x, y, width * cos + height * sin, width * sin + height * cos)


def read_coco(path: Path, problems: list[str]) -> list[Sheet]:
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or "images" not in document:
        return []
    species = {str(category["id"]): category["name"] for category in document["categories"]}
    sheets = {}
    for image in document["images"]:
        if str(image["id"]) in sheets:
            raise ValueError(f"two images have the id {image['id']}")
        size = _size(image.get("width"), image.get("height"))
        sheets[str(image["id"])] = Sheet(path, [str(image["file_name"])], size, split_hint=path.stem)
        sheets[str(image["id"])].area_m2 = _area(image.get("area_m2"))
    for number, item in enumerate(document["annotations"], 1):
        with reporting(problems, f"{path} annotation {number}"):
            image_id, category_id = str(item["image_id"]), str(item["category_id"])
            if image_id not in sheets or category_id not in species:
                raise ValueError(f"image {image_id} or category {category_id} is not listed in the file")
            if item.get("bbox") or not item.get("segmentation"):
                left, top, width, height = map(_number, item["bbox"])
                points = [left, top, left + width, top + height]
            else:
                points = [value for outline in item["segmentation"] for value in outline]
            sheets[image_id].add(species[category_id], points)
    return list(sheets.values())


def read_yolo_names(path: Path) -> dict[int, str]:
    """Empty for a YAML file that is about something else."""
    text = read_text(path)
    if path.suffix.lower() not in (".yaml", ".yml"):
        lines = [line.strip() for line in text.strip().splitlines()]
        if "" in lines:
            raise ValueError("tools differ on whether a blank line takes a class number; remove it or name it")
        return dict(enumerate(lines))
    document = yaml.load(text, yaml.BaseLoader)  # Keeps a class called "no" or "007" as text.
    names = document.get("names", []) if isinstance(document, dict) else []
    if names and "kpt_shape" in document:
        raise ValueError("these are YOLO keypoints; export boxes or polygons")
    if names and isinstance(names, str):
        raise ValueError("names must be a list, such as [daisy, rose]")
    return {int(index): name for index, name in names.items()} if isinstance(names, dict) else dict(enumerate(names))


def read_yolo(path: Path, species: dict[int, str], problems: list[str]) -> Sheet:
    sheet = Sheet(path, [path.name], fractions=True)
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        with reporting(problems, f"{path} line {number}"):
            index, *values = map(_number, line.split())
            if index not in species:
                raise ValueError(f"class {index:g} is not among the {len(species)} names")
            if any(abs(value) > 2 for value in values):
                raise ValueError("coordinates must be fractions of the photo's size, not pixels")
            # A fifth value is a score, as in labels that a model proposed.
            sheet.add(species[int(index)], _around(*values[:4]) if len(values) in (4, 5) else values)
    return sheet


def _around(x: float, y: float, width: float, height: float) -> list[float]:
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def _number(value: Any) -> float:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError, OverflowError):
        number = math.nan
    if not abs(number) < 1e9:
        raise ValueError(f"{value!r} is not a usable number")
    return number


def _area(value: Any) -> float | None:
    if value is not None and _number(value) <= 0:
        raise ValueError(f"area_m2 is {value}, but must be above zero")
    return None if value is None else _number(value)


def _size(width: Any, height: Any) -> Size | None:
    try:
        size = Size(round(_number(width)), round(_number(height)))
    except ValueError:
        return None
    return size if min(size) > 0 else None
