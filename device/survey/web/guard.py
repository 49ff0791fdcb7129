"""Who may ask what. Every request passes here before any route."""

import getpass
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from survey.imaging.photo import MAX_PHOTO_BYTES
from survey.records.folder import SurveyFolder
from survey.records.tokens import Holder, holder_of
from survey.sync.pairing import is_loopback
from survey.sync.protocol import MAX_PARCEL_BYTES

COOKIE = "survey-token"
PUBLIC = ("/login", "/static/login.js", "/static/app.css")
"""What it takes to log in. None of it says anything about the survey."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True, slots=True)
class Guard:
    app: ASGIApp
    survey: SurveyFolder
    needs_token: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] == "http":
            request = Request(scope)
            await (
                self._foreign(request)
                or self._unauthorised(request)
                or _too_large(request)
                or self.app
            )(scope, receive, send_with_headers)

    def _foreign(self, request: Request) -> Response | None:
        """Another page in the same browser may link here, and do nothing else."""
        headers = request.headers
        if not self.needs_token and not is_loopback(
            request.url.hostname or ""
        ):  # DNS rebinding, or a proxy.
            return PlainTextResponse(
                "This server answers only to localhost; start it with --host to share it.",
                403,
            )
        reads = request.method in ("GET", "HEAD")
        is_link = (
            reads
            and headers.get("sec-fetch-dest") == "document"
            and not request.url.path.startswith("/download")
        )
        elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        # A page can add a header to a request for another origin only with that origin's consent.
        if (elsewhere and not is_link) or (not reads and "x-survey" not in headers):
            return PlainTextResponse("Requests from other pages are refused.", 403)
        return None

    def _unauthorised(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path in PUBLIC:
            return None
        token = request.headers.get("authorization", "").removeprefix(
            "Bearer "
        ) or request.cookies.get(COOKIE, "")
        holder = (
            holder_of(self.survey, token)
            if self.needs_token
            else Holder(getpass.getuser(), "person")
        )
        if not holder:
            if "text/html" in request.headers.get("accept", ""):
                return RedirectResponse("/login", 303)
            return PlainTextResponse(
                "the token is missing or revoked; pair or log in again", 401
            )
        if holder.role == "rig" and not path.startswith("/sync/"):
            return PlainTextResponse("a rig's token is only for syncing", 403)
        request.state.holder = holder
        return None


def _too_large(request: Request) -> Response | None:
    """The server reads no more than the stated length."""
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("state the Content-Length", 411)
    path = request.scope["path"]
    limit = (
        MAX_PHOTO_BYTES
        if path.startswith("/sync/photos/")
        else MAX_PARCEL_BYTES
        if path.startswith("/sync/")
        else 1 << 20
    )
    if int(request.headers.get("content-length", 0)) > limit:
        return PlainTextResponse(f"over the limit of {limit >> 20} MiB", 413)
    return None
