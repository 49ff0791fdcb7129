"""From a tile's anchors to its detections. Every likely anchor is looked at, so no cap changes a count."""

import math

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.counting.detector import Scan
from survey.counting.suppression import find_overlapping_pairs
from survey.errors import NotAssessed
from survey.geometry import Floats, Rect, sides

SAME_PROPOSAL_IOU = 0.7


def search(scan: Scan, config: CountingConfig) -> Detections:
    """Before any merging, in the tile's coordinates."""
    _require_numbers(scan.objectness, scan.anchor_boxes)
    boxes, objectness = _propose(scan, config)
    if not len(boxes):
        return Detections(boxes, np.zeros((0, len(config.species)), np.float32))
    found = scan.classify(boxes)
    _require_numbers(found.boxes, found.class_scores)
    # The two stages each say how likely the box is to be a flower; only the second says which.
    flower = found.class_scores.sum(axis=1).clip(1e-9)
    return Detections(
        found.boxes,
        found.class_scores
        * ((objectness / flower) ** config.objectness_weight)[:, None],
    )


def _require_numbers(*outputs: Floats) -> None:
    """NaN is below every threshold, so an overflow in 16 bits would pass for an empty meadow."""
    if any(np.isnan(output).any() for output in outputs):
        raise NotAssessed("the network's arithmetic overflowed; try --backend cpu")


def _propose(scan: Scan, config: CountingConfig) -> tuple[Floats, Floats]:
    logits = scan.objectness.ravel()
    likely = np.flatnonzero(
        logits >= math.log(config.lowest_objectness / (1 - config.lowest_objectness))
    )
    likely = likely[np.argsort(-logits[likely], kind="stable")]
    strides = np.array(config.strides)
    starts = np.cumsum([0, *(scan.size.pixels // strides**2)])
    cell = likely // scan.objectness.shape[1]
    level = np.searchsorted(starts, cell, "right") - 1
    y, x = np.divmod(cell - starts[level], scan.size.width // strides[level])
    corners = (np.stack([x, y, x, y], axis=1) * strides[level, None]).astype(np.float32)
    boxes = Rect(0, 0, *scan.size).clip(
        corners + scan.anchor_boxes.reshape(-1, 4)[likely]
    )
    usable = np.flatnonzero(sides(boxes).min(axis=1) >= 1)
    kept = usable[
        find_overlapping_pairs(boxes[usable], SAME_PROPOSAL_IOU).survivors(len(usable))
    ]
    return boxes[kept], 1 / (1 + np.exp(-logits[likely[kept]].astype(np.float32)))
