"""The field screen, on which a phone shows and controls a running capture."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from survey.records.current import FrameState
from survey.records.status import read_status
from survey.rig.intake import Saved
from survey.rig.loop import Listener, Rig
from survey.rig.sounds import TUNES
from survey.web.frame_view import frame_view
from survey.web.templating import page


@dataclass(slots=True)
class FieldScreen:
    """A listener that keeps the rig's latest news for the phone to fetch.

    It passes every event on to another listener, such as the terminal's.
    """

    next_listener: Listener
    last_saved: Saved | None = None
    news: dict[str, Any] = field(default_factory=dict)
    turn: str = field(default_factory=lambda: secrets.token_hex(4))
    """An order must quote this token, and uses it up.

    A double tap or a repeated request therefore acts only once.
    """
    busy: bool = False
    """This is true while the rig carries out an order."""

    def saved(self, saved: Saved) -> None:
        self.last_saved = saved
        verdict = saved.verdict[0].upper() + saved.verdict[1:]
        self._announce(saved.tune, ". ".join([verdict, *saved.warnings]))
        self.next_listener.saved(saved)

    def counted(self, saved: Saved, state: FrameState) -> None:
        self.next_listener.counted(saved, state)

    def unreadable(self, source: str, reason: str) -> None:
        self._announce("problem", f"Not saved: {reason}")
        self.next_listener.unreadable(source, reason)

    def on_notice(self, news: str) -> None:
        self._announce("plot", news)
        self.next_listener.on_notice(news)

    def problem(self, message: str) -> None:
        self._announce("problem", message)
        self.next_listener.problem(message)

    def _announce(self, tune: str, text: str) -> None:
        self.news = {"id": secrets.token_hex(4), "tune": tune, "text": text}


def field_routes(rig: Rig, screen: FieldScreen) -> APIRouter:
    """Return the field screen's page, and the routes that its script calls."""
    router = APIRouter(tags=["field"])
    ordering = Lock()
    orders: dict[str, Callable[[], object]] = {
        "shoot": rig.shoot,
        "retake": rig.retake,
        "accept": rig.accept,
        "next": rig.step_plot,
        "previous": lambda: rig.step_plot(-1),
    }

    @router.get("/field")
    def field_page(request: Request) -> Response:
        return page(request, "field.html", data={"tunes": TUNES})

    @router.get("/api/field")
    def rig_state(have: str = "") -> dict[str, Any]:
        """Return what the screen shows.

        `have` is the version of the frame that the phone shows already. If that is
        still current, the word "same" is sent in place of the frame.
        """
        status = read_status(rig.survey.db)
        position = rig.sensors.position()
        state = _last_frame_at_this_plot(rig, screen)
        view = frame_view(state) if state else None
        return {
            "turn": screen.turn,
            "busy": screen.busy,
            "news": screen.news,
            "site": rig.plot.site,
            "plot": rig.plot.name,
            "fix": {"accuracy_m": position.accuracy_m} if position else None,
            "room": rig.survey.room_photos(),
            "waiting": status.waiting,
            "unsynced": status.unsynced,
            "frame": "same" if view and view["version"] == have else view,
        }

    @router.get("/api/field/live")
    def live_view() -> Response:
        if rig.camera and not screen.busy:
            picture = rig.camera.preview()
            if picture:
                return Response(picture, media_type="image/jpeg")
        return Response(status_code=204)

    @router.post("/api/field/{order}")
    def take_order(order: str, turn: str) -> dict[str, Any]:
        if order not in orders:
            raise HTTPException(404)

        def carry_out() -> None:
            try:
                orders[order]()
            finally:
                screen.busy = False

        with ordering:
            if turn == screen.turn and not screen.busy:
                screen.turn = secrets.token_hex(4)
                screen.busy = True
                rig.later(carry_out)
        return rig_state()

    return router


def _last_frame_at_this_plot(rig: Rig, screen: FieldScreen) -> FrameState | None:
    """Return the frame that was saved last, unless the rig has since moved on."""
    saved = screen.last_saved
    if (
        saved
        and saved.frame.site == rig.plot.site
        and saved.frame.plot == rig.plot.name
    ):
        return rig.survey.frame(saved.frame.frame_id)
    return None
