"""What an archive may say about where a plot is."""

import hashlib
import math
import uuid
from collections import defaultdict
from dataclasses import dataclass
from statistics import median_low

from survey.analysis.visits import Results
from survey.ground.distance import MAX_METRES_PER_DEGREE
from survey.records.entries import Plot, site_id
from survey.records.tallies import ever_recorded, secret_of


@dataclass(frozen=True, slots=True)
class Location:
    id: str
    blurred: bool
    locality: str | None = None
    habitat: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    uncertainty_m: int | None = None


def opaque_id(*parts: object) -> str:
    return str(
        uuid.UUID(
            bytes=hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:16],
            version=4,
        )
    )


def locations(
    results: Results, blur_degrees: float | None
) -> dict[str, tuple[Location, Location]]:
    """Per visited plot, its site's location and its own."""
    survey, visited = results.survey, {visit.plot_id for visit in results.visits}
    found: dict[str, tuple[Location, Location]] = {}
    plots_of = defaultdict[str, dict[str, Plot]](dict)
    for key, plot in results.plots.items():
        plots_of[site_id(plot.site)][key] = plot

    def public_id(key: str) -> str:
        # Our own ids are hashes of names, which can be guessed.
        return opaque_id(secret_of(survey, key) or survey.journal.writer, key)

    for site_key, plots in plots_of.items():
        if not (wanted := visited & plots.keys()):
            continue
        if blur_degrees and any(
            results.catalogue[name].sensitive is not False
            for name in ever_recorded(survey, site_key)
        ):
            cell = _cell(list(plots.values()), blur_degrees)
            site = Location(public_id(site_key), True, None, None, *cell)
            found |= {
                key: (site, Location(public_id(key), True, None, None, *cell))
                for key in wanted
            }
        else:
            site = Location(public_id(site_key), False, next(iter(plots.values())).site)
            for key in wanted:
                plot = plots[key]
                name = f"{plot.site}, plot {plot.name}"
                found[key] = (
                    site,
                    Location(
                        public_id(key),
                        False,
                        name,
                        plot.habitat,
                        plot.latitude,
                        plot.longitude,
                    ),
                )
    return found


def _cell(
    plots: list[Plot], degrees: float
) -> tuple[float | None, float | None, int | None]:
    """The centre of one grid cell for the whole site, as two would give away the line between them, and a radius."""
    placed = [
        (min(plot.latitude, 89.9999) / degrees, min(plot.longitude, 179.9999) / degrees)
        for plot in plots
        if plot.latitude is not None and plot.longitude is not None
    ]
    if not placed:
        return None, None, None
    axes = list(zip(*placed, strict=True))
    latitude, longitude = (
        round((math.floor(median_low(axis)) + 0.5) * degrees, 6) for axis in axes
    )
    # In cells. It follows the site's size, in coarse steps, and never its place: that would show it to be near an edge.
    span = max(max(axis) - min(axis) for axis in axes)
    reach = 0.5 + (math.floor(span * 4) + 1) / 4
    widest = math.cos(math.radians(max(0, abs(latitude) - reach * degrees)))
    return (
        latitude,
        longitude,
        math.ceil(reach * degrees * MAX_METRES_PER_DEGREE * math.hypot(1, widest)),
    )
