"""The self-test: a back end must find in the model's reference tiles what PyTorch found there."""

import json
from collections.abc import Mapping

import numpy as np
import simplejpeg

from survey.counting.counter import FlowerCounter
from survey.counting.detections import Detections
from survey.errors import SurveyError
from survey.geometry import Pixels, iou
from survey.models.file import ModelFile

TILE_PX = 512
SCORE_TOLERANCE = 0.1
AGREEING_SHARE = 0.85
"""Not all: rounding may change which of two rival boxes survives."""


def record_reference(
    counter: FlowerCounter, tiles: Mapping[str, Pixels]
) -> dict[str, bytes]:
    """The members that a model file needs for its self-test."""
    members, expected = {}, {}
    for name, pixels in tiles.items():
        jpeg = members[f"reference/{name}.jpg"] = simplejpeg.encode_jpeg(
            pixels, quality=92
        )
        found = counter.detect(simplejpeg.decode_jpeg(jpeg))
        expected[name] = (
            np.hstack([found.boxes, found.class_scores], dtype=float).round(4).tolist()
        )
    if not any(expected.values()):
        raise SurveyError(
            "the model finds nothing, not even in its own labelled photos; train it for longer"
        )
    return members | {"reference/expected.json": json.dumps(expected).encode()}


def self_test(counter: FlowerCounter, model: ModelFile) -> None:
    for name, rows in json.loads(model.member("reference/expected.json")).items():
        table = np.array(rows, np.float32).reshape(-1, 4 + len(model.card.species))
        expected = Detections(table[:, :4], table[:, 4:])
        found = counter.detect(
            simplejpeg.decode_jpeg(model.member(f"reference/{name}.jpg"))
        )
        bar = max(0.02, expected.scores.max() / 2) if len(expected) else 0.1
        agreeing = [
            *_seen_in(found, expected[expected.scores >= bar]),
            *_seen_in(expected, found[found.scores >= bar]),
        ]
        if agreeing and np.mean(agreeing) < AGREEING_SHARE:
            raise SurveyError(
                f"it fails the model's self-test: only {np.mean(agreeing):.0%} of the detections "
                f"in the {name} reference tile agree"
            )


def _seen_in(others: Detections, wanted: Detections) -> list[bool]:
    difference = np.abs(wanted.class_scores[:, None] - others.class_scores).max(axis=2)
    return list(
        (
            (iou(wanted.boxes, others.boxes) >= 0.7) & (difference <= SCORE_TOLERANCE)
        ).any(axis=1)
    )
