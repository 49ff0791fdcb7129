"""Assembling the web app, and serving it."""

import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Thread

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from survey.errors import SurveyError
from survey.records.folder import SurveyFolder
from survey.sync.client import BAD_PHOTO_STATUS
from survey.sync.hub import Hub
from survey.sync.pairing import is_loopback
from survey.sync.protocol import BadPhoto
from survey.web.guard import Guard, Logins
from survey.web.sync_routes import sync_routes
from survey.web.tls import certificate_file


def create_app(
    survey: SurveyFolder, routers: Sequence[APIRouter], own_token: str
) -> Guard:
    """Return the ASGI app: the sync routes and `routers`, behind the guard."""
    app = FastAPI(openapi_url=None)
    for router in (sync_routes(Hub(survey)), *routers):
        app.include_router(router)
    app.state.logins = Logins(survey, own_token)
    app.state.survey = survey
    app.state.has_field_screen = any(router.tags == ["field"] for router in routers)

    for kind in (SurveyError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, _error_response)
    return Guard(app, app.state.logins)


def _error_response(_request: Request, error: Exception) -> PlainTextResponse:
    """Answer with the error's message as plain text, for a page or a rig to show."""
    if isinstance(error, HTTPException):
        return PlainTextResponse(error.detail, error.status_code)
    if isinstance(error, BadPhoto):
        return PlainTextResponse(str(error), BAD_PHOTO_STATUS)
    return PlainTextResponse(str(error), 400)


class Server:
    """A web server for a survey. It binds its port as soon as it is created.

    Every request needs a token. On any address but loopback it is always secure,
    which means that it uses TLS.
    """

    def __init__(
        self,
        survey: SurveyFolder,
        routers: Sequence[APIRouter],
        host: str,
        port: int,
        secure: bool = False,
    ) -> None:
        self.on_loopback = is_loopback(host)
        self.secure = secure or not self.on_loopback
        self.socket = _listen(host, port)
        self.url = url_of(host, self.socket.getsockname()[1], self.secure)
        self.own_token = secrets.token_urlsafe(24)
        # A browser does not send what follows the #, so the token enters no log.
        self.own_link = f"{self.url}/login#{self.own_token}"
        config = uvicorn.Config(
            create_app(survey, routers, self.own_token),
            lifespan="off",
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=3,
            timeout_keep_alive=60,
            ssl_certfile=certificate_file(survey.folder) if self.secure else None,
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until the process is interrupted."""
        self._uvicorn.run([self.socket])

    @contextmanager
    def in_background(self) -> Iterator["Server"]:
        """Serve in another thread for as long as the `with` block lasts."""
        thread = Thread(target=self.run, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._uvicorn.should_exit = True
            thread.join()


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SurveyError(
            f"cannot listen on {host} port {port}: {error.strerror}; "
            "choose another --port"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(host: str, port: int, secure: bool) -> str:
    """Return the URL of a server that listens on `host`.

    For a server on every interface, it uses this machine's name on the local network.
    """
    if host in ("0.0.0.0", "::"):
        short_name = socket.gethostname().partition(".")[0]
        host = f"{short_name}.local"
    elif ":" in host:
        host = f"[{host}]"
    scheme = "https" if secure else "http"
    return f"{scheme}://{host}:{port}"
