"""Giving each flower one box: first within a tile, and then across tiles.

Only flower scores and places matter here. Two boxes on one flower are merged even
if they disagree about its species.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from survey.counting.detections import Detections
from survey.counting.suppression import find_nested_pairs, find_overlapping_pairs
from survey.counting.tiling import Tile
from survey.geometry import Floats, Rect, areas, iou, paired_iou

SAME_FLOWER_IOU = 0.45
"""Neighbouring flowers overlap more than this in well under 1% of cases."""
VOTING_IOU = 0.6
"""A suppressed box that overlaps the kept one this much helps to place it."""
NESTED_SHARE = 0.7
"""A box with this share of its area inside another is nested in it."""
SEAM_IOU = 0.3
"""Across tiles a box has at most one partner, so a lower overlap is safe there."""


def suppress_duplicates(found: Detections, scores: Floats) -> Detections:
    """NMS with box voting: each kept box is the weighted mean of those that agree.

    It takes the species scores of the one among them that is surest of its name.
    """
    best_first = np.argsort(-scores, kind="stable")
    ranked = found[best_first]
    pairs = find_overlapping_pairs(ranked.boxes, SAME_FLOWER_IOU)
    kept = pairs.survivors(len(ranked))

    # Each box votes for the best kept box that suppressed it, or else for itself.
    winner = np.arange(len(ranked))
    by_kept_box = kept[pairs.better]
    np.minimum.at(winner, pairs.worse[by_kept_box], pairs.better[by_kept_box])
    agrees = paired_iou(ranked.boxes, ranked.boxes[winner]) >= VOTING_IOU
    weights = np.where(agrees, scores[best_first], 0)

    box_sums = np.zeros((len(ranked), 4))
    np.add.at(box_sums, winner, weights[:, None] * ranked.boxes)
    weight_sums = np.bincount(winner, weights, minlength=len(ranked))
    voted = box_sums[kept] / weight_sums[kept, None]

    # Sorted by winner, each group of voters starts with its best label score.
    order = np.lexsort((-np.where(agrees, ranked.label_scores, -1), winner))
    _, group_starts = np.unique(winner[order], return_index=True)
    species_scores = ranked.species_scores[order[group_starts]]
    return Detections(
        voted.astype(np.float32), ranked.flower_scores[kept], species_scores
    )


def suppress_nested(found: Detections) -> Detections:
    """Of two boxes, one inside the other, keeps the one that is surer of a flower."""
    ranked = found[np.argsort(-found.flower_scores, kind="stable")]
    return ranked[find_nested_pairs(ranked.boxes, NESTED_SHARE).survivors(len(ranked))]


def merge_across_tiles(
    tiles: Sequence[Tile], found: Sequence[Detections], slack_px: float
) -> Detections:
    """Of the boxes that several tiles give one flower, keeps the most central one.

    `found` has each tile's boxes, in the frame's coordinates. They are grouped with
    at most one from each tile, so that touching flowers stay two. A group that is
    centred more than `slack_px` outside its tiles' cores is dropped: it is a
    fragment of something that another tile saw whole and rejected.
    """
    everything = Detections.join(found)
    tile_of_box = np.repeat(np.arange(len(tiles)), [len(part) for part in found])
    depth_px = np.concatenate(
        [tile.depth_px(part.boxes) for tile, part in zip(tiles, found, strict=True)]
    )
    group_of_box = [[box] for box in range(len(everything))]
    for _, first, second in sorted(_matches_at_seams(tiles, found), reverse=True):
        joined = group_of_box[first] + group_of_box[second]
        if len(set(tile_of_box[joined])) == len(joined):
            for box in joined:
                group_of_box[box] = joined
    deepest = {max(group, key=lambda box: depth_px[box]) for group in group_of_box}
    rows = np.array(sorted(deepest), int)
    return everything[rows[depth_px[rows] >= -slack_px]]


def _matches_at_seams(
    tiles: Sequence[Tile], found: Sequence[Detections]
) -> Iterator[tuple[float, int, int]]:
    """Yields the IoU and the rows of two tiles' boxes that may show one flower.

    The boxes are first clipped to the ground that both tiles see. There, the box of
    a flower that a tile's edge cuts is the same as the box of the whole flower.
    """
    first_row = np.cumsum([0, *map(len, found)])
    for a, b in combinations(range(len(tiles)), 2):
        one, other = tiles[a].rect, tiles[b].rect
        shared = Rect(
            left=max(one.left, other.left),
            top=max(one.top, other.top),
            right=min(one.right, other.right),
            bottom=min(one.bottom, other.bottom),
        )
        if min(shared.size) <= 0:
            continue
        boxes_a = shared.clip(found[a].boxes)
        boxes_b = shared.clip(found[b].boxes)
        rows_a = np.flatnonzero(areas(boxes_a))
        rows_b = np.flatnonzero(areas(boxes_b))
        overlap = iou(boxes_a[rows_a], boxes_b[rows_b])
        for i, j in np.argwhere(overlap >= SEAM_IOU):
            yield overlap[i, j], first_row[a] + rows_a[i], first_row[b] + rows_b[j]
