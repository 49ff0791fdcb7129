"""Photos and crops for the pages: upright, encoded afresh, and so without their GPS."""

import io
from functools import lru_cache
from threading import Lock
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from PIL import Image, ImageDraw

from survey.imaging.drawing import reduced
from survey.imaging.photo import Photo
from survey.records.exchange import suffix_of
from survey.records.folder import SurveyFolder

CROP_PX = 192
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
    def for_crops(frame_id: str) -> tuple[Image.Image, float]:
        image = reduced(photo := opened(frame_id), 3360)
        return image, image.width / photo.size.width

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
            image, scale = for_crops(frame_id)
        reach = min(max(right - left, bottom - top, 16) * 0.7 * scale, max(image.size))
        x, y = (left + right) / 2 * scale, (top + bottom) / 2 * scale
        square = image.transform(
            (CROP_PX, CROP_PX),
            Image.Transform.EXTENT,
            (x - reach, y - reach, x + reach, y + reach),
            Image.Resampling.BILINEAR,
        )
        half_width, half_height = (
            abs(side) * scale / reach * CROP_PX / 4
            for side in (right - left, bottom - top)
        )
        middle = CROP_PX / 2
        ImageDraw.Draw(square).rectangle(
            (
                middle - half_width,
                middle - half_height,
                middle + half_width,
                middle + half_height,
            ),
            outline="white",
        )
        return _jpeg(square)

    return router


def _jpeg(image: Image.Image) -> Response:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return Response(
        buffer.getvalue(),
        media_type="image/jpeg",
        headers={"Cache-Control": "private, max-age=3600"},
    )
