"""Access control. Every request passes through the guard before it reaches a route."""

import getpass
import secrets
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from survey.imaging.photo import MAX_PHOTO_BYTES
from survey.models.file import MAX_MODEL_BYTES
from survey.records.folder import SurveyFolder
from survey.records.tokens import Holder, holder_of
from survey.sync.pairing import is_loopback
from survey.sync.protocol import MAX_PARCEL_BYTES

PUBLIC = ("/login", "/static/login.js", "/static/app.css")
"""Logging in needs these paths. None of them says anything about the survey."""
MAX_PAGE_REQUEST_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; "
        "style-src 'self' 'unsafe-inline'; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True, slots=True)
class Logins:
    """This knows who may use a server: the holders of tokens, and whoever started it."""

    survey: SurveyFolder
    own_token: str
    """This token is stored nowhere, and lasts only as long as the server runs."""

    def is_own(self, token: str) -> bool:
        """Tell whether a token is that of the user who started the server."""
        return secrets.compare_digest(token.encode(), self.own_token.encode())

    def holder_of(self, token: str) -> Holder | None:
        """Return whose token this is, or None if it is nobody's."""
        if self.is_own(token):
            return Holder(getpass.getuser(), "person")
        return holder_of(self.survey, token)


def cookie_name(request: Request) -> str:
    """Return the name of the cookie that holds a browser's token.

    A browser shares cookies among ports, and several surveys may be served on loopback.
    """
    if request.url.scheme == "https":
        return "survey-token"
    return f"survey-token-{request.url.port}"


@dataclass(frozen=True, slots=True)
class Guard:
    """ASGI middleware that checks each request, and adds security headers.

    It puts the sender of a request that it lets through in `request.state.holder`.
    """

    app: ASGIApp
    logins: Logins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        if scope["type"] != "http":
            return
        request = Request(scope)
        refusal = (
            _refuse_other_host(request)
            or _refuse_other_page(request)
            or self._refuse_unauthorised(request)
            or _refuse_too_large(request)
        )
        respond = refusal or self.app
        await respond(scope, receive, send_with_headers)

    def _refuse_unauthorised(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path in PUBLIC:
            return None
        holder = self._sender(request)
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

    def _sender(self, request: Request) -> Holder | None:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        cookie = request.cookies.get(cookie_name(request), "")
        return self.logins.holder_of(bearer or cookie)


def _refuse_other_host(request: Request) -> Response | None:
    """Keep a server without TLS from a proxy, and from DNS rebinding."""
    if request.url.scheme == "https" or is_loopback(request.url.hostname or ""):
        return None
    return PlainTextResponse(
        "This server answers only to localhost; start it with --host to share it.", 403
    )


def _refuse_other_page(request: Request) -> Response | None:
    """Let another page in the same browser link to a page here, and do nothing else."""
    headers = request.headers
    only_reads = request.method in ("GET", "HEAD")
    follows_link = (
        only_reads
        and headers.get("sec-fetch-dest") == "document"
        and not request.url.path.startswith("/download")
    )
    cross_origin = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    # A write must carry this header. A page on another origin could add it only with
    # this server's consent, through CORS, which is never given.
    unmarked_write = not only_reads and "x-survey" not in headers
    if (cross_origin and not follows_link) or unmarked_write:
        return PlainTextResponse("Requests from other pages are refused.", 403)
    return None


def _refuse_too_large(request: Request) -> Response | None:
    """Check a body's stated length, which is the most that the server will read."""
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("state the Content-Length", 411)
    limit = _body_limit_bytes(request.scope["path"])
    if int(request.headers.get("content-length", 0)) > limit:
        return PlainTextResponse(f"over the limit of {limit >> 20} MiB", 413)
    return None


def _body_limit_bytes(path: str) -> int:
    if path.startswith("/sync/photos/"):
        return MAX_PHOTO_BYTES
    if path == "/sync/model":
        return MAX_MODEL_BYTES
    if path.startswith("/sync/"):
        return MAX_PARCEL_BYTES
    return MAX_PAGE_REQUEST_BYTES
