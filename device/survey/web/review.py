"""The review pages: the queue, a frame's editor, the grid of crops and conflicts."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from survey.names import UNKNOWN_FLOWER
from survey.records.browsing import species_counted
from survey.records.corrections import Edit
from survey.records.entries import plot_id
from survey.records.folder import SurveyFolder
from survey.web.frame_view import frame_view
from survey.web.templating import page
from survey.workflows import reviewing, settling

CONFLICTS_PER_PAGE = 100


class ChangeRequest(BaseModel):
    """The changes that one action on a page makes."""

    batch: Annotated[str, Field(pattern=r"^[0-9a-f]{8,32}$")]
    """The page draws this id at random, so that a repeated request is recognised."""
    changes: list[reviewing.Change]


def review_routes(survey: SurveyFolder) -> APIRouter:
    """Return the review pages, and the routes to which they send corrections."""
    router = APIRouter()

    @router.get("/review")
    def queue_page(request: Request) -> Response:
        return page(request, "queue.html", queue=reviewing.review_queue(survey))

    @router.get("/review/next")
    def next_frame(after: str = "") -> Response:
        frame_id = reviewing.next_to_review(survey, after)
        return RedirectResponse(f"/frames/{frame_id}" if frame_id else "/review", 303)

    @router.get("/frames/{frame_id}")
    def frame_page(request: Request, frame_id: str) -> Response:
        state = survey.frame(frame_id)
        if not state:
            raise HTTPException(404, "There is no such frame.")
        data = {
            "frame": frame_view(state),
            "species": reviewing.known_species(survey),
            "unknown": UNKNOWN_FLOWER,
        }
        return page(
            request,
            "frame.html",
            state=state,
            plot_id=plot_id(state.site, state.plot),
            data=data,
        )

    @router.get("/species")
    def grid_page(request: Request, name: str = "") -> Response:
        counted = species_counted(survey)
        if not name and counted:
            name = counted[0]
        doubtful = reviewing.doubtful_flowers(survey, name)
        return page(
            request,
            "grid.html",
            name=name,
            counted=counted,
            crops=doubtful.flowers,
            species=reviewing.known_species(survey),
            notice=doubtful.notice,
            unknown=UNKNOWN_FLOWER,
        )

    @router.get("/conflicts")
    def conflicts_page(request: Request, frame: str = "") -> Response:
        conflicts = settling.list_conflicts(survey, CONFLICTS_PER_PAGE, frame or None)
        return page(request, "conflicts.html", conflicts=conflicts, frame=frame)

    @router.post("/api/settle/{conflict}/{side}")
    def settle(request: Request, conflict: str, side: int) -> dict[str, str]:
        try:
            kept = settling.settle(survey, conflict, side, request.state.holder.name)
        except settling.StaleConflict as error:
            raise HTTPException(409, str(error)) from error
        return {"kept": kept}

    @router.post("/api/changes")
    def apply_changes(request: Request, body: ChangeRequest) -> dict[str, Any]:
        """Record the changes. If they are all to one frame, return that frame."""
        author = request.state.holder.name
        try:
            reviewing.apply_changes(survey, body.changes, author, body.batch)
        except reviewing.StaleChange as error:
            raise HTTPException(409, str(error)) from error
        frame_ids = {change.frame for change in body.changes}
        if len(frame_ids) != 1:
            return {}
        return frame_view(survey.existing(frame_ids.pop()))

    @router.post("/api/undo/{batch}")
    def undo(request: Request, batch: str, frame: str = "") -> dict[str, Any]:
        """Undo an edit, and return the frame whose id is given, if any."""
        Edit(survey, request.state.holder.name).undo(batch)
        return frame_view(survey.existing(frame)) if frame else {}

    return router
