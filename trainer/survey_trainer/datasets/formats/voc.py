"""This module parses Pascal VOC, which has one XML file for each photo."""

from pathlib import Path
from xml.etree.ElementTree import Element

from survey_trainer.datasets.formats.annotation import (
    Annotation,
    check_box_limit,
    parse_size,
)
from survey_trainer.datasets.problems import collect_problem


def read_voc(path: Path, root: Element, problems: list[str]) -> Annotation:
    """Read the `<annotation>` element of the file at `path`."""
    # The file's own name comes first, because <filename> goes stale when photos are
    # renamed.
    photo_names = [path.name]
    stated_name = root.findtext("filename", "").strip()
    if stated_name:
        photo_names.append(stated_name)
    size = parse_size(root.findtext("size/width"), root.findtext("size/height"))
    annotation = Annotation(path, photo_names, size)
    annotation.read_extra_fields(root.findtext)

    objects = root.findall("object")
    check_box_limit(path.name, len(objects))
    for number, item in enumerate(objects, 1):
        with collect_problem(problems, f"{path} object {number}"):
            edges = {edge.tag: edge.text for edge in item.iterfind("bndbox/*")}
            corners = [edges[tag] for tag in ("xmin", "ymin", "xmax", "ymax")]
            annotation.add_box(item.findtext("name"), corners)
    return annotation
