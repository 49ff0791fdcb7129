"""This module tells which of a frame's corrections were made in knowledge of which.

The journal's order cannot tell: it also orders two corrections that were made in
different copies, each unaware of the other. Those may be in conflict.
"""

from collections.abc import Sequence
from typing import TypeVar

from survey.records.entries import Correction, Entry, FlowerFix, Logged, Review, Stamp

E = TypeVar("E", bound=Entry)


class Lineage:
    """A lineage is built from all of one frame's rows, undone or not, oldest first."""

    def __init__(self, rows: Sequence[Logged[Entry]]) -> None:
        # A set of corrections is an integer with one bit for each, because a frame
        # can have thousands of them.
        self._bit: dict[Stamp, int] = {}
        self._seen_by: dict[Stamp, int] = {}
        format_1_fixes: list[Stamp] = []
        format_1_reviews: list[Stamp] = []
        for row in rows:
            entry = row.entry
            if not isinstance(entry, Correction):
                continue
            if entry.follows is not None:
                self._add(row.stamp, entry.follows)
            # In format 1, only the journal's order related fixes to reviews.
            elif isinstance(entry, FlowerFix):
                self._add(row.stamp, [entry.supersedes, *format_1_reviews])
                format_1_fixes.append(row.stamp)
            elif isinstance(entry, Review):
                self._add(row.stamp, [entry.supersedes, *format_1_fixes])
                format_1_reviews.append(row.stamp)
            else:
                self._add(row.stamp, [entry.supersedes])

    def _add(self, stamp: Stamp, parents: Sequence[Stamp]) -> None:
        seen = 0
        for parent in parents:
            seen |= self._bit.get(parent, 0) | self._seen_by.get(parent, 0)
        self._seen_by[stamp] = seen
        self._bit[stamp] = 1 << len(self._bit)

    def saw(self, later: Logged[Entry], earlier: Logged[Entry]) -> bool:
        """Tell whether one correction was made in a copy that held the other."""
        return bool(self._seen_by[later.stamp] & self._bit[earlier.stamp])

    def standing(self, corrections: Sequence[Logged[E]]) -> list[Logged[E]]:
        """Return those of the corrections that none of the others had seen."""
        unseen = self._unseen([row.stamp for row in corrections])
        return [row for row in corrections if row.stamp in unseen]

    def tips(self) -> tuple[Stamp, ...]:
        """Return the stamps that a new correction names to say that it saw them all."""
        return tuple(sorted(self._unseen(list(self._bit))))

    def _unseen(self, stamps: Sequence[Stamp]) -> set[Stamp]:
        seen = 0
        for stamp in stamps:
            seen |= self._seen_by[stamp]
        return {stamp for stamp in stamps if not seen & self._bit[stamp]}
