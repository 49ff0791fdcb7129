"""The pictures that an export is tried on, at the model's working resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from survey.counting.counter import View
from survey.counting.detector import pad
from survey.counting.rescoring import UNKNOWN_OCCASION
from survey.demo.meadow import render
from survey.errors import SurveyError
from survey.geometry import Floats, Ints, Pixels, Rect, Size, sides
from survey.ground.footprint import Footprint, working_size
from survey.imaging.photo import PAD_RGB
from survey.models.card import ModelCard
from survey.models.reference import TILE_PX
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.evaluation.inference import in_model_terms, occasion_of

CUT_OUTS = 200
CUT_OUT_PHOTOS = 40


@dataclass(frozen=True, slots=True)
class Case:
    """A picture as the counter takes it, and its true flowers."""

    view: View
    boxes: Floats
    labels: Ints


@dataclass(frozen=True, slots=True)
class _Picture:
    pixels: Pixels
    boxes: Floats
    labels: Ints

    def as_case(self, card: ModelCard) -> Case:
        size = Size.of(self.pixels)
        footprint = Footprint.stated(size.pixels / card.pixels_per_m2)
        view = View(self.pixels, size, footprint, UNKNOWN_OCCASION)
        return Case(view, self.boxes, self.labels)


def parity_cases(photos: Sequence[LabelledPhoto], card: ModelCard) -> Iterator[Case]:
    """The photos, an empty meadow, and a crowded one that is wider than a tile."""
    yield from _photo_cases(photos, card)
    ground = np.asarray(render([], 0, (640, 640)).image)
    empty = _Picture(ground, np.zeros((0, 4), np.float32), np.zeros(0, int))
    yield empty.as_case(card)
    wide = Size(card.max_tile_px + 128, 640)
    yield _crowded(_cut_outs(photos, card), wide).as_case(card)


def reference_tiles(
    photos: Sequence[LabelledPhoto], card: ModelCard
) -> dict[str, Pixels]:
    """The self-test's tiles: one crowded with flowers, and one with the largest.

    They end in a margin, so a back end that pads them further sees much the same.
    """
    cut_outs = sorted(_cut_outs(photos, card), key=lambda picture: picture.pixels.size)
    largest_quarter = cut_outs[len(cut_outs) * 3 // 4 :]
    room = Size(TILE_PX - 64, TILE_PX - 64)
    tile = Size(TILE_PX, TILE_PX)
    return {
        "crowded": pad(_crowded(cut_outs, room).pixels, tile),
        "large": pad(_crowded(largest_quarter, room).pixels, tile),
    }


def _photo_cases(photos: Sequence[LabelledPhoto], card: ModelCard) -> Iterator[Case]:
    for photo in in_model_terms(photos, card):
        size = working_size(photo.size, photo.footprint, card.pixels_per_m2)
        view = View(photo.decode(size), size, photo.footprint, occasion_of(photo))
        boxes = photo.boxes / photo.size.xyxy * size.xyxy
        yield Case(view, boxes, photo.labels(card.species))


def _cut_outs(photos: Sequence[LabelledPhoto], card: ModelCard) -> list[_Picture]:
    """An even sample of single flowers, each with a little of its surroundings."""
    flowering = [photo for photo in photos if photo.names]
    flowering = flowering[:: max(1, len(flowering) // CUT_OUT_PHOTOS)]
    cut_outs = []
    for case in _photo_cases(flowering, card):
        whole = Rect(0, 0, *case.view.full_size)
        step = 1 + len(case.boxes) * len(flowering) // CUT_OUTS
        for index in range(0, len(case.boxes), step):
            box = case.boxes[[index]]
            margin = np.array([-1, -1, 1, 1]) * (2 + 0.1 * sides(box).max())
            rect = Rect(*whole.clip(box + margin)[0].astype(int).tolist())
            pixels = rect.crop(case.view.pixels).copy()
            cut_outs.append(_Picture(pixels, box - rect.offset, case.labels[[index]]))
    if not cut_outs:
        raise SurveyError("the labelled photos hold no flower of the model's species")
    return cut_outs


def _crowded(cut_outs: Sequence[_Picture], size: Size) -> _Picture:
    """Lays the cut-outs in rows, over and over, until the picture is full."""
    pixels = np.full((size.height, size.width, 3), PAD_RGB, np.uint8)
    boxes: list[Floats] = []
    labels: list[Ints] = []
    left = top = row_bottom = 0
    for cut_out in cycle(sorted(cut_outs, key=lambda picture: len(picture.pixels))):
        width, height = Size.of(cut_out.pixels)
        if left > 0 and left + width > size.width:
            left = 0
            top = row_bottom
        if boxes and top + height > size.height:
            break
        right = min(left + width, size.width)
        bottom = min(top + height, size.height)
        place = Rect(left, top, right, bottom)
        place.crop(pixels)[:] = Rect(0, 0, *place.size).crop(cut_out.pixels)
        boxes.append(place.clip(cut_out.boxes + place.offset))
        labels.append(cut_out.labels)
        left = right
        row_bottom = max(row_bottom, bottom)
    return _Picture(pixels, np.concatenate(boxes), np.concatenate(labels))
