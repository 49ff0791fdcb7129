"""This module parses COCO, which has one JSON file for many photos."""

from pathlib import Path
from typing import Any

from survey.importing.text import read_json
from survey_trainer.datasets.formats.annotation import (
    Annotation,
    check_box_limit,
    parse_number,
    parse_size,
)
from survey_trainer.datasets.problems import collect_problem

MAX_COCO_BYTES = 500_000_000


def read_coco(path: Path, problems: list[str]) -> list[Annotation]:
    """Read a COCO file. JSON about something else gives an empty list."""
    document = read_json(path, MAX_COCO_BYTES)
    if not isinstance(document, dict) or "images" not in document:
        return []
    species = {
        str(category["id"]): str(category["name"] or "")
        for category in document["categories"]
    }

    annotations: dict[str, Annotation] = {}
    for image in document["images"]:
        image_id = str(image["id"])
        if image_id in annotations:
            raise ValueError(f"two images have the id {image_id}")
        size = parse_size(image.get("width"), image.get("height"))
        photo_name = str(image["file_name"])
        annotation = Annotation(path, [photo_name], size, split_hint=path.stem)
        annotation.read_extra_fields(image.get)
        annotations[image_id] = annotation

    for number, item in enumerate(document["annotations"], 1):
        with collect_problem(problems, f"{path} annotation {number}"):
            image_id = str(item["image_id"])
            category_id = str(item["category_id"])
            if image_id not in annotations or category_id not in species:
                raise ValueError(
                    f"image {image_id} or category {category_id} is not listed in "
                    "the file"
                )
            annotations[image_id].add_box(species[category_id], _coordinates(item))

    for annotation in annotations.values():
        check_box_limit(annotation.photo_names[0], len(annotation.boxes))
    return list(annotations.values())


def _coordinates(item: dict[str, Any]) -> list[Any]:
    """Return the corners of an object's box, or its polygons' points if it has none."""
    if not item.get("bbox") and item.get("segmentation"):
        return [value for polygon in item["segmentation"] for value in polygon]
    left, top, width, height = map(parse_number, item["bbox"])
    return [left, top, left + width, top + height]
