"""The pictures that an export is tried on, at the model's working resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from survey.counting.detector import pad
from survey.demo.meadow import render
from survey.errors import SurveyError
from survey.geometry import Floats, Ints, Pixels, Rect, Size, sides
from survey.ground.footprint import working_size
from survey.imaging.photo import PAD_RGB
from survey.models.card import ModelCard
from survey.models.reference import TILE_PX
from survey_trainer.datasets.model import LabelledPhoto
from survey_trainer.evaluation.inference import in_model_terms

CUT_OUTS = 200


@dataclass(frozen=True, slots=True)
class Case:
    pixels: Pixels
    boxes: Floats
    labels: Ints


def parity_cases(photos: Sequence[LabelledPhoto], card: ModelCard) -> Iterator[Case]:
    """The photos; an empty one; and one packed with their flowers, wide enough to have a seam."""
    yield from _cases(photos, card)
    yield Case(
        np.asarray(render([], 0, (640, 640)).image),
        np.zeros((0, 4), np.float32),
        np.zeros(0, int),
    )
    yield _crowded(_cut_outs(photos, card), Size(card.max_tile_px + 128, 640))


def reference_tiles(
    photos: Sequence[LabelledPhoto], card: ModelCard
) -> dict[str, Pixels]:
    """With a margin of padding, so that a back end that pads them further sees much the same."""
    cut_outs = sorted(_cut_outs(photos, card), key=lambda case: case.pixels.size)
    room = Size(TILE_PX - 64, TILE_PX - 64)
    tiles = {
        "crowded": _crowded(cut_outs, room),
        "large": _crowded(cut_outs[len(cut_outs) * 3 // 4 :], room),
    }
    return {
        name: pad(case.pixels, Size(TILE_PX, TILE_PX)) for name, case in tiles.items()
    }


def _cases(photos: Sequence[LabelledPhoto], card: ModelCard) -> Iterator[Case]:
    for photo in in_model_terms(photos, card):
        size = working_size(photo.size, photo.footprint, card.pixels_per_m2)
        yield Case(
            photo.decode(size),
            photo.boxes / photo.size.xyxy * size.xyxy,
            photo.labels(card.species),
        )


def _cut_outs(photos: Sequence[LabelledPhoto], card: ModelCard) -> list[Case]:
    """Single flowers with a little of their surroundings, from up to 40 photos."""
    flowering = [photo for photo in photos if photo.names]
    flowering = flowering[:: max(1, len(flowering) // 40)]
    cut_outs = []
    for case in _cases(flowering, card):
        for index in range(
            0, len(case.boxes), 1 + len(case.boxes) * len(flowering) // CUT_OUTS
        ):
            box = case.boxes[index : index + 1]
            around = box + np.array([-1, -1, 1, 1]) * (2 + 0.1 * sides(box).max())
            rect = Rect(
                *Rect(0, 0, *Size.of(case.pixels)).clip(around)[0].astype(int).tolist()
            )
            cut_outs.append(
                Case(
                    rect.crop(case.pixels).copy(),
                    box - rect.offset,
                    case.labels[index : index + 1],
                )
            )
    if not cut_outs:
        raise SurveyError("the labelled photos hold no flower of the model's species")
    return cut_outs


def _crowded(cut_outs: Sequence[Case], size: Size) -> Case:
    """Rows of cut-outs, over and over, until the picture is full."""
    pixels = np.full((size.height, size.width, 3), PAD_RGB, np.uint8)
    boxes: list[Floats] = []
    labels: list[Ints] = []
    left = top = bottom = 0
    for case in cycle(sorted(cut_outs, key=lambda case: case.pixels.shape[0])):
        width, height = Size.of(case.pixels)
        if left and left + width > size.width:
            left, top = 0, bottom
        if boxes and top + height > size.height:
            break
        place = Rect(
            left, top, min(left + width, size.width), min(top + height, size.height)
        )
        place.crop(pixels)[:] = Rect(0, 0, *place.size).crop(case.pixels)
        boxes.append(place.clip(case.boxes + place.offset))
        labels.append(case.labels)
        left, bottom = place.right, max(bottom, place.bottom)
    return Case(pixels, np.concatenate(boxes), np.concatenate(labels))
