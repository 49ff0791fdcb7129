"""The field screen: a phone's view of a running capture."""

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
from survey.web.review import frame_view
from survey.web.templating import page


@dataclass(slots=True)
class FieldScreen:
    """Hears what the rig does, keeps it for the phone, and passes it on."""

    also: Listener
    last: Saved | None = None
    news: dict[str, Any] = field(default_factory=dict)
    turn: str = field(default_factory=lambda: secrets.token_hex(4))
    """An order must name the current turn and uses it up, so a double tap or a resent request acts once."""
    busy: bool = False

    def saved(self, saved: Saved) -> None:
        self.last = saved
        self._announce(
            saved.tune,
            ". ".join([saved.verdict[0].upper() + saved.verdict[1:], *saved.warnings]),
        )
        self.also.saved(saved)

    def counted(self, saved: Saved, state: FrameState) -> None:
        self.also.counted(saved, state)

    def unreadable(self, source: str, reason: str) -> None:
        self._announce("problem", f"Not saved: {reason}")
        self.also.unreadable(source, reason)

    def on_notice(self, news: str) -> None:
        self._announce("plot", news)
        self.also.on_notice(news)

    def problem(self, message: str) -> None:
        self._announce("problem", message)
        self.also.problem(message)

    def _announce(self, tune: str, text: str) -> None:
        self.news = {"id": secrets.token_hex(4), "tune": tune, "text": text}


def field_routes(rig: Rig, screen: FieldScreen) -> APIRouter:
    router, survey, ordering = APIRouter(tags=["field"]), rig.survey, Lock()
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
    def state(have: str = "") -> dict[str, Any]:
        """`have` is the version of the last frame that the phone shows already."""
        status, position, last = (
            read_status(survey.db),
            rig.sensors.position(),
            screen.last,
        )
        here = (
            survey.frame(last.frame.frame_id)
            if last
            and last.frame.plot == rig.plot.name
            and last.frame.site == rig.plot.site
            else None
        )
        view = frame_view(here) if here else None
        return {
            "turn": screen.turn,
            "busy": screen.busy,
            "news": screen.news,
            "site": rig.plot.site,
            "plot": rig.plot.name,
            "fix": position and {"accuracy_m": position.accuracy_m},
            "room": survey.room_photos(),
            "waiting": status.waiting,
            "unsynced": status.unsynced,
            "frame": "same" if view and view["version"] == have else view,
        }

    @router.get("/api/field/live")
    def live() -> Response:
        picture = rig.camera.preview() if rig.camera and not screen.busy else None
        return (
            Response(picture, media_type="image/jpeg")
            if picture
            else Response(status_code=204)
        )

    @router.post("/api/field/{order}")
    def obey(order: str, turn: str) -> dict[str, Any]:
        if order not in orders:
            raise HTTPException(404)

        def work() -> None:
            try:
                orders[order]()
            finally:
                screen.busy = False

        with ordering:
            if turn == screen.turn and not screen.busy:
                screen.turn, screen.busy = secrets.token_hex(4), True
                rig.later(work)
        return state()

    return router
