"""Holdings say compactly which journal rows a copy of the survey has.

Each writer numbers its rows from 1, so a few runs of consecutive numbers describe any
number of rows. Two copies compare their holdings to learn what to send.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from survey.records.database import Database
from survey.records.folder import SurveyFolder

Holdings = dict[str, list[tuple[int, int]]]
"""This maps each writer to the first and last row number of each run, in order."""
Run = tuple[str, int, int]
"""A run is a writer, with the first and last number of some consecutive rows."""

_MAX_SEQ = 2**62


def as_holdings(runs: Iterable[Run]) -> Holdings:
    """Group runs by writer, and merge those that touch or overlap."""
    holdings: Holdings = defaultdict(list)
    for writer, first, last in sorted(runs):
        merged = holdings[writer]
        if merged and first <= merged[-1][1] + 1:
            previous_first, previous_last = merged[-1]
            merged[-1] = (previous_first, max(last, previous_last))
        else:
            merged.append((first, last))
    return dict(holdings)


def runs_of(holdings: Holdings) -> list[Run]:
    return [
        (writer, first, last)
        for writer, runs in holdings.items()
        for first, last in runs
    ]


def holds(holdings: Holdings, writer: str, seq: int) -> bool:
    """Tell whether the holdings include one row."""
    runs = holdings.get(writer, [])
    runs_started = bisect_right(runs, (seq, math.inf))
    if runs_started == 0:
        return False
    _, last = runs[runs_started - 1]
    return seq <= last


def lacking(ours: Holdings, theirs: Holdings) -> Iterator[Run]:
    """Yield the runs of rows that we hold and they do not."""
    for writer, first, last in runs_of(ours):
        for their_first, their_last in theirs.get(writer, []):
            gap_last = min(last, their_first - 1)
            if first <= gap_last:
                yield writer, first, gap_last
            first = max(first, their_last + 1)
        if first <= last:
            yield writer, first, last


def holdings_of(survey: SurveyFolder, writers: Iterable[str] | None = None) -> Holdings:
    """Return a survey's holdings, of some writers or of all."""
    db = survey.db
    if writers is None:
        sql = "SELECT DISTINCT writer FROM journal"
        writers = [writer for (writer,) in db.execute(sql)]
    return as_holdings(
        run for writer in writers for run in _runs_between(db, writer, 1, _MAX_SEQ)
    )


def _runs_between(db: Database, writer: str, low: int, high: int) -> Iterator[Run]:
    """Yield a writer's runs in a range, by bisecting it until no part has a gap."""
    sql = """
        SELECT min(seq), max(seq), count(*) FROM journal
        WHERE writer = ? AND seq BETWEEN ? AND ?"""
    first, last, count = db.execute(sql, [writer, low, high]).fetchall()[0]
    if count == 0:
        return
    if count == last - first + 1:
        yield writer, first, last
    else:
        middle = (first + last) // 2
        yield from _runs_between(db, writer, first, middle)
        yield from _runs_between(db, writer, middle + 1, last)
