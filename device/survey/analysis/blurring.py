"""Deciding what may be published about where a plot is.

A site is blurred unless someone has said that it may be exact. It then loses its names
and habitat, and all its plots move to the centre of one grid cell.
"""

import hashlib
import math
import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import median_low
from typing import NamedTuple

from survey.analysis.visits import Results
from survey.ground.distance import MAX_METRES_PER_DEGREE
from survey.records.entries import Plot, Site, site_id
from survey.records.folder import SurveyFolder
from survey.records.tallies import ever_recorded, has_counted_flowers, secret_of


@dataclass(frozen=True, slots=True)
class Location:
    """What is published about a site or a plot."""

    id: str
    blurred: bool
    locality: str | None = None
    habitat: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    uncertainty_m: int | None = None


class PlotLocations(NamedTuple):
    """The published locations of a plot's site, and of the plot itself."""

    site: Location
    plot: Location


def opaque_id(*parts: object) -> str:
    """Return a UUID that is always the same for the same parts, and hides them."""
    digest = hashlib.sha256("\0".join(map(str, parts)).encode()).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))


def locations(results: Results, blur_degrees: float | None) -> dict[str, PlotLocations]:
    """Return the published locations of each visited plot, by the plot's id."""
    survey = results.survey
    visited = {visit.plot_id for visit in results.visits}
    plots_by_site: dict[str, dict[str, Plot]] = defaultdict(dict)
    for plot_key, plot in results.plots.items():
        plots_by_site[site_id(plot.site)][plot_key] = plot

    published = {}
    for site_key, plots in plots_by_site.items():
        visited_here = visited & plots.keys()
        if not visited_here:
            continue
        public_id = _public_id(survey, site_key)
        if blur_degrees and not _may_be_exact(results, site_key):
            site = _blurred_site(public_id, plots.values(), blur_degrees)
        else:
            first_plot = next(iter(plots.values()))
            site = Location(public_id, blurred=False, locality=first_plot.site)
        for key in visited_here:
            location = _plot_location(_public_id(survey, key), plots[key], site)
            published[key] = PlotLocations(site, location)
    return published


def _public_id(survey: SurveyFolder, key: str) -> str:
    # The survey's own ids are hashes of names. Names can be guessed, so a secret
    # is mixed in.
    return opaque_id(secret_of(survey, key) or survey.journal.writer, key)


def _may_be_exact(results: Results, site_key: str) -> bool:
    """Tell whether someone has cleared a site, or every species ever recorded there.

    Finding no flowers clears nothing, because a rare plant may not have been in bloom.
    So a flower that no longer counts can blur a site, but cannot clear it.
    A species that is marked sensitive outweighs everything else.
    """
    site = results.survey.journal.described(Site, site_key)
    if site and site.sensitive:
        return False
    site_is_cleared = site is not None and site.sensitive is False
    for name in ever_recorded(results.survey, site_key):
        sensitive = results.catalogue[name].sensitive
        if sensitive or (sensitive is None and not site_is_cleared):
            return False
    return site_is_cleared or has_counted_flowers(results.survey, site_key)


def _plot_location(public_id: str, plot: Plot, site: Location) -> Location:
    if site.blurred:
        return replace(site, id=public_id)
    return Location(
        public_id,
        blurred=False,
        locality=f"{plot.site}, plot {plot.name}",
        habitat=plot.habitat,
        latitude=plot.latitude,
        longitude=plot.longitude,
    )


def _blurred_site(
    public_id: str, plots: Iterable[Plot], cell_degrees: float
) -> Location:
    """Place a site at the centre of the grid cell that holds its median plot.

    The whole site gets one cell. Plots in two cells would reveal that the site lies
    on the line between them.
    """
    rows = []
    columns = []
    for plot in plots:
        if plot.latitude is not None and plot.longitude is not None:
            # No cell may start at the pole or at the antimeridian.
            rows.append(min(plot.latitude, 89.9999) / cell_degrees)
            columns.append(min(plot.longitude, 179.9999) / cell_degrees)
    if not rows:
        return Location(public_id, blurred=True)
    latitude = round((math.floor(median_low(rows)) + 0.5) * cell_degrees, 6)
    longitude = round((math.floor(median_low(columns)) + 0.5) * cell_degrees, 6)

    # The uncertainty grows with the site's size, in steps of a quarter cell. It
    # ignores where in the cell the site lies, or it would reveal a site near an edge.
    span_cells = max(max(rows) - min(rows), max(columns) - min(columns))
    radius_cells = 0.5 + (math.floor(span_cells * 4) + 1) / 4
    radius_degrees = radius_cells * cell_degrees
    # A degree of longitude is longest on the side that is nearest to the equator.
    lowest_latitude = max(0, abs(latitude) - radius_degrees)
    diagonal = math.hypot(1, math.cos(math.radians(lowest_latitude)))
    return Location(
        public_id,
        blurred=True,
        latitude=latitude,
        longitude=longitude,
        uncertainty_m=math.ceil(radius_degrees * MAX_METRES_PER_DEGREE * diagonal),
    )
