"""This module lays people's fixes over a frame's flowers, whichever model found them.

A fix names its flower by id. On the count that it was made on, it therefore changes
that flower and no other, however the boxes overlap.

A recount gives its flowers new ids, so the earlier count is linked to it by geometry.
All the earlier flowers take part, and those that a person deleted choose last. So a
fix does not pass to a neighbour, and a deleted duplicate does not take the real flower
with it. A fixed flower that the recount missed stays.

A *source* is a count or a review. The *base* is the source that is shown.
"""

from collections.abc import Sequence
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


@dataclass(eq=False, slots=True)
class Track:
    """A track is one flower, followed through a frame's counts and reviews."""

    ids: list[str]
    """The flower is shown under the first of these."""
    boxes: list[Box]
    """A recount may find the flower in any of these places."""
    fixes: list[Logged[FlowerFix]] = field(default_factory=list)
    """These are in the journal's order, so the last one holds."""
    in_base: Flower | None = None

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

    def absorb(self, other: "Track") -> None:
        """Take in what another source knows about the same flower."""
        self.ids += other.ids
        if other.fixes:
            self.boxes += other.boxes
            self.fixes = sorted(self.fixes + other.fixes, key=lambda row: row.order)


def tracks_of(
    base: Logged[Entry],
    fixes: Sequence[Logged[FlowerFix]],
    rows: Sequence[Logged[Entry]],
    lineage: Lineage,
) -> list[Track]:
    """Return the base's flowers with their fixes, and then the other fixed flowers.

    `fixes` are those in force. `rows` are all of the frame's, including undone ones.
    """
    linker = _Linker(fixes, rows, lineage)
    linker.start_from(base)
    for source in linker.other_sources(base.stamp):
        linker.link(source)
    tracks = linker.tracks
    if isinstance(base.entry, Review):
        # A review already includes the fixes that its author saw.
        for track in tracks:
            track.fixes = [row for row in track.fixes if not lineage.saw(base, row)]
    others = [track for track in tracks if track.fixes and not track.in_base]
    others.sort(key=lambda track: track.fixes[-1].order)
    return [track for track in tracks if track.in_base] + others


