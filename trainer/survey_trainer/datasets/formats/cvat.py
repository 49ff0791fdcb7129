"""This module parses "CVAT for images", which has one XML file for many photos."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from survey_trainer.datasets.formats.annotation import (
    Annotation,
    check_box_limit,
    cxcywh_to_xyxy,
    parse_number,
    parse_size,
)
from survey_trainer.datasets.problems import collect_problem


def read_cvat(path: Path, root: Element, problems: list[str]) -> list[Annotation]:
    """Read every `<image>` element. XML about something else gives an empty list."""
    if root.tag == "annotations" and root.find("track") is not None:
        raise ValueError("this is CVAT's video format; export as 'CVAT for images'")
    images = root.iterfind("image[@name]")
    return [_read_image(path, image, problems) for image in images]


def _read_image(path: Path, image: Element, problems: list[str]) -> Annotation:
    name = image.attrib["name"]
    size = parse_size(image.get("width"), image.get("height"))
    split_hint = image.get("subset", path.stem)
    annotation = Annotation(path, [name], size, split_hint=split_hint)
    check_box_limit(name, len(image))
    for number, shape in enumerate(image, 1):
        with collect_problem(problems, f"{path} image {name} object {number}"):
            if shape.tag == "box":
                annotation.add_box(shape.get("label"), _axis_aligned_box(shape))
            elif shape.tag == "polygon":
                coordinates = shape.attrib["points"].replace(";", ",").split(",")
                annotation.add_box(shape.get("label"), coordinates)
            elif shape.tag != "tag":
                raise ValueError(
                    f"a <{shape.tag}> is not a box or a polygon; redraw or convert it"
                )
    return annotation


def _axis_aligned_box(box: Element) -> list[float]:
    """Return the axis-aligned box around a `<box>`, which may be rotated."""
    left, top, right, bottom = (
        parse_number(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")
    )
    angle = math.radians(parse_number(box.get("rotation", 0)))
    cos = abs(math.cos(angle))
    sin = abs(math.sin(angle))
    width = abs(right - left)
    height = abs(bottom - top)
    return cxcywh_to_xyxy(
        x=(left + right) / 2,
        y=(top + bottom) / 2,
        width=width * cos + height * sin,
        height=width * sin + height * cos,
    )
