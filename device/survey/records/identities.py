"""This module works out which flower each fix is about.

A fix names its flower by id, and names the count or review that it was made on. A fix
of format 1, as the first release wrote it, has only the flower's first box, from which
both are looked up.
"""

from collections.abc import Sequence
from typing import NamedTuple

from survey.records.entries import Box, Count, Entry, FlowerFix, Logged, Review, Stamp
from survey.records.flowers import flowers_of


class Identity(NamedTuple):
    """This is a flower's id, with the count or review on which it was fixed."""

    flower_id: str
    source: Stamp


def identities(rows: Sequence[Logged[Entry]]) -> dict[Stamp, Identity]:
    """Return the identity of each fix's flower, given all of a frame's rows."""
    found: dict[Stamp, Identity] = {}
    lookup = _BoxLookup(rows)
    last_review = None
    for row in rows:
        fix = row.entry
        if isinstance(fix, Review):
            last_review = row.stamp
        if not isinstance(fix, FlowerFix):
            continue
        if fix.flower_id and fix.made_on:
            found[row.stamp] = Identity(fix.flower_id, fix.made_on)
        elif reviewed := lookup.find(last_review, fix.origin):
            found[row.stamp] = reviewed
        elif fix.supersedes in found:
            # It follows an earlier fix of the same flower.
            found[row.stamp] = found[fix.supersedes]
        elif fix.added_to:
            found[row.stamp] = Identity(row.stamp, fix.added_to)
        elif counted := lookup.find(fix.supersedes, fix.origin):
            # A flower's first fix supersedes the count that it was made on.
            found[row.stamp] = counted
        else:
            # That count is not in this copy.
            found[row.stamp] = Identity(f"box {fix.origin}", source="")
    return found


class _BoxLookup:
    """This finds a flower of a count or review by its exact box."""

    def __init__(self, rows: Sequence[Logged[Entry]]) -> None:
        self._sources = {
            row.stamp: row for row in rows if isinstance(row.entry, Count | Review)
        }
        self._ids: dict[Stamp, dict[Box, str]] = {}

    def find(self, source: Stamp | None, box: Box) -> Identity | None:
        if source is None or source not in self._sources:
            return None
        if source not in self._ids:
            flowers = flowers_of(self._sources[source])
            self._ids[source] = {flower.box: flower.id for flower in reversed(flowers)}
        flower_id = self._ids[source].get(box)
        return Identity(flower_id, source) if flower_id else None