class _Linker:
    """A linker builds up a frame's tracks, one source at a time."""

    def __init__(
        self,
        fixes: Sequence[Logged[FlowerFix]],
        rows: Sequence[Logged[Entry]],
        lineage: Lineage,
    ) -> None:
        self.tracks: list[Track] = []
        self._rows = {row.stamp: row for row in rows}
        self._lineage = lineage
        self._track_of: dict[str, Track] = {}
        self._fixes_of: dict[str, list[Logged[FlowerFix]]] = {}
        self._fixed_on: dict[Stamp, list[str]] = {}
        self._aliases: dict[str, list[str]] = {}
        identity_of = identities(rows)
        for row in fixes:
            flower_id, source = identity_of[row.stamp]
            self._fixes_of.setdefault(flower_id, []).append(row)
            self._fixed_on.setdefault(source, []).append(flower_id)
            for alias in row.entry.aliases:
                self._aliases.setdefault(flower_id, []).append(alias)
                self._aliases.setdefault(alias, []).append(flower_id)

    def other_sources(self, base: Stamp) -> list[Stamp]:
        """Return the other sources on which fixes were made, the latest first."""
        return [source for source in reversed(self._fixed_on) if source != base]

    def start_from(self, base: Logged[Entry]) -> None:
        """Start a track for each flower of the base, and for each one added to it."""
        in_base = {flower.id: flower for flower in flowers_of(base)}
        for track in self._tracks_in(base.stamp, list(in_base.values())):
            track.in_base = in_base.get(track.ids[0])
            self._keep(track)

    def link(self, source: Stamp) -> None:
        """Join a source's flowers to the tracks, by id if possible, or by geometry."""
        row = self._rows.get(source)
        tracks = self._tracks_in(source, flowers_of(row) if row else [])
        unknown = []
        taken = set()
        for track in tracks:
            known = self._known_track(track)
            if known:
                taken.add(known)
                self._join(known, track)
            else:
                unknown.append(track)

        free = [kept for kept in self.tracks if kept not in taken]
        matches = self._match_by_geometry(unknown, free)
        for track in unknown:
            if track in matches:
                self._join(matches[track], track)
            elif track.fixes:
                self._keep(track)

    def _match_by_geometry(
        self, earlier: Sequence[Track], kept: Sequence[Track]
    ) -> dict[Track, Track]:
        """Match a source's flowers to tracks, as those were before later fixes.

        What a person did while the source's fixes were on show must not shift them.
        """
        fixes = [fix for track in earlier for fix in track.fixes]
        if not fixes:
            return {}
        then: dict[Track, Track] = {}
        for track in kept:
            later = [fix for fix in track.fixes if self._came_after(fix, fixes)]
            if any(fix.entry.added_to for fix in later):
                continue
            first_box, *other_boxes = track.boxes
            moved_to = {fix.entry.box for fix in later}
            boxes = [first_box, *(box for box in other_boxes if box not in moved_to)]
            before = [fix for fix in track.fixes if fix not in later]
            then[Track(track.ids, boxes, before)] = track
        matches = _match(earlier, list(then))
        return {track: then[match] for track, match in matches.items()}

    def _came_after(
        self, row: Logged[FlowerFix], earlier: Sequence[Logged[FlowerFix]]
    ) -> bool:
        """Tell whether a fix saw any of the earlier ones.

        For a fix of format 1, only the journal's order can tell.
        """
        return any(
            self._lineage.saw(row, other)
            or (row.entry.follows is None and row.order > other.order)
            for other in earlier
        )

    def _tracks_in(self, source: Stamp, flowers: Sequence[Flower]) -> list[Track]:
        """Return a track for each flower that a person saw or added in one source."""
        tracks = {
            flower.id: self._new_track(flower.id, flower.box) for flower in flowers
        }
        added: list[Track] = []
        for flower_id in dict.fromkeys(self._fixed_on.get(source, [])):
            if flower_id in tracks:
                continue
            track = self._new_track(flower_id, None)
            twin = self._drawn_elsewhere(track, added)
            if twin:
                twin.absorb(track)
                continue
            tracks[flower_id] = track
            if track.added:
                added.append(track)
        return list(tracks.values())

    def _new_track(self, flower_id: str, box: Box | None) -> Track:
        fixes = self._fixes_of.get(flower_id, [])
        track = Track([flower_id], [box] if box else [], list(fixes))
        if fixes:
            # Where a person first drew a box says nothing once they have moved it.
            if not box and not track.added:
                track.boxes.append(fixes[0].entry.origin)
            track.boxes.append(fixes[-1].entry.box)
        return track

    def _drawn_elsewhere(self, track: Track, others: Sequence[Track]) -> Track | None:
        """Return the flower that someone else drew in the same box, unaware of this."""
        if not track.added:
            return None
        added = [other for other in others if other.fixes and other.added]
        if not added:
            return None
        boxes = np.array([other.fixes[-1].entry.box for other in added])
        (overlaps,) = iou(np.array([track.fixes[-1].entry.box]), boxes)
        for index in np.flatnonzero(overlaps >= SAME_BOX_IOU).tolist():
            additions = [track.fixes[0], added[index].fixes[0]]
            if len(self._lineage.standing(additions)) == 2:
                return added[index]
        return None

    def _known_track(self, track: Track) -> Track | None:
        aliases = [name for key in track.ids for name in self._aliases.get(key, [])]
        for flower_id in track.ids + aliases:
            if flower_id in self._track_of:
                return self._track_of[flower_id]
        return self._drawn_elsewhere(track, self.tracks)

    def _keep(self, track: Track) -> None:
        self.tracks.append(track)
        self._track_of.update(dict.fromkeys(track.ids, track))

    def _join(self, kept: Track, track: Track) -> None:
        # An id that has a track already brought its fixes with it.
        new_ids = [key for key in track.ids if key not in self._track_of]
        fixes = [row for key in new_ids for row in self._fixes_of.get(key, [])]
        kept.absorb(Track(new_ids, track.boxes, fixes))
        self._track_of.update(dict.fromkeys(new_ids, kept))


def _match(earlier: Sequence[Track], kept: Sequence[Track]) -> dict[Track, Track]:
    """Match tracks one to one, greedily, from the highest IoU down.

    Flowers pair up with flowers first, and deleted boxes with deleted boxes. Only what
    is then left over may pair up across the two.
    """
    if not kept:
        return {}
    earlier_boxes = [(track, box) for track in earlier for box in track.boxes]
    kept_boxes = [(track, box) for track in kept for box in track.boxes]
    overlap = iou(
        np.array([box for _, box in earlier_boxes]),
        np.array([box for _, box in kept_boxes]),
    )
    candidates = []
    for row, column in np.argwhere(overlap >= SAME_PLACE_IOU).tolist():
        first, _ = earlier_boxes[row]
        second, _ = kept_boxes[column]
        turn = (first.deleted != second.deleted, first.deleted)
        candidates.append((turn, -overlap[row, column], not first.fixes, row, column))

    matches: dict[Track, Track] = {}
    taken = set()
    for *_, row, column in sorted(candidates):
        first, _ = earlier_boxes[row]
        second, _ = kept_boxes[column]
        if first not in matches and second not in taken:
            matches[first] = second
            taken.add(second)
    return matches
