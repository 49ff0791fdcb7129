"""This module lays people's fixes over a frame's flowers, whichever model found them.

It is how a correction survives a recount. A fix never changes a count, and does not
point into one. It is a journal row of its own that says "the flower at this place is
that species", or "is no flower". A recount adds a count with slightly different boxes,
and the same fixes are then laid over that one:

1. Of several fixes about one flower, only the last is kept.
2. Each fix is matched, by IoU, to at most one of the count's flowers.
3. A matched fix replaces or deletes its flower. An unmatched fix adds its flower, so
   one that a person named stays even if the new model misses it.

The *base* is the stamp of the count or review that the flowers come from.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from survey.geometry import iou
from survey.records.entries import Box, FlowerFix, Stamp
from survey.records.flowers import Flower

SAME_PLACE_IOU = 0.4
"""A fix applies to a flower that it overlaps at least this much."""
SAME_BOX_IOU = 0.75
"""Two fixes whose boxes overlap at least this much may be about one flower."""
ORIGIN_PREFERENCE = 0.01
"""In matching, a fix's origin wins a tie with its new box by this much IoU."""


def corrected(
    flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]
) -> list[Flower]:
    """Return the flowers with the fixes, which are given oldest first, applied."""
    if not fixes:
        return list(flowers)
    fixes = _last_fix_per_flower(flowers, base, fixes)
    matches = _match(flowers, base, fixes)

    result: list[Flower | None] = list(flowers)
    for fix_index, fix in enumerate(fixes):
        if fix_index in matches:
            flower_index = matches[fix_index]
            result[flower_index] = _fixed_flower(fix, flowers[flower_index].guesses)
        else:
            result.append(_fixed_flower(fix))
    return [flower for flower in result if flower is not None]


def _fixed_flower(
    fix: FlowerFix, guesses: tuple[tuple[str, float], ...] = ()
) -> Flower | None:
    """Return the flower that a fix describes, or None if it is a deletion."""
    if not fix.species:
        return None
    return Flower(
        fix.box, fix.species, fix.origin, guesses, checked=True, added=_is_added(fix)
    )


def _match(
    flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]
) -> dict[int, int]:
    """Match fixes to flowers one to one, greedily, from the highest IoU down.

    The result maps the index of a fix to the index of its flower.
    """
    flower_boxes = np.array([flower.box for flower in flowers]).reshape(-1, 4)
    # A new model may find a moved flower where it was, or where the person put it.
    at_origin = iou(np.array([fix.origin for fix in fixes]), flower_boxes)
    at_new_box = iou(np.array([fix.box for fix in fixes]), flower_boxes)
    overlap = np.maximum(at_origin, at_new_box - ORIGIN_PREFERENCE)

    candidates = np.argwhere(overlap >= SAME_PLACE_IOU).tolist()
    candidates.sort(key=lambda pair: -overlap[pair[0], pair[1]])
    matches: dict[int, int] = {}
    for fix_index, flower_index in candidates:
        # This very count missed the flower, so whatever it overlaps is a neighbour.
        # A later count may have found it, and then the two must match.
        if fixes[fix_index].added_to == base:
            continue
        if fix_index not in matches and flower_index not in matches.values():
            matches[fix_index] = flower_index
    return matches


def _last_fix_per_flower(
    flowers: Sequence[Flower], base: Stamp, fixes: Sequence[FlowerFix]
) -> list[FlowerFix]:
    """Drop each fix that is followed by another one about the same flower.

    Fixes with one origin are about one flower. A flower can also have had several
    origins, if it was fixed in different counts, reviews or copies of the survey.
    """
    last_index = {fix.origin: index for index, fix in enumerate(fixes)}
    fixes = [fixes[index] for index in sorted(last_index.values())]
    overruled = {
        *_fixed_again_in_another_count(fixes),
        *_added_twice(fixes),
        *_added_and_also_detected(fixes, base),
        *_moved_then_fixed_in_a_review(fixes, flowers),
    }
    return [fix for index, fix in enumerate(fixes) if index not in overruled]


# Each of the next four functions recognises one way in which two fixes with different
# origins are about one flower, and yields the index of the earlier fix.


def _fixed_again_in_another_count(fixes: Sequence[FlowerFix]) -> Iterator[int]:
    """Two counts detected the flower in nearly the same box, and both were fixed."""
    for earlier, later in _coinciding([fix.origin for fix in fixes]):
        if not _is_added(fixes[earlier]) and not _is_added(fixes[later]):
            yield earlier


def _added_twice(fixes: Sequence[FlowerFix]) -> Iterator[int]:
    """Two people drew the same missed flower, each in their own copy."""
    for earlier, later in _coinciding([fix.box for fix in fixes]):
        if _is_added(fixes[earlier]) and _is_added(fixes[later]):
            yield earlier


def _added_and_also_detected(fixes: Sequence[FlowerFix], base: Stamp) -> Iterator[int]:
    """One person added the flower, and another named it in a count that found it."""
    for earlier, later in _coinciding([fix.box for fix in fixes]):
        first, second = fixes[earlier], fixes[later]
        one_is_added = _is_added(first) != _is_added(second)
        # Deleting a box and drawing it again must leave one flower, so both stand.
        neither_deletes = first.species and second.species
        # A flower that was added to the base is known not to be one of its detections.
        added_elsewhere = base not in (first.added_to, second.added_to)
        if one_is_added and neither_deletes and added_elsewhere:
            yield earlier


def _moved_then_fixed_in_a_review(
    fixes: Sequence[FlowerFix], flowers: Sequence[Flower]
) -> Iterator[int]:
    """A box was moved, reviewed and fixed again, and then the review was undone.

    The review made the moved box the flower's origin, and the later fix names that.
    """
    known_origins = {flower.origin for flower in flowers}
    made_on_a_review = {
        fix.origin: index
        for index, fix in enumerate(fixes)
        if not _is_added(fix) and fix.origin not in known_origins
    }
    for earlier, fix in enumerate(fixes):
        later = made_on_a_review.get(fix.box)
        if later is not None and later > earlier and _is_moved(fix):
            yield earlier


def _coinciding(boxes: Sequence[Box]) -> list[list[int]]:
    """Return each pair of indexes, the lower first, whose boxes are nearly equal."""
    array = np.array(boxes)
    nearly_equal = iou(array, array) >= SAME_BOX_IOU
    return np.argwhere(np.triu(nearly_equal, 1)).tolist()


def _is_added(fix: FlowerFix) -> bool:
    return bool(fix.added_to)


def _is_moved(fix: FlowerFix) -> bool:
    # Rounding drops the thousandths of a pixel that keep two origins apart.
    return fix.box != tuple(np.round(fix.origin, 1))
