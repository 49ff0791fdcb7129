"""Where the marks of the maps and curves go, in SVG units."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from statistics import fmean

from survey.analysis.figures import Density
from survey.analysis.summary import PlotRow, Summary
from survey.ground.distance import METRES_PER_DEGREE, metres_east
from survey.names import place_key

MAX_CURVES, MAX_ROUNDS, MAX_MAPS, MAX_MAP_PLOTS = 12, 40, 12, 600
LEFT, RIGHT, TOP, BOTTOM = 40, 288, 12, 132
MAP_WIDTH, MAP_HEIGHT, MAP_MARGIN = 300, 220, 30
SHADES = 5


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    low_y: float
    high_y: float
    day: date
    density: Density
    area_basis: str


@dataclass(frozen=True, slots=True)
class Curve:
    species: str | None
    top: float
    lines: list[tuple[int, list[Point]]]
    """With the number of their model. A line never joins two models, two years, or crosses a round without data."""


@dataclass(frozen=True, slots=True)
class Season:
    curves: list[Curve]
    models: list[str]
    ticks: list[tuple[float, str]]
    species_omitted: int
    rounds_omitted: int


def season(summary: Summary) -> Season | None:
    if len(every_day := sorted({day for day, _ in summary.rounds})) < 2:
        return None
    days = every_day[-MAX_ROUNDS:]
    models = list(
        dict.fromkeys(model for day, model in summary.rounds if day >= days[0])
    )
    span = (days[-1] - days[0]).days
    x_of = {
        day: round(LEFT + 10 + (RIGHT - LEFT - 20) * (day - days[0]).days / span, 1)
        for day in days
    }

    def curve(species: str | None) -> Curve:
        values = {
            key: pool.density(species)
            for key, pool in summary.rounds.items()
            if key[0] in x_of
        }
        highest = max((value.per_m2 for value in values.values() if value), default=0)
        # The wide interval of two or three plots may leave the chart, so that it cannot flatten the curve.
        top = round_up(
            min(
                2 * highest,
                max((v.high or v.per_m2 for v in values.values() if v), default=0),
            )
        )
        lines: list[tuple[int, list[Point]]] = []
        for number, model in enumerate(models):
            line: list[Point] = []
            for day in days:
                value = values.get((day, model))
                if line and (not value or (day - line[-1].day).days > 120):
                    line = []
                if value:
                    if not line:
                        lines.append((number, line))
                    levels = (
                        value.per_m2,
                        value.per_m2 if value.low is None else value.low,
                        value.high or value.per_m2,
                    )
                    y, low, high = (
                        round(BOTTOM - (BOTTOM - TOP) * min(1, level / top), 1)
                        for level in levels
                    )
                    line.append(
                        Point(
                            x_of[day],
                            y,
                            low,
                            high,
                            day,
                            value,
                            summary.rounds[day, model].area_basis,
                        )
                    )
        return Curve(species, top, lines)

    ticks: list[tuple[float, str]] = []
    for day, x in x_of.items():
        if not ticks or x - ticks[-1][0] > 56:
            ticks.append(
                (
                    x,
                    f"{day.day} {day:%b}"
                    if days[0].year == days[-1].year
                    else f"{day:%b} ’{day:%y}",
                )
            )
    found = [row.name for row in summary.species if row.density.fcus]
    curves = [curve(species) for species in (None, *found[: MAX_CURVES - 1])]
    return Season(
        curves, models, ticks, len(found) + 1 - len(curves), len(every_day) - len(days)
    )


def round_up(value: float) -> float:
    """To a number that halves neatly."""
    power = 10.0 ** math.floor(math.log10(value or 1))
    return next(
        step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value
    )


@dataclass(frozen=True, slots=True)
class Spot:
    name: str
    plot_id: str | None
    latitude: float
    longitude: float
    per_m2: float | None


@dataclass(frozen=True, slots=True)
class Map:
    title: str
    marks: list[tuple[float, float, Spot]]
    bar_length: float
    bar_m: float


@dataclass(frozen=True, slots=True)
class Atlas:
    overview: Map | None
    maps: list[Map]
    top: float
    unplaced: int
    omitted: int

    def shade(self, per_m2: float | None) -> str:
        return (
            "na"
            if per_m2 is None
            else str(min(SHADES, math.ceil(SHADES * per_m2 / self.top)))
        )


def atlas(summary: Summary) -> Atlas:
    """Plots lie metres apart and sites kilometres, so each site has a map of its own."""
    sites, names = defaultdict[str, list[Spot]](list), dict[str, str]()
    for row in summary.plots:
        if spot := _spot(row):
            sites[names.setdefault(place_key(row.plot.site), row.plot.site)].append(
                spot
            )
    densities = {
        place_key(name): pool.density() for name, pool in summary.sites.items()
    }
    centres = []
    for name, spots in list(sites.items())[:MAX_MAP_PLOTS]:
        centre, density = (
            (fmean(s.latitude for s in spots), fmean(s.longitude for s in spots)),
            densities.get(place_key(name)),
        )
        centres.append(Spot(name, None, *centre, density.per_m2 if density else None))
    maps, room = [], MAX_MAP_PLOTS
    for name, spots in list(sites.items())[:MAX_MAPS]:
        if room > 0:
            maps.append(_map(name, spots[:room]))
            room -= len(maps[-1].marks)
    placed = sum(map(len, sites.values()))
    top = round_up(max((row.per_m2 or 0 for row in summary.plots), default=0))
    overview = _map("All sites", centres, 2) if len(centres) > 1 else None
    return Atlas(
        overview,
        maps,
        top,
        len(summary.plots) - placed,
        placed - (MAX_MAP_PLOTS - room),
    )


def _spot(row: PlotRow) -> Spot | None:
    latitude, longitude = row.plot.latitude, row.plot.longitude
    return (
        None
        if latitude is None or longitude is None
        else Spot(row.plot.name, row.id, latitude, longitude, row.per_m2)
    )


def _map(title: str, spots: Sequence[Spot], size: int = 1) -> Map:
    width, height = size * MAP_WIDTH, size * MAP_HEIGHT
    east = [
        metres_east(spot.longitude, spots[0].longitude, spots[0].latitude)
        for spot in spots
    ]
    south = [-spot.latitude * METRES_PER_DEGREE for spot in spots]
    room_x, room_y = width - 2 * size * MAP_MARGIN, height - 2 * MAP_MARGIN - 10
    scale = min(
        room_x / max(10, max(east) - min(east)),
        room_y / max(10, max(south) - min(south)),
    )
    mid_x, mid_y = (max(east) + min(east)) / 2, (max(south) + min(south)) / 2
    marks = [
        (
            round(width / 2 + (x - mid_x) * scale, 1),
            round(height / 2 - 5 + (y - mid_y) * scale, 1),
            spot,
        )
        for x, y, spot in zip(east, south, spots, strict=True)
    ]
    bar_m = round_up(width / 8 / scale)
    return Map(title, marks, round(bar_m * scale, 1), bar_m)
