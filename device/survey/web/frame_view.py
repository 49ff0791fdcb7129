"""A frame as JSON, for the scripts of the review page and the field screen."""

from typing import Any

from survey.imaging.drawing import colours_of
from survey.records.conflicts import frame_conflicts
from survey.records.current import FrameState
from survey.records.entries import Correction
from survey.records.wording import what_it_did
from survey.workflows.reviewing import frame_version

HISTORY_LENGTH = 50


def frame_view(state: FrameState) -> dict[str, Any]:
    """Return all that the pages' scripts know of a frame."""
    colours = colours_of(state.counts)
    return {
        "id": state.id,
        "version": frame_version(state),
        "size": [state.frame.width, state.frame.height],
        "quadrat": state.frame.quadrat,
        "area": [state.frame.area_m2, state.frame.area_basis],
        "status": state.status,
        "reason": state.reason,
        "leftOut": state.left_out,
        "doubts": state.frame.doubts,
        "reviewedBy": state.review.author if state.review else None,
        "notice": state.notice,
        "conflicts": len(frame_conflicts(state)),
        "flowers": [
            {
                "box": flower.box,
                "id": flower.id,
                "species": flower.species,
                "guesses": flower.guesses,
                "checked": flower.checked,
            }
            for flower in state.flowers
        ],
        "counts": [[name, fcus, colours[name]] for name, fcus in state.counts.items()],
        "history": _history(state),
    }


def _history(state: FrameState) -> list[list[str]]:
    """Return who made each of the latest corrections, when, and what it did."""
    latest_first = [
        row.entry
        for row in reversed(state.history)
        if isinstance(row.entry, Correction)
    ]
    return [
        [entry.author, f"{entry.made:%Y-%m-%d %H:%M}", what_it_did(entry)]
        for entry in latest_first[:HISTORY_LENGTH]
    ]
