"""Importing a plot list from CSV, xlsx or GeoJSON."""

from pathlib import Path
from statistics import fmean
from typing import Any

from survey.errors import SurveyError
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
