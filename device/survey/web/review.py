"""Review: the queue, the frame view, the grid of crops, and the corrections that they make."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from survey.counting.config import UNKNOWN_FLOWER
from survey.errors import SurveyError
from survey.geometry import Rect, Size, centres, sides
from survey.imaging.drawing import colours_of
from survey.names import species_key, species_name
from survey.records import browsing
from survey.records.corrections import Edit
from survey.records.current import FrameState
from survey.records.entries import (
    Box,
    Correction,
    FlowerFix,
    ModelEntry,
    Plot,
    Species,
    plot_id,
)
from survey.records.folder import SurveyFolder
from survey.records.queries import any_trial
from survey.web.templating import page

QUEUE_LENGTH = 60
GRID_FRAMES = 12
GRID_CROPS = 96


class Change(BaseModel, allow_inf_nan=False):
    frame: str
    action: Literal["flower", "review", "accepted", "voided"]
    origin: Box | None = None
    box: Box | None = None
    species: Annotated[str, Field(max_length=200)] | None = None
    seen: str | None = None
    """For a review: the version of the frame that the reviewer was looking at."""


class ReviewChanges(BaseModel):
    batch: Annotated[str, Field(pattern=r"^[0-9a-f]{8,32}$")]
    """Drawn by the page, so that sending it twice changes nothing more."""
    changes: list[Change]


def frame_view(state: FrameState) -> dict[str, Any]:
    """What the pages' scripts know of a frame."""
    corrections = [
        row.entry for row in state.history if isinstance(row.entry, Correction)
    ]
    colours = colours_of(state.counts)
    return {
        "id": state.id,
        "version": f"{len(state.history)} {state.history[-1].stamp} {state.base}",
        "size": [state.frame.width, state.frame.height],
        "quadrat": state.frame.quadrat,
        "area": [state.frame.area_m2, state.frame.area_basis],
        "status": state.status,
        "reason": state.reason,
        "leftOut": state.left_out,
        "doubts": state.frame.doubts,
        "reviewedBy": state.review.author if state.review else None,
        "trial": bool(state.count and state.count.trial_only and not state.review),
        "flowers": [
            {
                "box": f.box,
                "origin": f.origin,
                "species": f.species,
                "guesses": f.guesses,
                "checked": f.checked,
            }
            for f in state.flowers
        ],
        "counts": [[name, fcus, colours[name]] for name, fcus in state.counts.items()],
        "history": [
            [entry.author, f"{entry.made:%Y-%m-%d %H:%M}", _described(entry)]
            for entry in corrections[::-1][:50]
        ],
    }


def _described(entry: Correction) -> str:
    if isinstance(entry, FlowerFix):
        return (
            f"set a flower to {entry.species}" if entry.species else "deleted a flower"
        )
    return {
        "review": "reviewed it",
        "move": "moved it",
        "retime": "changed its time",
        "undo": "undid an edit",
    }.get(entry.kind, f"marked it {getattr(entry, 'ruling', '')}")


