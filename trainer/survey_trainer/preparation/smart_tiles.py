"""The paper's smart tiling: equal tiles, with each cut line moved to where it destroys least."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress, groupby, pairwise, product
from pathlib import Path

import numpy as np
from PIL import Image

from survey.geometry import Floats, Ints, Mask, Rect, Size, areas
from survey.ground.footprint import Footprint
from survey_trainer.datasets.circumstances import day_of, habitat_of
from survey_trainer.datasets.model import Circumstances, LabelledPhoto
from survey_trainer.datasets.writer import require_empty, write_voc

TILE_PX = 1333
MARGIN = 0.2

Line = tuple[int, int]
"""The axis that it cuts (0 for x, 1 for y), and where."""


@dataclass(frozen=True, slots=True)
class Tiling:
    tiles: list[LabelledPhoto]
    cut_before: int
    cut_after: int


def smart_tiles(
    photos: Sequence[LabelledPhoto], tile_px: int = TILE_PX, margin: float = MARGIN
) -> Tiling:
    tiles, before, after = [], 0, 0
    for photo in photos:
        lines = best_lines(photo.size, photo.boxes, tile_px, margin)
        tiles += _cut_up(photo, lines)
        before += boxes_cut(
            photo.boxes, [line for line, _ in equal_lines(photo.size, tile_px, margin)]
        )
        after += boxes_cut(photo.boxes, lines)
    return Tiling(tiles, before, after)


def equal_lines(size: Size, tile_px: int, margin: float) -> list[tuple[Line, int]]:
    """Each line, and how far it may move."""
    lines = []
    for axis, side in enumerate(size):
        count = max(1, side // tile_px)
        lines += [
            ((axis, round(side * i / count)), math.floor(margin * side / count))
            for i in range(1, count)
        ]
    return lines


def boxes_cut(boxes: Floats, lines: Sequence[Line]) -> int:
    return int(
        np.sum(
            np.any(
                [_cuts(boxes, axis, np.array([place]))[0] for axis, place in lines],
                axis=0,
            )
        )
    )


def best_lines(size: Size, boxes: Floats, tile_px: int, margin: float) -> list[Line]:
    """The fewest boxes cut, exactly. A box under two lines is cut once, so lines are chosen together."""
    options = []
    for (axis, home), reach in equal_lines(size, tile_px, margin):
        steps = np.arange(2 * reach + 1)
        places = home + (steps + 1) // 2 * np.where(steps % 2, -1, 1)  # Nearest first.
        cuts = _cuts(boxes, axis, places)
        worthwhile = _undominated(cuts)
        options.append((axis, places[worthwhile], cuts[worthwhile]))
    chosen = _fewest_cut([cuts for _, _, cuts in options])
    return [
        (axis, int(places[choice]))
        for (axis, places, _), choice in zip(options, chosen, strict=True)
    ]


def _cuts(boxes: Floats, axis: int, places: Ints) -> Mask:
    return (boxes[:, axis] < places[:, None]) & (places[:, None] < boxes[:, axis + 2])


def _undominated(cuts: Mask) -> Ints:
    """The places worth considering: no other cuts only some of the same boxes."""
    if not (harmful := cuts.any(axis=1)).all():
        return np.array([harmful.argmin()])
    near = cuts[:, cuts.any(axis=0)]
    distinct = np.sort(np.unique(near, axis=0, return_index=True)[1])
    only_by_first = near[distinct].astype(np.float32) @ ~near[distinct].T
    return distinct[(only_by_first == 0).sum(axis=0) == 1]


def _fewest_cut(options: Sequence[Mask]) -> list[int]:
    """One row of each table, with the smallest union."""
    alone = [int(cuts.sum(axis=1).argmin()) for cuts in options]
    if np.sum([cuts.any(axis=0) for cuts in options], axis=0).max(initial=0) <= 1:
        return alone
    from scipy.linalg import block_diag
    from scipy.optimize import LinearConstraint, milp

    exposed = np.any([cuts.any(axis=0) for cuts in options], axis=0)
    one_each = block_diag(*(np.ones((1, len(cuts))) for cuts in options))
    by_line = block_diag(*(cuts[:, exposed].T for cuts in options))
    harm = np.hstack([by_line, np.tile(-np.eye(exposed.sum()), (len(options), 1))])
    cost = np.r_[np.zeros(one_each.shape[1]), np.ones(exposed.sum())]
    constraints = [
        LinearConstraint(np.pad(one_each, ((0, 0), (0, exposed.sum()))), 1, 1),
        LinearConstraint(harm[harm.max(axis=1) > 0], ub=0),
    ]
    taken = milp(
        cost,
        integrality=1,
        bounds=(0, 1),
        constraints=constraints,
        options={"mip_rel_gap": 0},
    ).x
    return [
        int(part.argmax())
        for part in np.split(taken, np.cumsum([len(cuts) for cuts in options]))[:-1]
    ]


def _cut_up(photo: LabelledPhoto, lines: Sequence[Line]) -> list[LabelledPhoto]:
    """Of a cut box, only the largest part is kept."""
    xs, ys = (
        [0, *(place for axis, place in lines if axis == own), side]
        for own, side in enumerate(photo.size)
    )
    rects = [
        Rect(x0, y0, x1, y1)
        for (y0, y1), (x0, x1) in product(pairwise(ys), pairwise(xs))
    ]
    parts = [rect.clip(photo.boxes) for rect in rects]
    owner = np.argmax([areas(part) for part in parts], axis=0)
    return [
        replace(
            photo,
            region=rect,
            boxes=part[owner == index],
            names=tuple(compress(photo.names, owner == index)),
        )
        for index, (rect, part) in enumerate(zip(rects, parts, strict=True))
    ]


def write_tiles(tiles: Sequence[LabelledPhoto], folder: Path) -> None:
    """As a Pascal VOC dataset, with a folder per split."""
    require_empty(folder)

    def write(number: int, members: list[LabelledPhoto]) -> None:
        pixels, known = (
            members[0].decode(),
            Circumstances(day_of(members[0]), habitat_of(members[0])),
        )
        for tile in members:
            rect = tile.rect
            path = (
                folder
                / (tile.split or "")
                / f"{tile.path.stem}_{number}_{rect.left}_{rect.top}.jpg"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rect.crop(pixels)).save(path, quality=95, subsampling=0)
            footprint = Footprint.stated(rect.size.pixels / tile.pixels_per_m2)
            boxes = tile.boxes - rect.offset
            write_voc(
                LabelledPhoto(
                    path, rect.size, boxes, tile.names, footprint=footprint, known=known
                )
            )

    by_photo = [
        list(members)
        for _, members in groupby(sorted(tiles, key=lambda t: t.path), lambda t: t.path)
    ]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(len(by_photo)), by_photo))
