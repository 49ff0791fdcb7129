"""Which rows and photos a copy has, and which another copy lacks."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from survey.records.entries import CHOICE, KINDS, Correction, Plot, Site, Species
from survey.records.folder import PhotoState, SurveyFolder
from survey.records.journal import JournalRow

Holdings = dict[str, list[tuple[int, int]]]
"""Per writer, the runs of row numbers that are held: first and last, in order."""

DESCRIPTIONS = (Site.kind, Plot.kind, Species.kind)
CORRECTIONS = tuple(
    name for name, kind in KINDS.items() if issubclass(kind, Correction)
)
_ROWS = "SELECT writer, seq, clock, kind, key, body FROM journal"


def as_holdings(runs: Iterable[tuple[str, int, int]]) -> Holdings:
    holdings: Holdings = defaultdict(list)
    for writer, first, last in sorted(runs):
        own = holdings[writer]
        if own and first <= own[-1][1] + 1:
            own[-1] = own[-1][0], max(last, own[-1][1])
        else:
            own.append((first, last))
    return dict(holdings)


def runs_of(holdings: Holdings) -> list[tuple[str, int, int]]:
    return [
        (writer, first, last)
        for writer, runs in holdings.items()
        for first, last in runs
    ]


def holds(holdings: Holdings, writer: str, seq: int) -> bool:
    runs = holdings.get(writer, [])
    index = bisect_right(runs, (seq, math.inf))
    return bool(index) and runs[index - 1][1] >= seq


def holdings_of(survey: SurveyFolder, writers: Iterable[str] | None = None) -> Holdings:
    db, runs = survey.db, []
    if writers is None:
        writers = [
            writer for (writer,) in db.execute("SELECT DISTINCT writer FROM journal")
        ]

    def halve(writer: str, low: int, high: int) -> None:
        sql = "SELECT min(seq), max(seq), count(*) FROM journal WHERE writer = ? AND seq BETWEEN ? AND ?"
        ((first, last, count),) = db.execute(sql, [writer, low, high])
        if count and count == last - first + 1:
            runs.append((writer, first, last))
        elif count:
            halve(writer, first, (first + last) // 2)
            halve(writer, (first + last) // 2 + 1, last)

    for writer in writers:
        halve(writer, 1, 2**62)
    return as_holdings(runs)


def lacking(ours: Holdings, theirs: Holdings) -> Iterator[tuple[str, int, int]]:
    for writer, first, last in runs_of(ours):
        for held_first, held_last in theirs.get(writer, []):
            if first <= min(last, held_first - 1):
                yield writer, first, min(last, held_first - 1)
            first = max(first, held_last + 1)
        if first <= last:
            yield writer, first, last


def rows_for_hub(
    survey: SurveyFolder, runs: Iterable[tuple[str, int, int]]
) -> Iterator[JournalRow]:
    """Read a few at a time, so that a slow link does not keep a read open and the WAL growing."""
    for writer, first, last in runs:
        for start in range(first, last + 1, 500):
            sql = f"{_ROWS} WHERE writer = ? AND seq BETWEEN ? AND ? AND key != ? ORDER BY seq"
            yield from map(
                JournalRow._make,
                survey.db.execute(
                    sql, [writer, start, min(last, start + 499), CHOICE]
                ).fetchall(),
            )


def rows_for_rig(
    survey: SurveyFolder, theirs: Holdings, all_frames: bool = False
) -> Iterator[JournalRow]:
    """Places, species, and corrections to the frames that the rig has logged."""
    db, kinds = survey.db, DESCRIPTIONS + CORRECTIONS
    sql = f"SELECT position, writer, seq, kind, key FROM journal WHERE kind IN ({', '.join('?' * len(kinds))})"
    for position, writer, seq, kind, key in db.execute(sql, kinds).fetchall():
        if not holds(theirs, writer, seq) and (
            all_frames or kind in DESCRIPTIONS or _logged_by(survey, key, theirs)
        ):
            yield JournalRow._make(
                db.execute(f"{_ROWS} WHERE position = ?", [position]).fetchall()[0]
            )


def _logged_by(survey: SurveyFolder, frame_id: str, theirs: Holdings) -> bool:
    rows = survey.db.execute(
        "SELECT writer, seq FROM journal WHERE key = ? AND +kind = 'frame'", [frame_id]
    )
    return any(holds(theirs, writer, seq) for writer, seq in rows.fetchall())


def suffix_of(survey: SurveyFolder, frame_id: str) -> str | None:
    """None for a frame that is not logged here."""
    return survey.db.value("SELECT suffix FROM frames WHERE id = ?", [frame_id])


def photos_in_state(
    survey: SurveyFolder, *states: PhotoState, counted_only: bool = False
) -> dict[str, str]:
    """Frame ids and suffixes, oldest first."""
    sql = f"""SELECT id, suffix FROM photos CROSS JOIN frames ON id = frame_id
              WHERE state IN ({", ".join("?" * len(states))}) AND (status != 'waiting' OR ?) ORDER BY clock"""
    return dict(survey.db.execute(sql, [*states, not counted_only]).fetchall())


def change_photo_states(
    survey: SurveyFolder,
    frame_ids: Sequence[str],
    before: Sequence[PhotoState],
    after: PhotoState,
) -> None:
    sql = f"UPDATE photos SET state = ? WHERE frame_id = ? AND state IN ({', '.join('?' * len(before))})"
    if frame_ids:
        with survey.db.transaction():
            survey.db.connection.executemany(
                sql, [(after, frame_id, *before) for frame_id in frame_ids]
            )
