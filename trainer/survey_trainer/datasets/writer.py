"""Writing labels for other tools, and for our own later use."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from PIL import Image

from survey.errors import SurveyError
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import (
    Circumstances,
    LabelledPhoto,
    boxes_per_species,
)


def write_voc(photo: LabelledPhoto) -> None:
    """Beside the photo, in labelImg's form."""
    root = Element("annotation")
    _children(root, filename=photo.path.name, **_extras(photo))
    _children(
        SubElement(root, "size"),
        width=photo.size.width,
        height=photo.size.height,
        depth=3,
    )
    for name, (left, top, right, bottom) in zip(
        photo.names, photo.boxes.round().astype(int), strict=True
    ):
        item = SubElement(root, "object")
        _children(item, name=name, truncated=0, difficult=0, occluded=0)
        _children(
            SubElement(item, "bndbox"), xmin=left, ymin=top, xmax=right, ymax=bottom
        )
    indent(root)
    ElementTree(root).write(photo.path.with_suffix(".xml"), encoding="utf-8")


def write_coco(photos: Sequence[LabelledPhoto], path: Path) -> None:
    """Photos under the file's folder are named relative to it, and others in full."""
    ids = {
        name: number for number, name in enumerate(sorted(boxes_per_species(photos)), 1)
    }
    folder = path.parent.absolute()
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, photo in enumerate(photos, 1):
        file = photo.path.absolute()
        file = file.relative_to(folder) if file.is_relative_to(folder) else file
        images.append(
            {
                "id": image_id,
                "file_name": file.as_posix(),
                **photo.size._asdict(),
                **_extras(photo),
            }
        )
        for name, (left, top, right, bottom) in zip(
            photo.names, photo.boxes.tolist(), strict=True
        ):
            width, height = right - left, bottom - top
            place = {
                "bbox": [left, top, width, height],
                "area": width * height,
                "iscrowd": 0,
            }
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": ids[name],
                    **place,
                }
            )
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    path.write_text(
        json.dumps(
            {"images": images, "annotations": annotations, "categories": categories}
        )
    )


def write_dataset(photos: Sequence[LabelledPhoto], folder: Path, coco: bool) -> None:
    """The photos are encoded afresh, upright, and so carry no GPS. Their day and habitat go in the labels."""
    require_empty(folder)

    def copy(number: int, photo: LabelledPhoto) -> LabelledPhoto:
        path = folder / (photo.split or "") / f"{number:06}-{photo.path.stem[:40]}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(photo.decode()).save(path, quality=95, subsampling=0)
        return replace(
            photo, path=path, known=Circumstances(day_of(photo), habitat_of(photo))
        )

    with ThreadPoolExecutor(4) as pool:
        copies = list(pool.map(copy, count(1), photos))
    for parent in {photo.path.parent for photo in copies} if coco else ():
        write_coco(
            [photo for photo in copies if photo.path.parent == parent],
            parent / "annotations.json",
        )
    for photo in () if coco else copies:
        write_voc(photo)


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise SurveyError(f"{folder} is not empty; choose another --out")


def _extras(photo: LabelledPhoto) -> dict[str, object]:
    area_m2 = (
        None
        if photo.footprint.basis == "nominal"
        else photo.size.pixels / photo.pixels_per_m2
    )
    day = photo.known.day.isoformat() if photo.known.day else None
    extras = {"area_m2": area_m2, "date_taken": day, "habitat": photo.known.habitat}
    return {key: value for key, value in extras.items() if value}


def _children(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        SubElement(parent, tag).text = str(value)
