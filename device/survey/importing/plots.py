"""Importing a plot list from CSV, xlsx or GeoJSON."""

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from survey.errors import SurveyError
from survey.importing.cells import TableRow
from survey.importing.sensitivity import SENSITIVE_HEADINGS, is_sensitive
from survey.importing.tables import (
    find_columns,
    heading_key,
    process_rows,
    read_table,
    require_few_rows,
)
from survey.importing.text import read_json
from survey.names import tidy
from survey.records.entries import UNASSIGNED, Plot, Site, plot_id, site_id
from survey.records.folder import SurveyFolder

log = logging.getLogger(__name__)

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
    "sensitive": SENSITIVE_HEADINGS,
}
_COORDINATE_LIMITS = {"latitude": 90, "longitude": 180}


def import_plots(
    survey: SurveyFolder, path: Path, default_site: str | None = None
) -> list[Plot]:
    """Import a plot list, and return the plots that it lists.

    A plot that is known already keeps the details that the file leaves blank. One
    sensitive plot marks its whole site. A "no" speaks for only one plot, so it neither
    clears a site nor lifts a mark.
    """
    known = survey.journal.latest(Plot)
    listed: dict[str, Plot] = {}
    sensitive_sites: set[str] = set()

    def add_row(row: TableRow) -> None:
        site, name = _site_and_name(row, default_site, has_site_column)
        earlier = known.get(plot_id(site, name), Plot(site=site, name=name))
        details: dict[str, Any] = {
            field: row.text(field)
            for field in ("habitat", "notes")
            if field in row.cells
        }
        plot = Plot(site=earlier.site, name=earlier.name, **details, **_position(row))
        earlier_row = listed.get(plot.key, plot)
        if earlier_row.contradicts(plot):
            raise ValueError(
                f"plot {name} of {site} is listed twice, with different details"
            )
        listed[plot.key] = earlier_row.with_details_of(plot)
        if is_sensitive(row):
            sensitive_sites.add(site_id(site))

    if path.suffix.lower() in (".geojson", ".json"):
        rows = _read_geojson(path)
    else:
        rows = read_table(path, COLUMNS, name_fields=("plot",))
    has_site_column = any("site" in row.cells for row in rows)
    if not has_site_column and not default_site and any(row.sheet for row in rows):
        log.warning("%s has no site column, so each sheet is taken for a site", path)
    process_rows(path, rows, add_row)

    plots = _numbered(list(listed.values()), known)
    survey.describe(*_site_entries(survey, plots, sensitive_sites), *plots)
    return [known.get(plot.key, plot).with_details_of(plot) for plot in plots]


def _site_and_name(
    row: TableRow, default_site: str | None, has_site_column: bool
) -> tuple[str, str]:
    site = row.text("site") or default_site
    name = row.text("plot")
    if not name:
        raise ValueError("it has no plot name")
    if not site and has_site_column:
        raise ValueError("it has no site; fill it in, or give --site")
    if not site and row.sheet:
        # Without this, plot 1 of one sheet would be taken for plot 1 of the next.
        return tidy(row.sheet), name
    return site or UNASSIGNED, name


def _position(row: TableRow) -> dict[str, Any]:
    """Return a row's latitude and longitude, which are None if it gives none."""
    position = {
        field: row.number(field, may_be_thousands=False) for field in _COORDINATE_LIMITS
    }
    for field, limit in _COORDINATE_LIMITS.items():
        degrees = position[field]
        if degrees is not None and abs(degrees) > limit:
            raise ValueError(
                f"{field} {degrees:g} is outside -{limit} to {limit}; "
                "is the decimal mark missing, or is it not WGS 84?"
            )
    if (position["latitude"] is None) != (position["longitude"] is None):
        raise ValueError("it needs both a latitude and a longitude, or neither")
    return position


def _numbered(plots: list[Plot], known: dict[str, Plot]) -> list[Plot]:
    """Give the listed plots their places in a round, in the order of the file.

    The places that they held before are shared out among them, with new places at
    the end of the round for new plots. Plots that are not listed keep theirs.
    """
    first_free = 1 + max((plot.order or 0 for plot in known.values()), default=0)
    orders = [
        known.get(plot.key, plot).order or first_free + index
        for index, plot in enumerate(plots)
    ]
    return [
        plot.model_copy(update={"order": order})
        for plot, order in zip(plots, sorted(orders), strict=True)
    ]


def _site_entries(
    survey: SurveyFolder, plots: list[Plot], sensitive_sites: set[str]
) -> list[Site]:
    """Return an entry for each site that is new, or that is to be marked sensitive."""
    # Going backwards, the spelling of a site's first row is the one that remains.
    sites = {site_id(plot.site): Site(name=plot.site) for plot in reversed(plots)}
    entries = []
    for key, site in sites.items():
        known = survey.journal.described(Site, key)
        if key in sensitive_sites:
            entries.append(Site(name=(known or site).name, sensitive=True))
        elif not known:
            entries.append(site)
    return entries


def _read_geojson(path: Path) -> list[TableRow]:
    """Read a feature collection, or a single feature, as a row for each feature."""
    try:
        document = read_json(path)
        features = document.get("features", [document])
        require_few_rows(path, len(features))
        return [
            TableRow(f"{path} feature {number}", _feature_cells(path, feature))
            for number, feature in enumerate(features, 1)
        ]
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


def _feature_cells(path: Path, feature: dict[str, Any]) -> dict[str, Any]:
    """Return a feature's values by field. An outline lies at its corners' mean."""
    properties = feature.get("properties") or {}
    values = list(properties.values())
    geometry = feature["geometry"]

    # The property "name" names the plot, unless another has a plot's own heading.
    names = [value for key, value in properties.items() if heading_key(key) == "name"]
    cells = {"plot": names[0] if names else None}

    columns = dict(COLUMNS)
    if geometry:
        del columns["latitude"]
        del columns["longitude"]
    for field, column in find_columns(path, list(properties), columns).items():
        cells[field] = values[column]

    if geometry:
        # An outline repeats its first corner at the end, which must count only once.
        corners = set(_points(geometry["coordinates"]))
        cells["longitude"] = fmean([longitude for longitude, _ in corners])
        cells["latitude"] = fmean([latitude for _, latitude in corners])
    return cells


def _points(coordinates: Any) -> list[tuple[float, float]]:
    """Flatten the nested coordinates of any geometry to (longitude, latitude) pairs."""
    if isinstance(coordinates[0], list):
        return [point for part in coordinates for point in _points(part)]
    return [(coordinates[0], coordinates[1])]