def review_routes(survey: SurveyFolder) -> APIRouter:
    router = APIRouter()

    def known_species() -> list[str]:
        names = [
            name
            for model in survey.journal.of_kind(ModelEntry)
            for name in model.species
        ]
        names += [
            species.name for species in survey.journal.latest(Species).values()
        ] + browsing.species_counted(survey)
        return sorted(
            {
                species_key(name): name for name in reversed([UNKNOWN_FLOWER, *names])
            }.values(),
            key=str.casefold,
        )

    @router.get("/review")
    def queue(request: Request) -> Response:
        frames, doubtful = (
            browsing.review_queue(survey, QUEUE_LENGTH),
            browsing.awaiting_a_ruling(survey, QUEUE_LENGTH),
        )
        plots = {
            key: survey.journal.described(Plot, key)
            for key in {row["plot_id"] for row in frames + doubtful}
        }
        return page(
            request,
            "queue.html",
            frames=frames,
            doubtful=doubtful,
            plots=plots,
            trial=any_trial(survey, frames + doubtful),
        )

    @router.get("/review/next")
    def next_frame(after: str = "") -> Response:
        following = [row["id"] for row in browsing.review_queue(survey, QUEUE_LENGTH)]
        following = (
            following[following.index(after) + 1 :] if after in following else following
        )
        return RedirectResponse(
            f"/frames/{following[0]}" if following else "/review", 303
        )

    @router.get("/frames/{frame_id}")
    def frame(request: Request, frame_id: str) -> Response:
        if not (state := survey.frame(frame_id)):
            raise HTTPException(404, "There is no such frame.")
        data = {
            "frame": frame_view(state),
            "species": known_species(),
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
    def grid(request: Request, name: str = "") -> Response:
        counted = browsing.species_counted(survey)
        name = name or next(iter(counted), "")
        states = [
            survey.existing(frame_id)
            for frame_id in browsing.most_doubtful_frames(survey, name, GRID_FRAMES)
        ]
        crops = [
            (state.id, f)
            for state in states
            for f in state.flowers
            if f.species == name and not f.checked
        ]
        crops = sorted(crops, key=lambda crop: crop[1].score)[:GRID_CROPS]
        trial = any(state.count and state.count.trial_only for state in states)
        return page(
            request,
            "grid.html",
            name=name,
            counted=counted,
            crops=crops,
            species=known_species(),
            trial=trial,
            unknown=UNKNOWN_FLOWER,
        )

    @router.post("/api/changes")
    def change(request: Request, asked: ReviewChanges) -> dict[str, Any]:
        edit, frames = (
            Edit(survey, request.state.holder.name, asked.batch),
            {change.frame for change in asked.changes},
        )
        spelling = known_species()
        with survey.db.transaction():
            rows = [
                row.entry
                for frame_id in frames
                for row in survey.journal.about(frame_id)
            ]
            if not any(
                isinstance(entry, Correction) and entry.batch == asked.batch
                for entry in rows
            ):
                for one in asked.changes:
                    _apply(edit, survey.existing(one.frame), one, spelling)
        return frame_view(survey.existing(frames.pop())) if len(frames) == 1 else {}

    @router.post("/api/undo/{batch}")
    def undo(request: Request, batch: str, frame: str = "") -> dict[str, Any]:
        Edit(survey, request.state.holder.name).undo(batch)
        return frame_view(survey.existing(frame)) if frame else {}

    return router


def _apply(
    edit: Edit, state: FrameState, change: Change, spelling: Sequence[str]
) -> None:
    if change.action in ("accepted", "voided"):
        edit.rule(state, "accepted" if change.action == "accepted" else "voided")
    elif state.status != "counted":
        raise SurveyError("This frame has no count to correct.")
    elif change.action == "review":
        if change.seen != frame_view(state)["version"]:
            raise HTTPException(
                409,
                "This frame has changed since you opened it. Reload, and look again.",
            )
        edit.review(state)
    else:
        if change.origin and all(
            flower.origin != change.origin for flower in state.flowers
        ):
            raise HTTPException(
                409,
                "That flower has been deleted or recounted meanwhile. Reload, and look again.",
            )
        name = None if change.species is None else species_name(change.species)
        if name == "":
            raise SurveyError("Give the species a name.")
        name = name and next(
            (known for known in spelling if species_key(known) == species_key(name)),
            name,
        )
        edit.fix_flower(state, change.origin, _checked_box(state, change), name)


def _checked_box(state: FrameState, change: Change) -> Box:
    size = Size(state.frame.width, state.frame.height)
    box = Rect(0, 0, *size).clip(np.array([change.box or (0, 0, 0, 0)], float)).round(1)
    if sides(box).min() < 1:
        raise SurveyError("That box has no area inside the photo.")
    if change.species and not state.footprint.contains(centres(box), size)[0]:
        raise SurveyError("That flower is outside the quadrat, so it does not count.")
    left, top, right, bottom = box[0].tolist()
    return left, top, right, bottom
