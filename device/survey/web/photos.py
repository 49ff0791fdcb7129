"""The routes that serve photos, and crops of single flowers.

Every image is turned upright and encoded afresh, so none carries a GPS position.
"""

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

BoxEdge = Annotated[float, Query(ge=0, le=1e6)]


def photo_routes(survey: SurveyFolder) -> APIRouter:
    """Return the routes under /photos."""
    router = APIRouter(prefix="/photos")
    decoding = Lock()

    def open_photo(frame_id: str) -> Photo:
        suffix = suffix_of(survey, frame_id)
        if not suffix or not survey.photo_path(frame_id, suffix).exists():
            raise HTTPException(
                404,
                "This photo is not here: it has been freed, "
                "or has not been synced yet.",
            )
        return Photo.open(survey.photo_path(frame_id, suffix))

    @lru_cache(maxsize=12)
    def cropper_of(frame_id: str) -> Cropper:
        return Cropper(open_photo(frame_id), CropStyle())

    @router.get("/{frame_id}")
    def whole_photo(
        frame_id: str, px: Annotated[int, Query(ge=16, le=8192)] = 1680
    ) -> Response:
        return _jpeg(reduced(open_photo(frame_id), px))

    @router.get("/{frame_id}/crop")
    def crop(
        frame_id: str, left: BoxEdge, top: BoxEdge, right: BoxEdge, bottom: BoxEdge
    ) -> Response:
        # A grid asks for many crops of one photo at once. The lock makes them wait
        # for one decoding, instead of each starting its own.
        with decoding:
            cropper = cropper_of(frame_id)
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
