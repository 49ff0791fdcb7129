"""This module places the lines that cut a photo into tiles, to cut the fewest boxes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from survey.geometry import Floats, Ints, Mask, Size


class Line(NamedTuple):
    """A line cuts the x axis (0) or the y axis (1) at a position."""

    axis: int
    position_px: int


def equal_lines(size: Size, tile_px: int, margin: float) -> list[tuple[Line, int]]:
    """Return the lines that make equal tiles, each with the pixels that it may move.

    `margin` is that distance as a fraction of a tile's side.
    """
    lines = []
    for axis, side_px in enumerate(size):
        tile_count = max(1, side_px // tile_px)
        max_shift_px = math.floor(margin * side_px / tile_count)
        for number in range(1, tile_count):
            line = Line(axis, round(side_px * number / tile_count))
            lines.append((line, max_shift_px))
    return lines


def boxes_cut(boxes: Floats, lines: Sequence[Line]) -> int:
    """Count the boxes that at least one of the lines passes through."""
    is_cut = np.zeros(len(boxes), bool)
    for axis, position_px in lines:
        is_cut |= _cut_table(boxes, axis, np.array([position_px]))[0]
    return int(is_cut.sum())


def best_lines(size: Size, boxes: Floats, tile_px: int, margin: float) -> list[Line]:
    """Return the lines within the margin that cut the fewest boxes.

    The result is exact. A box under two lines counts as cut only once, so the lines
    are chosen together.
    """
    candidates = []
    tables = []
    for line, max_shift_px in equal_lines(size, tile_px, margin):
        positions = line.position_px + _shifts_nearest_first(max_shift_px)
        table = _cut_table(boxes, line.axis, positions)
        rows = _undominated_rows(table)
        candidates.append([Line(line.axis, int(place)) for place in positions[rows]])
        tables.append(table[rows])
    choices = _rows_with_smallest_union(tables)
    return [lines[row] for lines, row in zip(candidates, choices, strict=True)]


def _shifts_nearest_first(max_shift_px: int) -> Ints:
    """Return 0, -1, 1, -2, 2 and so on, so that a tie goes to the smallest shift."""
    shifts = np.arange(-max_shift_px, max_shift_px + 1)
    return shifts[np.argsort(np.abs(shifts), kind="stable")]


def _cut_table(boxes: Floats, axis: int, positions: Ints) -> Mask:
    """Tell whether a line at each position cuts each box: shape (positions, boxes)."""
    starts = boxes[:, axis]
    ends = boxes[:, axis + 2]
    return (starts < positions[:, None]) & (positions[:, None] < ends)


def _undominated_rows(table: Mask) -> Ints:
    """Return the rows of a cut table that could be the best choice.

    A row is dominated if another row cuts a subset of its boxes. Of equal rows, only
    the first is returned.
    """
    harmless_rows = np.flatnonzero(~table.any(axis=1))
    if harmless_rows.size:
        return harmless_rows[:1]
    table = table[:, table.any(axis=0)]
    _, first_rows = np.unique(table, axis=0, return_index=True)
    rows = np.sort(first_rows)
    # Element (i, j) counts the boxes that row i cuts and row j does not.
    extra_cuts = table[rows].astype(np.float32) @ ~table[rows].T
    subset_counts = (extra_cuts == 0).sum(axis=0)
    # Every row is a subset of itself.
    return rows[subset_counts == 1]


def _rows_with_smallest_union(tables: Sequence[Mask]) -> list[int]:
    """Choose a row of each line's cut table, so that together they cut fewest boxes."""
    lines_per_box = np.sum([table.any(axis=0) for table in tables], axis=0)
    if lines_per_box.max(initial=0) <= 1:
        # No box is within reach of two lines, so each line can be chosen by itself.
        return [int(table.sum(axis=1).argmin()) for table in tables]
    return _solve_jointly([table[:, lines_per_box > 0] for table in tables])


def _solve_jointly(tables: Sequence[Mask]) -> list[int]:
    """Find the rows with the smallest union by integer programming.

    The program has a binary variable for each row of each table, which is 1 if the row
    is chosen, followed by one for each box, which is 1 if the box is cut.
    """
    # scipy is slow to import, and many datasets never get here.
    from scipy.linalg import block_diag
    from scipy.optimize import LinearConstraint, milp

    row_counts = [len(table) for table in tables]
    box_count = tables[0].shape[1]

    # Exactly one row of each table is chosen.
    rows_chosen = block_diag(*(np.ones((1, count)) for count in row_counts))
    rows_chosen = np.pad(rows_chosen, ((0, 0), (0, box_count)))

    # For each line and each box in its reach: if the chosen row cuts the box, then the
    # box's variable is 1.
    cut_by_line = block_diag(*(table.T for table in tables))
    box_variables = np.tile(-np.eye(box_count), (len(tables), 1))
    uncounted_cuts = np.hstack([cut_by_line, box_variables])
    uncounted_cuts = uncounted_cuts[cut_by_line.any(axis=1)]

    cost = np.concatenate([np.zeros(sum(row_counts)), np.ones(box_count)])
    result = milp(
        cost,
        integrality=1,
        bounds=(0, 1),
        constraints=[
            LinearConstraint(rows_chosen, 1, 1),
            LinearConstraint(uncounted_cuts, ub=0),
        ],
        options={"mip_rel_gap": 0},
    )
    *row_variables, _ = np.split(result.x, np.cumsum(row_counts))
    return [int(variables.argmax()) for variables in row_variables]
