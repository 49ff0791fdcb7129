"""This module writes labelled photos and tiles as Pascal VOC or COCO."""

import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from PIL import Image

from survey.errors import SurveyError
from survey.geometry import Pixels
from survey.ground.footprint import Footprint
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import (
    Circumstances,
    LabelledPhoto,
    boxes_per_species,
)

THREADS = 4


def write_voc(photo: LabelledPhoto) -> None:
    """Write a Pascal VOC file beside the photo, in the form that labelImg writes."""
    root = Element("annotation")
    _add_children(root, filename=photo.path.name, **_extra_fields(photo))
    size = SubElement(root, "size")
    _add_children(size, width=photo.size.width, height=photo.size.height, depth=3)
    boxes = photo.boxes.round().astype(int)
    for name, (left, top, right, bottom) in zip(photo.names, boxes, strict=True):
        item = SubElement(root, "object")
        _add_children(item, name=name, truncated=0, difficult=0, occluded=0)
        box = SubElement(item, "bndbox")
        _add_children(box, xmin=left, ymin=top, xmax=right, ymax=bottom)
    indent(root)
    ElementTree(root).write(photo.path.with_suffix(".xml"), encoding="utf-8")


def write_coco(photos: Sequence[LabelledPhoto], path: Path) -> None:
    """Write a COCO file.

    Photos under the file's folder get a relative path, and others an absolute one.
    """
    species = sorted(boxes_per_species(photos))
    category_ids = {name: number for number, name in enumerate(species, 1)}
    folder = path.parent.absolute()
    images: list[dict[str, object]] = []
    annotations: list[dict[str, object]] = []
    for image_id, photo in enumerate(photos, 1):
        file = photo.path.absolute()
        if file.is_relative_to(folder):
            file = file.relative_to(folder)
        images.append(
            {
                "id": image_id,
                "file_name": file.as_posix(),
                "width": photo.size.width,
                "height": photo.size.height,
                **_extra_fields(photo),
            }
        )
        for name, box in zip(photo.names, photo.boxes.tolist(), strict=True):
            left, top, right, bottom = box
            width = right - left
            height = bottom - top
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": category_ids[name],
                    "bbox": [left, top, width, height],
                    "area": width * height,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": number, "name": name} for name, number in category_ids.items()]
    document = {"images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(document))


def write_dataset(photos: Sequence[LabelledPhoto], folder: Path, coco: bool) -> None:
    """Write photos and their labels as COCO or Pascal VOC, with a folder per split.

    The photos are encoded afresh, upright and without metadata, so they lose their GPS
    position. Their day and habitat go in the labels.
    """
    _require_empty(folder)

    def write_photo(number: int, photo: LabelledPhoto) -> LabelledPhoto:
        path = folder / (photo.split or "") / f"{number:06}-{photo.path.stem[:40]}.jpg"
        _save_jpeg(photo.decode(), path)
        return replace(photo, path=path, known=_day_and_habitat(photo))

    with ThreadPoolExecutor(THREADS) as pool:
        copies = list(pool.map(write_photo, count(1), photos))
    if coco:
        for split_folder in {copy.path.parent for copy in copies}:
            members = [copy for copy in copies if copy.path.parent == split_folder]
            write_coco(members, split_folder / "annotations.json")
    else:
        for copy in copies:
            write_voc(copy)


def write_tiles(tiles: Sequence[LabelledPhoto], folder: Path) -> None:
    """Write each tile as a photo with Pascal VOC labels, with a folder per split."""
    _require_empty(folder)
    tiles_by_photo = defaultdict(list)
    for tile in tiles:
        tiles_by_photo[tile.path].append(tile)
    groups = [tiles_by_photo[path] for path in sorted(tiles_by_photo)]
    write_group = partial(_write_tiles_of_photo, folder=folder)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(write_group, groups, range(len(groups))))


def _write_tiles_of_photo(
    tiles: Sequence[LabelledPhoto], photo_number: int, folder: Path
) -> None:
    """Write the tiles of one photo, which is decoded only once."""
    pixels = tiles[0].decode()
    known = _day_and_habitat(tiles[0])
    for tile in tiles:
        rect = tile.rect
        name = f"{tile.path.stem}_{photo_number}_{rect.left}_{rect.top}.jpg"
        path = folder / (tile.split or "") / name
        _save_jpeg(rect.crop(pixels), path)
        saved_tile = LabelledPhoto(
            path=path,
            size=rect.size,
            boxes=tile.boxes - rect.offset,
            names=tile.names,
            footprint=Footprint.stated(rect.size.pixels / tile.pixels_per_m2),
            known=known,
        )
        write_voc(saved_tile)


def _save_jpeg(pixels: Pixels, path: Path) -> None:
    """Save decoded pixels without the original's metadata or colour profile.

    That profile describes the original's bytes, not the pixels that decoding gives.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, quality=95, subsampling=0)


def _require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise SurveyError(f"{folder} is not empty; choose another --out")


def _day_and_habitat(photo: LabelledPhoto) -> Circumstances:
    return Circumstances(day_of(photo), habitat_of(photo))


def _extra_fields(photo: LabelledPhoto) -> dict[str, object]:
    """Return our additions to VOC and COCO, as far as they are known."""
    fields: dict[str, object] = {}
    if photo.footprint.basis != "nominal":
        fields["area_m2"] = photo.size.pixels / photo.pixels_per_m2
    if photo.known.day:
        fields["date_taken"] = photo.known.day.isoformat()
    if photo.known.habitat:
        fields["habitat"] = photo.known.habitat
    return fields


def _add_children(parent: Element, **texts: object) -> None:
    for tag, text in texts.items():
        SubElement(parent, tag).text = str(text)
