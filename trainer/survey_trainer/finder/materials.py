"""What scenes are composed from: cut-outs and textures, taken from the source photos."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from survey.demo.bloom import draw_bloom
from survey.demo.flowers import LOOKS
from survey.errors import NotAssessed, SurveyError
from survey.geometry import Floats, Rect, areas
from survey.imaging.photo import Photo
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.finder import cutouts
from survey_trainer.finder.colours import main_colour
from survey_trainer.finder.layers import Layer

WILD_SHAPES = Path(__file__).with_name("wild_shapes.csv")
"""Model-labelled boxes in the wild-flower photos: FCUs, and flowerless herbage."""
MOST_COVERED = 0.3
"""A boxed photo is used whole only if at most this share of it has to be covered."""
MOST_FILLED = 0.55
"""Nor is one that a single box fills more than this. It shows no outline to learn."""


@dataclass(frozen=True, slots=True)
class CoveredPhoto:
    """A real photo that is transparent wherever it might show a flower with no box."""

    pixels: Layer
    boxes: Floats


@dataclass(slots=True)
class Materials:
    grounds: list[list[Layer]]
    """Flowerless photos, in a list for each folder."""
    flowers: list[list[Layer]] = field(default_factory=list)
    """Cut-outs from the boxed photos, in a list for each species."""
    wild_flowers: list[list[Layer]] = field(default_factory=list)
    """Cut-outs from the wild-flower photos, in a list for each photo."""
    drawn_flowers: list[Layer] = field(default_factory=list)
    """The demo meadow's flowers."""
    photos: list[CoveredPhoto] = field(default_factory=list)
    herbage: list[Layer] = field(default_factory=list)
    """Pieces of real, dense foliage."""
    plants: list[Layer] = field(default_factory=list)
    """Cut-outs of leafy plants with no flower."""
    debris: list[Layer] = field(default_factory=list)
    """Cut-outs of pebbles, chips and dead leaves."""
    seed_heads: list[Layer] = field(default_factory=list)


def gather(
    boxed: Sequence[LabelledPhoto],
    wild_folder: Path | None,
    grounds: Sequence[Sequence[LabelledPhoto]],
) -> Materials:
    materials = Materials([[photo.decode() for photo in own] for own in grounds])
    for folder in materials.grounds:
        for pixels in folder:
            materials.plants += cutouts.cut_out_plants(pixels)
            # Each folder gives about as much debris, however many photos it has.
            materials.debris += cutouts.cut_out_debris(pixels)[
                : 1 + 1500 // len(folder)
            ]
    if wild_folder:
        _add_wild_shapes(materials, wild_folder)
    _add_boxed_photos(materials, boxed)
    rng = np.random.default_rng(0)
    for look in 8 * list(LOOKS.values()):
        materials.drawn_flowers.append(np.array(draw_bloom(look, (320, 320), rng)))
    return materials


def _add_boxed_photos(materials: Materials, boxed: Sequence[LabelledPhoto]) -> None:
    flowers = defaultdict(list)
    for photo in boxed:
        pixels = photo.decode()
        in_bloom = np.ones(len(photo.boxes), bool)
        for index, (name, box) in enumerate(zip(photo.names, photo.boxes, strict=True)):
            in_bloom[index] = not _is_seed_head(name, box, pixels)
            if not cutouts.stands_alone(photo.boxes, index, photo.size):
                continue
            cutout = cutouts.cut_out_flower(pixels, box)
            if not cutouts.is_clean(cutout, box):
                continue
            if not in_bloom[index]:
                materials.seed_heads.append(cutout)
            elif _is_fresh(cutout):
                flowers[name].append(cutout)

        covered = cover_unboxed_flowers(pixels, photo.boxes[in_bloom])
        hidden_share = (covered.pixels[..., 3] < 128).mean()
        filled_share = areas(covered.boxes).max(initial=0) / photo.size.pixels
        if hidden_share <= MOST_COVERED and 0 < filled_share <= MOST_FILLED:
            materials.photos.append(covered)
    if not flowers:
        raise SurveyError(
            "no flower could be cut out; the photos need whole, separate flowers of "
            f"{cutouts.SMALLEST_FLOWER_PX} px or more"
        )
    materials.flowers = list(flowers.values())


def cover_unboxed_flowers(pixels: Layer, boxes: Floats) -> CoveredPhoto:
    """Makes transparent whatever looks like a petal and lies outside the boxes.

    Labellers skip flowers in a crowd. Left in view, those would be learnt as ground.
    """
    outside = np.ones(pixels.shape[:2], np.uint8)
    for left, top, right, bottom in np.rint(boxes).astype(int).tolist():
        outside[top:bottom, left:right] = 0
    petals = cutouts.could_be_petal(pixels).astype(np.uint8) * 255
    suspect = cv2.medianBlur(petals, 3) * outside
    hidden = cv2.blur(cv2.dilate(suspect, np.ones((11, 11), np.uint8)), (5, 5))
    return CoveredPhoto(np.dstack([pixels, 255 - hidden * outside]), boxes)


def _is_seed_head(name: str, box: Floats, pixels: Layer) -> bool:
    """A dandelion that is not yellow has gone to seed. It is often boxed, but no FCU."""
    if name.casefold() != "dandelion":
        return False
    inside = Rect(*np.rint(box).astype(int).tolist()).crop(pixels)
    red, green, blue = inside.astype(int).T
    yellow = (red > blue + 100) & (green > blue + 70)
    return bool(yellow.sum() <= 0.25 * yellow.size)


def _is_fresh(cutout: Layer) -> bool:
    """False for a brown or beige flower, which looks like a stone or a dead leaf."""
    colour = main_colour(cutout)
    red, green, blue = colour
    white = colour.min() > 175 and np.ptp(colour) < 35
    pink_or_blue = blue > green + 10
    vivid = colour.max() > 170 and np.ptp(colour) > 135 and red >= green - 10
    return bool(white or pink_or_blue or vivid)


def _add_wild_shapes(materials: Materials, folder: Path) -> None:
    flowers = defaultdict(list)
    for row in csv.DictReader(WILD_SHAPES.read_text().splitlines()):
        path = folder / row["file"]
        try:
            pixels = Photo.open(path).decode()
        except NotAssessed as error:
            raise SurveyError(f"{path}: {error}") from error
        box = Rect(*(int(row[edge]) for edge in Rect._fields))
        if row["holds"] == "flower":
            flowers[path].append(cutouts.cut_out_flower(pixels, np.array(box, float)))
        else:
            materials.herbage.append(box.crop(pixels).copy())
    materials.wild_flowers = list(flowers.values())
