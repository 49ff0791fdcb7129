"""Putting the server together, and running it."""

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
from survey.web.guard import Guard
from survey.web.sync_routes import sync_routes
from survey.web.tls import certificate_file


def create_app(
    survey: SurveyFolder, routers: Sequence[APIRouter], needs_token: bool
) -> Guard:
    app = FastAPI(openapi_url=None)
    for router in (sync_routes(Hub(survey)), *routers):
        app.include_router(router)
    app.state.has_field_screen = any(router.tags == ["field"] for router in routers)

    def refuse(_request: Request, error: Exception) -> PlainTextResponse:
        if isinstance(error, HTTPException):
            return PlainTextResponse(error.detail, error.status_code)
        return PlainTextResponse(
            str(error), BAD_PHOTO_STATUS if isinstance(error, BadPhoto) else 400
        )

    for kind in (SurveyError, HTTPException, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    return Guard(app, survey, needs_token)


class Server:
    """Beyond loopback it is always secure: TLS, and a token for everything."""

    def __init__(
        self,
        survey: SurveyFolder,
        routers: Sequence[APIRouter],
        host: str,
        port: int,
        secure: bool = False,
    ) -> None:
        self.secure = secure or not is_loopback(host)
        try:
            self.socket = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise SurveyError(
                f"cannot listen on {host} port {port}: {error.strerror}; choose another --port"
            ) from error
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = url_of(host, self.socket.getsockname()[1], self.secure)
        config = uvicorn.Config(
            create_app(survey, routers, self.secure),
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
        self._uvicorn.run([self.socket])

    @contextmanager
    def in_background(self) -> Iterator["Server"]:
        thread = Thread(target=self.run, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            self._uvicorn.should_exit = True
            thread.join()


def url_of(host: str, port: int, secure: bool) -> str:
    """For "every interface", this machine's name on the local network."""
    name = (
        f"{socket.gethostname().partition('.')[0]}.local"
        if host in ("0.0.0.0", "::")
        else f"[{host}]"
        if ":" in host
        else host
    )
    return f"{'https' if secure else 'http'}://{name}:{port}"
