"""From a tile's anchors to its detections.

Every likely anchor is looked at, so there is no cap that could change a count.
"""

import math
from dataclasses import replace

import numpy as np

from survey.counting.config import CountingConfig
from survey.counting.detections import Detections
from survey.counting.detector import Scan
from survey.counting.suppression import find_overlapping_pairs
from survey.errors import PassingFault
from survey.geometry import Floats, Ints, Rect, Size, sides

SAME_PROPOSAL_IOU = 0.7


def search(scan: Scan, config: CountingConfig) -> Detections:
    """Runs the second stage on a tile's proposals. Duplicates are not yet merged."""
    _require_numbers(scan.objectness, scan.anchor_boxes)
    proposals, objectness = _propose(scan, config)
    if len(proposals) == 0:
        no_scores = np.zeros((0, len(config.species)), np.float32)
        return Detections.from_class_scores(proposals, no_scores)
    found = scan.classify(proposals)
    _require_numbers(found.boxes, found.flower_scores)
    # Both stages say how likely a box is to be a flower. Only the second names it.
    weight = config.objectness_weight
    flower_scores = objectness**weight * found.flower_scores ** (1 - weight)
    return replace(found, flower_scores=flower_scores)


def _require_numbers(*outputs: Floats) -> None:
    """Refuses NaN, which is below every threshold and would pass for no flowers."""
    if any(np.isnan(output).any() for output in outputs):
        raise PassingFault("the network's arithmetic overflowed; try --backend cpu")


def _propose(scan: Scan, config: CountingConfig) -> tuple[Floats, Floats]:
    """The boxes of the likely anchors after NMS, and their objectness from 0 to 1."""
    logits = scan.objectness.ravel()
    lowest_logit = math.log(config.lowest_objectness / (1 - config.lowest_objectness))
    likely = np.flatnonzero(logits >= lowest_logit)
    likely = likely[np.argsort(-logits[likely], kind="stable")]

    anchors_per_cell = scan.objectness.shape[1]
    corners = _cell_corners(likely // anchors_per_cell, scan.size, config.strides)
    from_corners = scan.anchor_boxes.reshape(-1, 4)[likely]
    boxes = Rect(0, 0, *scan.size).clip(corners + from_corners)

    usable = np.flatnonzero(sides(boxes).min(axis=1) >= 1)
    pairs = find_overlapping_pairs(boxes[usable], SAME_PROPOSAL_IOU)
    kept = usable[pairs.survivors(len(usable))]
    objectness = 1 / (1 + np.exp(-logits[likely[kept]].astype(np.float32)))
    return boxes[kept], objectness


def _cell_corners(cells: Ints, tile: Size, strides: tuple[int, ...]) -> Floats:
    """The top left corner of each numbered cell, as x, y, x, y in the tile's pixels."""
    stride_of_level = np.array(strides)
    first_cell_of_level = np.cumsum([0, *(tile.pixels // stride_of_level**2)])
    level = np.searchsorted(first_cell_of_level, cells, "right") - 1
    stride = stride_of_level[level]
    row, column = np.divmod(cells - first_cell_of_level[level], tile.width // stride)
    corners = np.stack([column, row, column, row], axis=1) * stride[:, None]
    return corners.astype(np.float32)
