"""Photos and crops for the pages: upright, encoded afresh, and so without their GPS."""

import io
from functools import lru_cache
from threading import Lock
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from PIL import Image

from survey.imaging.crops import Cropper, CropStyle
from survey.imaging.drawing import reduced
from survey.imaging.photo import Photo
from survey.records.exchange import suffix_of
from survey.records.folder import SurveyFolder

Edge = Annotated[float, Query(ge=0, le=1e6)]


def photo_routes(survey: SurveyFolder) -> APIRouter:
    router, decoding = APIRouter(prefix="/photos"), Lock()

    def opened(frame_id: str) -> Photo:
        suffix = suffix_of(survey, frame_id)
        if not suffix or not survey.photo_path(frame_id, suffix).exists():
            raise HTTPException(
                404,
                "This photo is not here: it has been freed, or has not been synced yet.",
            )
        return Photo.open(survey.photo_path(frame_id, suffix))

    @lru_cache(maxsize=12)
    def for_crops(frame_id: str) -> Cropper:
        return Cropper(opened(frame_id), CropStyle())

    @router.get("/{frame_id}")
    def whole(
        frame_id: str, px: Annotated[int, Query(ge=16, le=8192)] = 1680
    ) -> Response:
        return _jpeg(reduced(opened(frame_id), px))

    @router.get("/{frame_id}/crop")
    def crop(
        frame_id: str, left: Edge, top: Edge, right: Edge, bottom: Edge
    ) -> Response:
        with decoding:  # A grid asks for many crops of one photo at once.
            cropper = for_crops(frame_id)
        return _jpeg(cropper.outlined_crop((left, top, right, bottom)))

    return router


def _jpeg(image: Image.Image) -> Response:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return Response(
        buffer.getvalue(),
        media_type="image/jpeg",
        headers={"Cache-Control": "private, max-age=3600"},
    )
