"""The office pages that show results: the sites, one site, one plot, and downloads."""

from dataclasses import asdict, replace
from datetime import date

from fastapi import APIRouter, HTTPException, Request, Response

from survey.analysis.summary import summarise
from survey.records import browsing
from survey.records.entries import Plot, Site, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope, list_frames
from survey.records.status import read_status
from survey.reports.formats import FORMATS, render
from survey.web.access import access_routes
from survey.web.photos import photo_routes
from survey.web.review import review_routes
from survey.web.templating import page

FRAMES_PER_PAGE = 1500
"""A site with more frames shows only its latest days, unless dates are asked for."""
FRAME_CARDS = 100
"""A plot's page shows the photos of this many of its latest frames."""
DOWNLOADS = {
    "csv": "CSV",
    "xlsx": "Excel",
    "matrix": "Matrix for R",
    "geojson": "GeoJSON",
    "html": "HTML report",
}


def office_routers(survey: SurveyFolder) -> list[APIRouter]:
    """Return all the routes that people use to look at counts and to correct them."""
    return [
        access_routes(survey),
        _results_routes(survey),
        review_routes(survey),
        photo_routes(survey),
    ]


def _results_routes(survey: SurveyFolder) -> APIRouter:
    router = APIRouter()

    def results_page(request: Request, scope: Scope, title: str, site: str) -> Response:
        if not scope.since:
            since = browsing.recent_since(survey, scope, FRAMES_PER_PAGE)
            scope = replace(scope, since=since)
        frames = list_frames(survey, scope, last=FRAME_CARDS) if scope.plot else []
        return page(
            request,
            "results.html",
            title=title,
            site=site,
            site_id=site_id(site),
            scope=scope,
            summary=summarise(survey, scope),
            frames=list(reversed(frames)),
            link=_plot_url,
            downloads=DOWNLOADS,
            query={name: value for name, value in asdict(scope).items() if value},
        )

    @router.get("/")
    def home_page(request: Request) -> Response:
        overview = {row["site_id"]: row for row in browsing.site_overview(survey)}
        sites = sorted(
            survey.journal.latest(Site).values(), key=lambda site: site.name.casefold()
        )
        return page(
            request,
            "home.html",
            sites=[(site.key, site.name, overview.get(site.key)) for site in sites],
            status=read_status(survey.db),
            downloads=DOWNLOADS,
            query={},
        )

    @router.get("/sites/{key}")
    def site_page(
        request: Request, key: str, since: str = "", until: str = ""
    ) -> Response:
        site = survey.journal.described(Site, key)
        if not site:
            raise HTTPException(404, "There is no such site.")
        scope = Scope(site.name, None, _parse_day(since), _parse_day(until))
        return results_page(request, scope, title=site.name, site=site.name)

    @router.get("/plots/{key}")
    def plot_page(
        request: Request, key: str, since: str = "", until: str = ""
    ) -> Response:
        plot = survey.journal.described(Plot, key)
        if not plot:
            raise HTTPException(404, "There is no such plot.")
        scope = Scope(plot.site, plot.name, _parse_day(since), _parse_day(until))
        return results_page(request, scope, title=f"Plot {plot.name}", site=plot.site)

    @router.get("/download/{name}")
    def download(
        name: str, site: str = "", plot: str = "", since: str = "", until: str = ""
    ) -> Response:
        if name not in DOWNLOADS:
            raise HTTPException(404)
        scope = Scope(site or None, plot or None, _parse_day(since), _parse_day(until))
        file_name = f"survey{FORMATS[name].suffix}"
        return Response(
            render(name, survey, scope),
            media_type=FORMATS[name].media_type,
            headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
        )

    return router


def _plot_url(plot_id: str, day: date | None = None) -> str:
    if day:
        return f"/plots/{plot_id}?since={day}&until={day}"
    return f"/plots/{plot_id}"


def _parse_day(text: str) -> date | None:
    if not text:
        return None
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise HTTPException(400, "Write dates as YYYY-MM-DD.") from None
