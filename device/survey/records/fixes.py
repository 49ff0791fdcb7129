"""This module lays people's fixes over a frame's flowers, whichever model found them.

The fixes are replayed as they were made. Each names its flower by id, and so changes
that flower and no other, however the boxes overlap.

A recount gives its flowers new ids. Wherever the replay passes from one count to
another, the flowers are therefore linked by geometry. All the earlier flowers take
part, and those that a person deleted choose last. So a fix does not pass to a
neighbour, and a deleted duplicate does not take the real flower with it. A fixed
flower that the recount missed stays.

A *source* is a count or a review. The *base* is the source that is shown. A *sitting*
is a run of fixes that were made on one source.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from survey.geometry import iou
from survey.records.entries import Box, Entry, FlowerFix, Logged, Review, Stamp
from survey.records.flowers import Flower, flowers_of
from survey.records.identities import identities
from survey.records.lineage import Lineage

SAME_PLACE_IOU = 0.4
"""Flowers of two counts may be one flower if they overlap at least this much."""
SAME_BOX_IOU = 0.75
"""Two people mean the same box if their boxes overlap at least this much."""

Fix = Logged[FlowerFix]


@dataclass(eq=False, slots=True)
class Track:
    """A track is one flower, followed through a frame's counts and reviews."""

    ids: list[str]
    """The flower is shown under the first of these."""
    found_at: Box | None
    """This is its box in the last source that listed it. An added flower has none."""
    fixes: list[Fix] = field(default_factory=list)
    """These are in the journal's order, so the last one holds."""
    in_base: Flower | None = None
    """This is the flower as the base lists it, or during the replay, the source."""

    @property
    def boxes(self) -> list[Box]:
        """A recount may find the flower in any of these places."""
        boxes = [self.found_at] if self.found_at else []
        if self.fixes:
            boxes.append(self.fixes[-1].entry.box)
        return boxes

    @property
    def deleted(self) -> bool:
        return bool(self.fixes) and not self.fixes[-1].entry.species

    @property
    def added(self) -> bool:
        """A person drew it, because the model had missed it."""
        if self.in_base and self.in_base.added:
            return True
        return any(row.entry.added_to for row in self.fixes)

    @property
    def flower(self) -> Flower | None:
        """This is the flower as it stands now, or None if there is none."""
        if not self.fixes:
            return self.in_base
        fix = self.fixes[-1].entry
        if not fix.species:
            return None
        guesses = self.in_base.guesses if self.in_base else ()
        return Flower(
            self.ids[0], fix.box, fix.species, guesses, checked=True, added=self.added
        )

    def take(self, ids: Sequence[str], fixes: Sequence[Fix]) -> None:
        """Take in some fixes of this flower, and the ids by which they know it."""
        self.ids = list(dict.fromkeys([*self.ids, *ids]))
        self.fixes = sorted([*self.fixes, *fixes], key=lambda row: row.order)


def tracks_of(
    base: Logged[Entry],
    fixes: Sequence[Fix],
    rows: Sequence[Logged[Entry]],
    lineage: Lineage,
) -> list[Track]:
    """Return the base's flowers with their fixes, and then the other fixed flowers.

    `fixes` are those in force. `rows` are all of the frame's, including undone ones.
    """
    replay = _Replay(rows, lineage)
    for source, sitting in replay.sittings(fixes):
        replay.play(source, sitting)
    if replay.source != base.stamp:
        replay.play(base.stamp, [])
    tracks = replay.tracks
    if isinstance(base.entry, Review):
        # A review already includes the fixes that its author saw.
        for track in tracks:
            track.fixes = [row for row in track.fixes if not lineage.saw(base, row)]
    others = [track for track in tracks if track.fixes and not track.in_base]
    others.sort(key=lambda track: track.fixes[-1].order)
    return [track for track in tracks if track.in_base] + others


