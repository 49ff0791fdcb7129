"""One flower, one box: within a tile, and then across tiles."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from survey.counting.detections import Detections
from survey.counting.suppression import find_overlapping_pairs
from survey.counting.tiling import Tile
from survey.geometry import Rect, areas, iou, paired_iou

SAME_FLOWER_IOU = 0.45
"""Neighbouring flowers overlap more than this in well under 1% of cases."""
VOTING_IOU = 0.6
SEAM_IOU = 0.3
"""Across tiles, where each box has at most one partner, so the bar can be lower."""


def suppress_duplicates(proposals: Detections) -> Detections:
    """Suppression whatever the species. Each surviving box is the weighted mean of those that agree."""
    ranked = proposals[np.argsort(-proposals.scores, kind="stable")]
    pairs = find_overlapping_pairs(ranked.boxes, SAME_FLOWER_IOU)
    kept = pairs.survivors(len(ranked))
    winner = np.arange(len(ranked))
    np.minimum.at(
        winner, pairs.worse[kept[pairs.better]], pairs.better[kept[pairs.better]]
    )
    weights = ranked.scores * (
        paired_iou(ranked.boxes, ranked.boxes[winner]) >= VOTING_IOU
    )
    sums = np.zeros((len(ranked), 5))
    np.add.at(
        sums,
        winner,
        weights[:, None] * np.column_stack([ranked.boxes, np.ones(len(ranked))]),
    )
    return ranked[kept].with_boxes((sums[kept, :4] / sums[kept, 4:]).astype(np.float32))


def merge_across_tiles(
    tiles: Sequence[Tile], found: Sequence[Detections], slack_px: float
) -> Detections:
    """Keeps, of each flower's views, the one furthest inside its tile. Boxes are in frame coordinates.

    Views are grouped, whatever their species, with at most one from each tile, so touching flowers stay
    two. A group centred more than `slack_px` outside its tiles' cores is a fragment that the owner saw
    whole and rejected.
    """
    views = Detections.join(found)
    source = np.repeat(np.arange(len(tiles)), [len(part) for part in found])
    depth = np.concatenate(
        [tile.depth_px(part.boxes) for tile, part in zip(tiles, found, strict=True)]
    )
    group_of = [[view] for view in range(len(views))]
    for _, first, second in sorted(_likely_pairs(tiles, found), reverse=True):
        joined = group_of[first] + group_of[second]
        if len(set(source[joined])) == len(joined):
            for view in joined:
                group_of[view] = joined
    deepest = np.array(
        sorted({max(group, key=lambda view: depth[view]) for group in group_of}), int
    )
    return views[deepest[depth[deepest] >= -slack_px]]


def _likely_pairs(
    tiles: Sequence[Tile], found: Sequence[Detections]
) -> Iterator[tuple[float, int, int]]:
    """Boxes are compared inside the ground that both tiles see, where a cut view equals a whole one."""
    first_view = np.cumsum([0, *map(len, found)])
    for a, b in combinations(range(len(tiles)), 2):
        one, other = tiles[a].rect, tiles[b].rect
        shared = Rect(*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:]))
        if min(shared.size) <= 0:
            continue
        boxes_a, boxes_b = shared.clip(found[a].boxes), shared.clip(found[b].boxes)
        in_a, in_b = np.flatnonzero(areas(boxes_a)), np.flatnonzero(areas(boxes_b))
        overlap = iou(boxes_a[in_a], boxes_b[in_b])
        for i, j in np.argwhere(overlap >= SEAM_IOU):
            yield overlap[i, j], first_view[a] + in_a[i], first_view[b] + in_b[j]
