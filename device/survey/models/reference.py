"""The self-test: a back end must find in a model's reference tiles what PyTorch did."""

import json
from collections.abc import Mapping

import numpy as np
import simplejpeg

from survey.counting.counter import LOWEST_SCORE, FlowerCounter
from survey.counting.detections import Detections
from survey.counting.merge import suppress_duplicates
from survey.errors import SurveyError
from survey.geometry import Floats, Pixels, Rect, Size, iou
from survey.models.file import ModelFile

TILE_PX = 512
SAME_BOX_IOU = 0.7
SCORE_TOLERANCE = 0.1
TYPICAL_SCORE_TOLERANCE = 0.015
"""Sure flowers barely feel a fault that would cost many unsure ones, so this is tight."""
AGREEING_SHARE = 0.85
"""Not all must agree, since rounding may change which of two duplicates survives."""


def record_reference(
    counter: FlowerCounter, tiles: Mapping[str, Pixels]
) -> dict[str, bytes]:
    """The members that a model file needs for its self-test."""
    members = {}
    expected = {}
    for name, pixels in tiles.items():
        jpeg = simplejpeg.encode_jpeg(pixels, quality=92)
        members[f"reference/{name}.jpg"] = jpeg
        found = _detect(counter, jpeg)
        table = np.hstack([found.boxes, found.class_scores], dtype=float)
        expected[name] = table.round(4).tolist()
    if not any(expected.values()):
        raise SurveyError(
            "the model finds nothing, not even in its own labelled photos; "
            "train it for longer"
        )
    return members | {"reference/expected.json": json.dumps(expected).encode()}


def self_test(counter: FlowerCounter, model: ModelFile) -> None:
    """Raises `SurveyError` unless the counter's detector reproduces the reference."""
    for name, rows in json.loads(model.member("reference/expected.json")).items():
        table = np.array(rows, np.float32).reshape(-1, 4 + len(model.card.species))
        expected = Detections.from_class_scores(table[:, :4], table[:, 4:])
        found = _detect(counter, model.member(f"reference/{name}.jpg"))
        # Only the clearer detections are compared, in both directions.
        clear = max(0.02, expected.label_scores.max() / 2) if len(expected) else 0.1
        differences = np.concatenate(
            [
                _score_differences(expected[expected.label_scores >= clear], found),
                _score_differences(found[found.label_scores >= clear], expected),
            ]
        )
        if len(differences) == 0:
            continue
        agreeing = np.mean(differences <= SCORE_TOLERANCE)
        if agreeing < AGREEING_SHARE:
            raise SurveyError(
                f"it fails the model's self-test: only {agreeing:.0%} of the "
                f"detections in the {name} reference tile agree"
            )
        if np.median(differences) > TYPICAL_SCORE_TOLERANCE:
            raise SurveyError(
                f"it fails the model's self-test: the scores in the {name} reference "
                f"tile are typically off by {np.median(differences):.3f}"
            )


def _detect(counter: FlowerCounter, jpeg: bytes) -> Detections:
    """A tile's detections as the file format defines them: ranked by label score."""
    pixels = simplejpeg.decode_jpeg(jpeg)
    found = counter.search_tile(pixels, Rect(0, 0, *Size.of(pixels)))
    found = found[found.label_scores >= LOWEST_SCORE]
    return suppress_duplicates(found, found.label_scores)


def _score_differences(wanted: Detections, others: Detections) -> Floats:
    """How far each wanted detection's scores are from another's with the same box.

    It is 1 where no other has that box.
    """
    same_box = iou(wanted.boxes, others.boxes) >= SAME_BOX_IOU
    difference = np.abs(wanted.class_scores[:, None] - others.class_scores).max(axis=2)
    return np.where(same_box, difference, 1).min(axis=1, initial=1)
