"""The routes that every page depends on: static files, and logging in."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response
from fastapi.responses import FileResponse

from survey.records.folder import SurveyFolder
from survey.records.tokens import issue_token
from survey.reports.templating import TEMPLATES
from survey.web.guard import Logins, cookie_name
from survey.web.templating import page

STATIC = {path.name: path for path in Path(__file__).with_name("static").iterdir()}
STATIC["report.css"] = TEMPLATES / "report.css"
COOKIE_LIFETIME_S = 400 * 24 * 3600
"""Browsers keep no cookie for longer than this."""


def access_routes(survey: SurveyFolder) -> APIRouter:
    """Return the routes for static files and for logging in."""
    router = APIRouter()

    @router.get("/static/{name}")
    def static_file(name: str) -> FileResponse:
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
        logins: Logins = request.app.state.logins
        holder = logins.holder_of(token)
        if not holder or holder.role != "person":
            raise HTTPException(401, "That code is wrong, or has been revoked.")
        if logins.is_own(token):
            # The printed link dies with the server, but the browser stays logged in.
            token = issue_token(survey, holder)
        response.set_cookie(
            cookie_name(request),
            token,
            max_age=COOKIE_LIFETIME_S,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="lax",
        )
        return {"next": "/field" if request.app.state.has_field_screen else "/"}

    return router
