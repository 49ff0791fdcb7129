"""The survey's plot list: finding a plot by name, and walking from plot to plot."""

import math
import re

from survey.errors import SurveyError
from survey.ground.distance import distance_m
from survey.ground.position import Position
from survey.records.entries import UNASSIGNED, Plot, Site, plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import has_frames

FAR_M = 25
"""A frame within this distance of its plot never gets a warning about its position."""


def in_order(survey: SurveyFolder) -> list[Plot]:
    """Return the plots in the order of a round.

    The imported plots come first, in the order of their list. Plots whose names
    were only typed in follow, if they hold frames.
    """
    plots = [
        plot
        for plot in survey.journal.latest(Plot).values()
        if plot.order or has_frames(survey, plot.key)
    ]
    return sorted(plots, key=lambda plot: plot.order or math.inf)


def plot_named(survey: SurveyFolder, site: str | None, name: str | None) -> Plot:
    """Return the survey's plot of this name, or a new one if it has none.

    The site may be left out if only one site has such a plot.
    """
    if name and not site:
        site = _only_site_with_plot(survey, name)
    wanted = Plot(
        site=(site or "").strip() or UNASSIGNED,
        name=(name or "").strip() or UNASSIGNED,
    )
    return survey.journal.described(Plot, wanted.key) or wanted


def _only_site_with_plot(survey: SurveyFolder, name: str) -> str | None:
    sites = [
        plot.site for plot in in_order(survey) if plot.key == plot_id(plot.site, name)
    ]
    if len(sites) > 1:
        raise SurveyError(
            f"{sites[0]} and {sites[1]} both have a plot {name}; give --site"
        )
    return sites[0] if sites else None


def mark_site(survey: SurveyFolder, name: str, sensitive: bool) -> Site:
    """Say whether a site's position must be hidden when the survey is published."""
    site = survey.journal.described(Site, site_id(name))
    if not site:
        raise SurveyError(
            f"{survey.folder} has no site {name}; `survey plots list` shows them"
        )
    marked = Site(name=site.name, sensitive=sensitive)
    survey.describe(marked)
    return marked


def next_plot(survey: SurveyFolder, current: Plot, step: int = 1) -> Plot:
    """Return the plot that lies `step` places further along the imported list.

    From a plot that is not on the list, the number in its name counts on. If the
    name has no number, the walk starts at the site's first plot.
    """
    route = [plot for plot in in_order(survey) if plot.order]
    keys = [plot.key for plot in route]
    if current.key in keys:
        return route[(keys.index(current.key) + step) % len(route)]

    numbered = re.fullmatch(r"(.*?)(\d+)", current.name)
    if numbered:
        prefix, digits = numbered.groups()
        number = str(max(0, int(digits) + step))
        if digits.startswith("0"):
            number = number.zfill(len(digits))
        return plot_named(survey, current.site, prefix + number)

    for plot in route:
        if current.site == UNASSIGNED or site_id(plot.site) == site_id(current.site):
            return plot
    return plot_named(survey, current.site, "1")


def far_from(plot: Plot, position: Position | None) -> str | None:
    """Return a warning if a position is further from a plot than its error explains."""
    if not position or plot.latitude is None or plot.longitude is None:
        return None
    away_m = distance_m(
        (plot.latitude, plot.longitude), (position.latitude, position.longitude)
    )
    if away_m > max(FAR_M, 2 * (position.accuracy_m or 0)):
        return f"{away_m:,.0f} m from plot {plot.name}: is it the right plot?"
    return None
