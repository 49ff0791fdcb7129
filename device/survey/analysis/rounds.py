"""Which days make one round of the plots."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from survey.analysis.visits import Visit

LONGEST_PAUSE_DAYS = 7
LONGEST_ROUND_DAYS = 14


def round_starts(visits: Iterable[Visit]) -> dict[date, date]:
    """For each day, the first day of its round. A day that mostly returns to the round's plots starts the next."""
    plots_on = defaultdict[date, set[str]](set)
    for visit in visits:
        plots_on[visit.day].add(visit.plot_id)
    starts, seen = {}, set[str]()
    start = previous = min(plots_on, default=date.min)
    for day, plots in sorted(plots_on.items()):
        late = (day - previous).days > LONGEST_PAUSE_DAYS or (
            day - start
        ).days >= LONGEST_ROUND_DAYS
        if late or 2 * len(plots & seen) > len(plots):
            start, seen = day, set()
        starts[day], previous = start, day
        seen |= plots
    return starts
