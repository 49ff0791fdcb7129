"""The layout of the maps of sites and plots, in SVG units.

The macro `plot_map` in `templates/parts.html` draws them.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from survey.analysis.summary import Summary
from survey.ground.distance import METRES_PER_DEGREE, metres_east
from survey.names import place_key
from survey.reports.scales import round_up

MAX_MAPS = 12
MAX_MARKERS = 600
"""The sites' maps show this many plots between them, and the overview as many sites."""
SHADES = 5
MIN_EXTENT_M = 10

WIDTH = 300
HEIGHT = 220
MARGIN = 30
SCALE_BAR_HEIGHT = 10


@dataclass(frozen=True, slots=True)
class Marker:
    """A plot on a map, or a whole site if `plot_id` is None."""

    name: str
    plot_id: str | None
    latitude: float
    longitude: float
    per_m2: float | None


@dataclass(frozen=True, slots=True)
class Map:
    """One map, with a scale bar of `bar_length` units that stands for `bar_m`."""

    title: str
    markers: list[tuple[float, float, Marker]]
    """Each marker comes after its x and y."""
    bar_length: float
    bar_m: float


@dataclass(frozen=True, slots=True)
class Atlas:
    """All the maps of a summary. They share their legend."""

    overview: Map | None
    maps: list[Map]
    top: float
    """This is the density at the top of the legend."""
    unplaced: int
    """This many plots have no position."""
    omitted: int
    """This many plots have a position, but there was no room for them."""

    def shade(self, per_m2: float | None) -> str:
        """Return the legend's class for a density: "0" to "5", or "na"."""
        if per_m2 is None:
            return "na"
        return str(min(SHADES, math.ceil(SHADES * per_m2 / self.top)))


def atlas(summary: Summary) -> Atlas:
    """Lay out an overview of the sites, and a map of each site's plots.

    One map cannot show both, as plots lie metres apart and sites kilometres.
    """
    plots_by_site = _plot_markers_by_site(summary)
    maps = []
    drawn = 0
    for site, markers in list(plots_by_site.items())[:MAX_MAPS]:
        fitting = markers[: MAX_MARKERS - drawn]
        if fitting:
            maps.append(_map(site, fitting))
            drawn += len(fitting)
    sites = _site_markers(summary, plots_by_site)
    placed = sum(len(markers) for markers in plots_by_site.values())
    highest = max((row.per_m2 or 0 for row in summary.plots), default=0)
    return Atlas(
        overview=_map("All sites", sites, size=2) if len(sites) > 1 else None,
        maps=maps,
        top=round_up(highest),
        unplaced=len(summary.plots) - placed,
        omitted=placed - drawn,
    )


def _plot_markers_by_site(summary: Summary) -> dict[str, list[Marker]]:
    markers = defaultdict(list)
    spellings: dict[str, str] = {}
    for row in summary.plots:
        plot = row.plot
        if plot.latitude is None or plot.longitude is None:
            continue
        site = spellings.setdefault(place_key(plot.site), plot.site)
        marker = Marker(plot.name, row.id, plot.latitude, plot.longitude, row.per_m2)
        markers[site].append(marker)
    return markers


def _site_markers(
    summary: Summary, plots_by_site: dict[str, list[Marker]]
) -> list[Marker]:
    """Return a marker for each site, at the mean position of its plots."""
    densities = {
        place_key(site): pool.density() for site, pool in summary.sites.items()
    }
    markers = []
    for site, plots in list(plots_by_site.items())[:MAX_MARKERS]:
        density = densities.get(place_key(site))
        marker = Marker(
            name=site,
            plot_id=None,
            latitude=fmean(plot.latitude for plot in plots),
            longitude=fmean(plot.longitude for plot in plots),
            per_m2=density.per_m2 if density else None,
        )
        markers.append(marker)
    return markers


def _map(title: str, markers: Sequence[Marker], size: int = 1) -> Map:
    """Fit markers into a map of `size` times the usual width and height."""
    first = markers[0]
    east_m = [
        metres_east(marker.longitude, first.longitude, first.latitude)
        for marker in markers
    ]
    south_m = [-marker.latitude * METRES_PER_DEGREE for marker in markers]

    width = size * WIDTH
    height = size * HEIGHT
    usable_width = width - 2 * size * MARGIN
    usable_height = height - 2 * MARGIN - SCALE_BAR_HEIGHT
    units_per_m = min(
        usable_width / max(MIN_EXTENT_M, max(east_m) - min(east_m)),
        usable_height / max(MIN_EXTENT_M, max(south_m) - min(south_m)),
    )
    xs = _centred(east_m, units_per_m, centre=width / 2)
    ys = _centred(south_m, units_per_m, centre=(height - SCALE_BAR_HEIGHT) / 2)
    bar_m = round_up(width / 8 / units_per_m)
    return Map(
        title=title,
        markers=list(zip(xs, ys, markers, strict=True)),
        bar_length=round(bar_m * units_per_m, 1),
        bar_m=bar_m,
    )


def _centred(metres: list[float], units_per_m: float, centre: float) -> list[float]:
    """Scale positions along one axis, so that the middle of their range is `centre`."""
    middle_m = (max(metres) + min(metres)) / 2
    return [round(centre + (value - middle_m) * units_per_m, 1) for value in metres]
