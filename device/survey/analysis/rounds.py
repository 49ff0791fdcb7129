"""Grouping days into rounds. A round is one pass over the plots."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from survey.analysis.visits import Visit

LONGEST_PAUSE_DAYS = 7
LONGEST_ROUND_DAYS = 14


def round_starts(visits: Iterable[Visit]) -> dict[date, date]:
    """Map each day with visits to the first day of its round.

    A day starts a new round after a long pause, when the round has lasted too long,
    or when most of the day's plots have been visited in the round already.
    """
    plots_by_day: dict[date, set[str]] = defaultdict(set)
    for visit in visits:
        plots_by_day[visit.day].add(visit.plot_id)
    if not plots_by_day:
        return {}

    starts = {}
    start = min(plots_by_day)
    previous_day = start
    visited: set[str] = set()
    for day, plots in sorted(plots_by_day.items()):
        after_long_pause = (day - previous_day).days > LONGEST_PAUSE_DAYS
        round_too_long = (day - start).days >= LONGEST_ROUND_DAYS
        mostly_revisits = len(plots & visited) > len(plots) / 2
        if after_long_pause or round_too_long or mostly_revisits:
            start = day
            visited = set()
        starts[day] = start
        previous_day = day
        visited |= plots
    return starts
