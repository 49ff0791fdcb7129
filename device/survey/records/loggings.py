"""This module sorts out a photo that was logged in several copies of a survey.

A *logging* is one copy's `Frame` row for the photo. Each copy may have given it another
plot or footprint. One logging holds, and only what was counted or reviewed on that
logging's footprint is shown with it.
"""

from collections.abc import Sequence

import numpy as np

from survey.geometry import Size, centres
from survey.records.entries import (
    Count,
    Entry,
    FlowerFix,
    Frame,
    KeepLogging,
    Logged,
    Review,
    Stamp,
)


def holding_logging(
    loggings: Sequence[Logged[Frame]], choices: Sequence[Logged[KeepLogging]]
) -> Logged[Frame]:
    """Return the logging that a person chose last, or else the first one."""
    for choice in reversed(choices):
        for row in loggings:
            if row.stamp == choice.entry.kept:
                return row
    return loggings[0]


def states_other_ground(count: Count, frame: Frame) -> bool:
    """Tell whether a count says that it was made on another footprint."""
    if count.area_m2 is None:
        return False
    return (count.area_m2, count.quadrat) != (frame.area_m2, frame.quadrat)


def on_other_ground(
    frame: Frame, loggings: Sequence[Logged[Frame]], rows: Sequence[Logged[Entry]]
) -> set[Stamp]:
    """Return the counts, reviews and fixes that do not fit a frame's footprint."""
    other_area = set()
    other_outline = set()
    size = Size(frame.width, frame.height)
    for row in rows:
        entry = row.entry
        if isinstance(entry, Count):
            ground = entry if entry.area_m2 else _logging_counted(row, loggings)
            if ground.area_m2 != frame.area_m2:
                other_area.add(row.stamp)
            if ground.quadrat != frame.quadrat:
                other_outline.add(row.stamp)
        # What a person saw depends on the outline, but not on the area given for it.
        elif isinstance(entry, Review):
            if entry.supersedes in other_outline:
                other_outline.add(row.stamp)
        elif isinstance(entry, FlowerFix):
            (inside,) = frame.footprint.contains(centres(np.array([entry.box])), size)
            if entry.species and not inside:
                other_outline.add(row.stamp)
    return other_area | other_outline


def _logging_counted(count: Logged[Entry], loggings: Sequence[Logged[Frame]]) -> Frame:
    """Return the logging on which a count of format 1 was made.

    That is its own writer's. Any other writer is taken to have recounted the first.
    """
    for row in loggings:
        if row.writer == count.writer:
            return row.entry
    return loggings[0].entry
