"""The layout of the charts of density through the season, in SVG units.

The macro `curves` in `templates/parts.html` draws them.
"""

from dataclasses import dataclass
from datetime import date

from survey.analysis.figures import Density
from survey.analysis.summary import Summary
from survey.reports.scales import round_up

MAX_CURVES = 12
MAX_ROUNDS = 40
LONGEST_JOINED_GAP_DAYS = 120
"""Rounds further apart than this belong to two seasons, and no line joins them."""

# These are the edges of the plotting area, where the template draws its grid.
LEFT = 40
RIGHT = 288
TOP = 12
BOTTOM = 132
PADDING = 10
MIN_TICK_SPACING = 56


@dataclass(frozen=True, slots=True)
class Point:
    """One round's density, with the ends of its confidence interval."""

    x: float
    y: float
    low_y: float
    high_y: float
    day: date
    density: Density
    area_basis: str


@dataclass(frozen=True, slots=True)
class Curve:
    """The chart of one species, or of all flowers if `species` is None."""

    species: str | None
    top: float
    """This is the density at the top of the y axis."""
    lines: list[tuple[int, list[Point]]]
    """Each line comes with the index of its model in `Season.models`."""


@dataclass(frozen=True, slots=True)
class Season:
    """All the charts of a summary. They share their x axis."""

    curves: list[Curve]
    models: list[str]
    ticks: list[tuple[float, str]]
    species_omitted: int
    rounds_omitted: int


def season(summary: Summary) -> Season | None:
    """Lay out the charts, or return None if there are fewer than two rounds."""
    all_days = sorted({day for day, _ in summary.rounds})
    if len(all_days) < 2:
        return None
    days = all_days[-MAX_ROUNDS:]
    x_by_day = _x_positions(days)
    models = list(dict.fromkeys(model for day, model in summary.rounds if day in days))
    found = [row.name for row in summary.species if row.density.fcus]
    drawn = found[: MAX_CURVES - 1]
    return Season(
        curves=[_curve(summary, name, models, x_by_day) for name in (None, *drawn)],
        models=models,
        ticks=_ticks(x_by_day),
        species_omitted=len(found) - len(drawn),
        rounds_omitted=len(all_days) - len(days),
    )


def _x_positions(days: list[date]) -> dict[date, float]:
    width = RIGHT - LEFT - 2 * PADDING
    span_days = (days[-1] - days[0]).days
    return {
        day: round(LEFT + PADDING + width * (day - days[0]).days / span_days, 1)
        for day in days
    }


def _ticks(x_by_day: dict[date, float]) -> list[tuple[float, str]]:
    """Return the x and the label of as many rounds as there is room for."""
    one_year = len({day.year for day in x_by_day}) == 1
    ticks = []
    previous_x = None
    for day, x in x_by_day.items():
        if previous_x is None or x - previous_x > MIN_TICK_SPACING:
            label = f"{day.day} {day:%b}" if one_year else f"{day:%b} ’{day:%y}"
            ticks.append((x, label))
            previous_x = x
    return ticks


def _curve(
    summary: Summary,
    species: str | None,
    models: list[str],
    x_by_day: dict[date, float],
) -> Curve:
    densities = {}
    for (day, model), pool in summary.rounds.items():
        density = pool.density(species) if day in x_by_day else None
        if density:
            densities[day, model] = density
    top = _axis_top(list(densities.values()))

    lines = []
    for index, model in enumerate(models):
        points: list[Point | None] = []
        for day, x in x_by_day.items():
            if (day, model) in densities:
                area_basis = summary.rounds[day, model].area_basis
                points.append(_point(x, day, densities[day, model], area_basis, top))
            else:
                points.append(None)
        lines += [(index, line) for line in _split_at_gaps(points)]
    return Curve(species, top, lines)


def _axis_top(densities: list[Density]) -> float:
    """Return a top for the y axis that shows the intervals, within reason.

    Two or three plots give a very wide interval. That may run off the chart, so that
    it does not flatten the curve.
    """
    highest = max((density.per_m2 for density in densities), default=0)
    highest_bound = max(
        (density.high or density.per_m2 for density in densities), default=0
    )
    return round_up(min(2 * highest, highest_bound))


def _point(x: float, day: date, density: Density, area_basis: str, top: float) -> Point:
    def y_of(per_m2: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * min(1, per_m2 / top), 1)

    return Point(
        x=x,
        y=y_of(density.per_m2),
        low_y=y_of(density.per_m2 if density.low is None else density.low),
        high_y=y_of(density.high or density.per_m2),
        day=day,
        density=density,
        area_basis=area_basis,
    )


def _split_at_gaps(points: list[Point | None]) -> list[list[Point]]:
    """Join points into lines, which break between seasons and at missing points."""
    lines: list[list[Point]] = []
    previous = None
    for point in points:
        if point:
            if previous and (point.day - previous.day).days <= LONGEST_JOINED_GAP_DAYS:
                lines[-1].append(point)
            else:
                lines.append([point])
        previous = point
    return lines
