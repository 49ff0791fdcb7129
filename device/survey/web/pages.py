"""The office pages, and logging in."""

from datetime import date
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import FileResponse

from survey import reports
from survey.analysis.summary import summarise
from survey.records import browsing
from survey.records.entries import Plot, Site, site_id
from survey.records.folder import SurveyFolder
from survey.records.queries import Scope, list_frames
from survey.records.status import read_status
from survey.records.tokens import holder_of
from survey.reports.formats import FORMATS, render
from survey.web.guard import COOKIE
from survey.web.photos import photo_routes
from survey.web.review import review_routes
from survey.web.templating import page

STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
STATIC["report.css"] = Path(reports.__file__).with_name("templates") / "report.css"
FRAMES_PER_PAGE = 1500
"""A site with more shows its latest days, until other dates are asked for."""
DOWNLOADS = {
    "csv": "CSV",
    "xlsx": "Excel",
    "matrix": "Matrix for R",
    "geojson": "GeoJSON",
    "html": "HTML report",
}


def office_routers(survey: SurveyFolder) -> list[APIRouter]:
    return [
        _access_routes(survey),
        _browsing_routes(survey),
        review_routes(survey),
        photo_routes(survey),
    ]


def _access_routes(survey: SurveyFolder) -> APIRouter:
    router = APIRouter()

    @router.get("/static/{name}")
    def static(name: str) -> FileResponse:
        if name not in STATIC:
            raise HTTPException(404)
        return FileResponse(STATIC[name], headers={"Cache-Control": "no-cache"})

    @router.get("/login")
    def login_page(request: Request) -> Response:
        return page(request, "login.html")

    @router.post("/login")
    def log_in(
        request: Request, response: Response, token: Annotated[str, Body(embed=True)]
    ) -> dict[str, str]:
        holder = holder_of(survey, token)
        if not holder or holder.role != "person":
            raise HTTPException(401, "That code is wrong, or has been revoked.")
        response.set_cookie(
            COOKIE,
            token,
            max_age=400 * 86400,
            secure=True,
            httponly=True,
            samesite="lax",
        )
        return {"next": "/field" if request.app.state.has_field_screen else "/"}

    return router


def _browsing_routes(survey: SurveyFolder) -> APIRouter:
    router = APIRouter()

    def link(plot_id: str, day: object = None) -> str:
        return f"/plots/{plot_id}" + (f"?since={day}&until={day}" if day else "")

    def results(request: Request, asked: Scope, title: str, site: str) -> Response:
        since = asked.since or browsing.recent_since(survey, asked, FRAMES_PER_PAGE)
        scope = Scope(asked.site, asked.plot, since, asked.until)
        query = {
            key: value
            for key in ("site", "plot", "since", "until")
            if (value := getattr(scope, key))
        }
        return page(
            request,
            "results.html",
            title=title,
            site=site,
            site_id=site_id(site),
            scope=scope,
            summary=summarise(survey, scope),
            frames=list_frames(survey, scope, last=100)[::-1] if scope.plot else [],
            link=link,
            downloads=DOWNLOADS,
            query=query,
        )

    @router.get("/")
    def home(request: Request) -> Response:
        seen = {row["site_id"]: row for row in browsing.site_overview(survey)}
        sites = [
            (key, site.name, seen.get(key))
            for key, site in survey.journal.latest(Site).items()
        ]
        sites.sort(key=lambda site: site[1].casefold())
        return page(
            request,
            "home.html",
            sites=sites,
            status=read_status(survey.db),
            downloads=DOWNLOADS,
            query={},
        )

    @router.get("/sites/{key}")
    def site(request: Request, key: str, since: str = "", until: str = "") -> Response:
        found = survey.journal.described(Site, key)
        if not found:
            raise HTTPException(404, "There is no such site.")
        return results(
            request,
            Scope(found.name, None, _day(since), _day(until)),
            found.name,
            found.name,
        )

    @router.get("/plots/{key}")
    def plot(request: Request, key: str, since: str = "", until: str = "") -> Response:
        found = survey.journal.described(Plot, key)
        if not found:
            raise HTTPException(404, "There is no such plot.")
        return results(
            request,
            Scope(found.site, found.name, _day(since), _day(until)),
            f"Plot {found.name}",
            found.site,
        )

    @router.get("/download/{name}")
    def download(
        name: str, site: str = "", plot: str = "", since: str = "", until: str = ""
    ) -> Response:
        if name not in DOWNLOADS:
            raise HTTPException(404)
        data = render(
            name, survey, Scope(site or None, plot or None, _day(since), _day(until))
        )
        saved_as = {
            "Content-Disposition": f'attachment; filename="survey{FORMATS[name].suffix}"'
        }
        return Response(data, media_type=FORMATS[name].media_type, headers=saved_as)

    return router


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise HTTPException(400, "Write dates as YYYY-MM-DD.") from None
