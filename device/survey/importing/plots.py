"""Plot lists: importing them, walking through them, and noticing the wrong one."""

import math
import re
from pathlib import Path
from statistics import fmean
from typing import Any

from survey.errors import SurveyError
from survey.ground.distance import distance_m
from survey.ground.position import Position
from survey.importing.tables import (
    TableRow,
    convert_rows,
    heading_key,
    places_of,
    read_table,
    require_few_rows,
)
from survey.importing.text import read_json
from survey.records.entries import UNASSIGNED, Entry, Plot, Site, plot_id, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import has_frames

COLUMNS = {
    "plot": (
        "plot",
        "plotname",
        "plotid",
        "plotcode",
        "plotnumber",
        "quadrat",
        "proefvlak",
        "fläche",
    ),
    "site": (
        "site",
        "sitename",
        "siteid",
        "location",
        "locality",
        "locatie",
        "gebied",
        "standort",
        "gebiet",
    ),
    "latitude": (
        "latitude",
        "lat",
        "decimallatitude",
        "y",
        "breedtegraad",
        "breite",
        "breitengrad",
    ),
    "longitude": (
        "longitude",
        "lon",
        "lng",
        "long",
        "decimallongitude",
        "x",
        "lengtegraad",
        "länge",
        "längengrad",
    ),
    "habitat": ("habitat", "biotoop", "lebensraum"),
    "notes": (
        "notes",
        "note",
        "remarks",
        "comment",
        "comments",
        "opmerkingen",
        "bemerkungen",
    ),
}
_AXES = ("latitude", "longitude")
FAR_M = 25


def import_plots(
    survey: SurveyFolder, path: Path, default_site: str | None = None
) -> list[Plot]:
    """A plot that is known already keeps what the file has no column for."""
    known, listed = survey.journal.latest(Plot), dict[str, Plot]()
    first = 1 + max((plot.order or 0 for plot in known.values()), default=0)

    def convert(row: TableRow) -> None:
        site, name = (
            row.text("site")
            or default_site
            or ("" if "site" in row.cells else UNASSIGNED),
            row.text("plot"),
        )
        if not name or not site:
            raise ValueError(
                "it has no plot name"
                if not name
                else "it has no site; fill it in, or give --site"
            )
        values: dict[str, Any] = {
            field: row.text(field)
            for field in ("habitat", "notes")
            if field in row.cells
        }
        earlier = known.get(plot_id(site, name), Plot(site=site, name=name))
        plot = earlier.model_copy(update=values | _position(row))
        if listed.setdefault(plot.key, plot) != plot:
            raise ValueError(
                f"plot {name} of {site} is listed twice, with different details"
            )

    convert_rows(
        path,
        _features(path)
        if path.suffix.lower() in (".geojson", ".json")
        else read_table(path, COLUMNS),
        convert,
    )
    orders = sorted(
        known[key].order or first + index if key in known else first + index
        for index, key in enumerate(listed)
    )
    plots = [
        plot.model_copy(update={"order": order})
        for plot, order in zip(listed.values(), orders, strict=True)
    ]
    sites = {site_id(plot.site): Site(name=plot.site) for plot in reversed(plots)}
    new_sites: list[Entry] = [
        site for key, site in sites.items() if not survey.journal.about(key)
    ]
    survey.add(*new_sites, *(plot for plot in plots if plot != known.get(plot.key)))
    return plots


def _position(row: TableRow) -> dict[str, float | None]:
    position = {field: row.number(field, may_be_thousands=False) for field in _AXES}
    for (field, value), limit in zip(position.items(), (90, 180), strict=True):
        if value is not None and abs(value) > limit:
            raise ValueError(
                f"{field} {value:g} is outside -{limit} to {limit}; is the decimal mark missing, or is it not WGS 84?"
            )
    if list(position.values()).count(None) == 1:
        raise ValueError("it needs both a latitude and a longitude, or neither")
    return position if "latitude" in row.cells else {}


def _features(path: Path) -> list[TableRow]:
    """A plot that is an outline stands at the mean of its corners."""

    def points(nested: Any) -> list[tuple[float, float]]:
        return (
            [p for part in nested for p in points(part)]
            if isinstance(nested[0], list)
            else [(nested[0], nested[1])]
        )

    try:
        document, rows = read_json(path), []
        require_few_rows(path, len(features := document.get("features", [document])))
        for number, feature in enumerate(features, 1):
            properties = feature.get("properties") or {}
            values = list(properties.values())
            cells = {
                "plot": next(
                    (
                        value
                        for key, value in properties.items()
                        if heading_key(key) == "name"
                    ),
                    None,
                )
            }
            columns = {
                field: keys
                for field, keys in COLUMNS.items()
                if not (feature["geometry"] and field in _AXES)
            }
            cells |= {
                field: values[place]
                for field, place in places_of(path, list(properties), columns).items()
            }
            if feature["geometry"]:
                longitudes, latitudes = zip(
                    *set(points(feature["geometry"]["coordinates"])), strict=True
                )
                cells |= {"longitude": fmean(longitudes), "latitude": fmean(latitudes)}
            rows.append(TableRow(f"{path} feature {number}", cells))
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise SurveyError(
            f"{path} is not GeoJSON with a feature per plot ({error!r})"
        ) from error
    return rows


def in_order(survey: SurveyFolder) -> list[Plot]:
    """The imported plots in their list's order, and then those that were only typed in and hold frames."""
    plots = [
        plot
        for plot in survey.journal.latest(Plot).values()
        if plot.order or has_frames(survey, plot.key)
    ]
    return sorted(plots, key=lambda plot: plot.order or math.inf)


def plot_named(survey: SurveyFolder, site: str | None, name: str | None) -> Plot:
    """A name alone will do if only one site has such a plot."""
    if name and not site:
        matches = [
            plot for plot in in_order(survey) if plot.key == plot_id(plot.site, name)
        ]
        if len(matches) > 1:
            raise SurveyError(
                f"{matches[0].site} and {matches[1].site} both have a plot {name}; give --site"
            )
        site = matches[0].site if matches else None
    wanted = Plot(
        site=(site or "").strip() or UNASSIGNED, name=(name or "").strip() or UNASSIGNED
    )
    return survey.journal.described(Plot, wanted.key) or wanted


def next_plot(survey: SurveyFolder, current: Plot, step: int = 1) -> Plot:
    """Along the imported list. Without one, the number in the plot's name counts on."""
    route = [plot for plot in in_order(survey) if plot.order]
    keys = [plot.key for plot in route]
    if current.key in keys:
        return route[(keys.index(current.key) + step) % len(route)]
    if match := re.fullmatch(r"(.*?)(\d+)", current.name):
        return plot_named(
            survey,
            current.site,
            f"{match[1]}{max(0, int(match[2]) + step):0{len(match[2]) * match[2].startswith('0')}}",
        )
    here = [
        plot
        for plot in route
        if current.site == UNASSIGNED or site_id(plot.site) == site_id(current.site)
    ]
    return here[0] if here else plot_named(survey, current.site, "1")


def far_from(plot: Plot, position: Position | None) -> str | None:
    """A warning, if the position is further from the plot than its error explains."""
    if not position or plot.latitude is None or plot.longitude is None:
        return None
    away_m = distance_m(
        (plot.latitude, plot.longitude), (position.latitude, position.longitude)
    )
    return (
        f"{away_m:,.0f} m from plot {plot.name}: is it the right plot?"
        if away_m > max(FAR_M, 2 * (position.accuracy_m or 0))
        else None
    )