class _Replay:
    """A replay builds up a frame's tracks, one sitting at a time."""

    def __init__(self, rows: Sequence[Logged[Entry]], lineage: Lineage) -> None:
        self.source: Stamp | None = None
        self.tracks: list[Track] = []
        self._track_of: dict[str, Track] = {}
        self._last_fix: Fix | None = None
        self._rows = {row.stamp: row for row in rows}
        self._identity_of = identities(rows)
        self._lineage = lineage

    def sittings(self, fixes: Sequence[Fix]) -> Iterator[tuple[Stamp, list[Fix]]]:
        """Yield each sitting with its source. No fix comes before one that it saw.

        The journal's order will not do, as it shuffles together the work of two copies.
        """
        while fixes:
            source = self._source_of(fixes[0])
            sitting = []
            later: list[Fix] = []
            for fix in fixes:
                waits = self._source_of(fix) != source or self._saw_any(fix, later)
                if waits:
                    later.append(fix)
                else:
                    sitting.append(fix)
            yield source, sitting
            fixes = later

    def play(self, source: Stamp, sitting: Sequence[Fix]) -> None:
        """Pass on to another source, and apply the fixes that were made on it."""
        earlier = self.tracks
        self._start_on(source)
        # A fix made in another copy, unaware of the sitting before, helps to link the
        # two. Any other was made on the linked flowers, and must not shift the links.
        informed = []
        for fix in sitting:
            if self._last_fix and not self._saw_any(fix, [self._last_fix]):
                self._apply(fix)
            else:
                informed.append(fix)
        self._link(earlier, sitting)
        for fix in informed:
            self._apply(fix)
        if sitting:
            self._last_fix = sitting[-1]

    def _start_on(self, source: Stamp) -> None:
        """Start afresh, with a track for each flower of a source."""
        self.source = source
        self.tracks = []
        self._track_of = {}
        # A hub of an earlier release sends the fixes of its recount, but no recount.
        row = self._rows.get(source)
        for flower in flowers_of(row) if row else []:
            self._keep(Track([flower.id], flower.box, in_base=flower))

    def _apply(self, fix: Fix) -> None:
        ids = self._ids_in(fix)
        track = self._known_track(ids) or self._drawn_elsewhere(fix)
        if not track:
            # Where a person first drew a box says nothing once they have moved it.
            found_at = None if fix.entry.added_to else fix.entry.origin
            track = Track(ids, found_at)
            self._keep(track)
        self._add_to(track, ids, [fix])

    def _link(self, earlier: Sequence[Track], sitting: Sequence[Fix]) -> None:
        """Join earlier tracks to the source's, by id if possible, or by geometry."""
        # The sitting's fixes say which of the earlier flowers their authors meant.
        meant = {
            name: self._ids_in(fix) for fix in sitting for name in self._ids_in(fix)
        }
        links: dict[Track, Track] = {}
        unknown = []
        for track in earlier:
            names = [name for key in track.ids for name in meant.get(key, [])]
            known = self._known_track(names + track.ids)
            if known:
                links[track] = known
            elif not names:
                unknown.append(track)
        taken = set(links.values())
        free = [track for track in self.tracks if track not in taken]
        links.update(self._match_by_geometry(unknown, free))

        for track in earlier:
            if not track.fixes:
                continue
            if track in links:
                ids = [name for fix in track.fixes for name in self._ids_in(fix)]
                self._add_to(links[track], ids, track.fixes)
            else:
                self._keep(Track(track.ids, track.found_at, track.fixes))

    def _match_by_geometry(
        self, earlier: Sequence[Track], present: Sequence[Track]
    ) -> dict[Track, Track]:
        """Match tracks one to one, greedily, from the highest IoU down.

        Flowers pair up with flowers first, and deleted boxes with deleted boxes. Only
        what is then left over may pair up across the two.
        """

        def turn(pair: tuple[Track, Track, float]) -> tuple[bool, bool, float, bool]:
            old, new, overlap = pair
            return old.deleted != new.deleted, old.deleted, -overlap, not old.fixes

        matches: dict[Track, Track] = {}
        taken = set()
        for old, new, _ in sorted(_overlapping(earlier, present), key=turn):
            if old in matches or new in taken or self._seen_apart(old, new):
                continue
            matches[old] = new
            taken.add(new)
        return matches

    def _seen_apart(self, old: Track, new: Track) -> bool:
        """Tell whether a person has had both on the screen, as two flowers."""
        fixed_on = {self._source_of(fix) for fix in old.fixes}
        if new.in_base and self.source in fixed_on:
            return True
        return any(self._saw_any(fix, old.fixes) for fix in new.fixes)

    def _drawn_elsewhere(self, fix: Fix) -> Track | None:
        """Return the flower that someone else drew in the same box, unaware of this."""
        if not fix.entry.added_to:
            return None
        added = [track for track in self.tracks if track.fixes and track.added]
        if not added:
            return None
        boxes = np.array([track.fixes[-1].entry.box for track in added])
        (overlaps,) = iou(np.array([fix.entry.box]), boxes)
        for index in np.flatnonzero(overlaps >= SAME_BOX_IOU).tolist():
            other = added[index]
            is_redrawn = other.deleted and self._saw_any(fix, other.fixes[-1:])
            is_unaware = not self._lineage.saw(fix, other.fixes[0])
            if is_unaware and not is_redrawn:
                return other
        return None

    def _saw_any(self, fix: Fix, others: Sequence[Fix]) -> bool:
        """Tell whether a fix was made in knowledge of any of the others.

        For a fix of format 1, only the journal's order can tell.
        """
        if fix.entry.follows is None:
            return any(fix.order > other.order for other in others)
        return any(self._lineage.saw(fix, other) for other in others)

    def _source_of(self, fix: Fix) -> Stamp:
        return self._identity_of[fix.stamp].source

    def _ids_in(self, fix: Fix) -> list[str]:
        """Return the id of a fix's flower, and then its ids in other sources."""
        return [self._identity_of[fix.stamp].flower_id, *fix.entry.aliases]

    def _known_track(self, ids: Sequence[str]) -> Track | None:
        for flower_id in ids:
            if flower_id in self._track_of:
                return self._track_of[flower_id]
        return None

    def _keep(self, track: Track) -> None:
        self.tracks.append(track)
        self._add_to(track, track.ids, [])

    def _add_to(self, track: Track, ids: Sequence[str], fixes: Sequence[Fix]) -> None:
        track.take(ids, fixes)
        for flower_id in ids:
            self._track_of.setdefault(flower_id, track)


def _overlapping(
    earlier: Sequence[Track], present: Sequence[Track]
) -> Iterator[tuple[Track, Track, float]]:
    """Yield each pair of tracks that may be one flower, with the IoU of their boxes."""
    if not earlier or not present:
        return
    old_boxes = [(track, box) for track in earlier for box in track.boxes]
    new_boxes = [(track, box) for track in present for box in track.boxes]
    overlap = iou(
        np.array([box for _, box in old_boxes]),
        np.array([box for _, box in new_boxes]),
    )
    for row, column in np.argwhere(overlap >= SAME_PLACE_IOU).tolist():
        old, _ = old_boxes[row]
        new, _ = new_boxes[column]
        yield old, new, overlap[row, column]
