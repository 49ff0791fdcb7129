"""The hub's HTTP interface for rigs. It has no way to read a photo or to publish a model."""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from survey.sync.hub import Hub
from survey.sync.protocol import Parcel


def sync_routes(hub: Hub) -> APIRouter:
    router, uploads = APIRouter(prefix="/sync"), dict[str, object]()
    verifying = object()
    steps: dict[str, Callable[[Parcel], object]] = {
        "greet": lambda parcel: hub.greet(parcel.holdings),
        "push": hub.take_rows,
        "pull": lambda parcel: hub.next_rows(parcel.holdings),
        "photos": lambda parcel: hub.ask_photos(list(parcel.arrived)),
    }

    @router.post("/{step}")
    async def exchange(step: str, request: Request) -> Response:
        if step not in steps:
            raise HTTPException(404)

        def answer(body: bytes) -> bytes:
            result = steps[step](Parcel.unpack(body))
            return (result if isinstance(result, Parcel) else Parcel()).packed()

        return Response(
            await run_in_threadpool(answer, await request.body()),
            media_type="application/gzip",
        )

    @router.get("/model")
    def model() -> FileResponse:
        if not (model_id := hub.model_id()):
            raise HTTPException(404, "the hub has no model")
        return FileResponse(hub.survey.model_path(model_id))

    @router.put("/photos/{frame_id}")
    async def photo(frame_id: str, request: Request, offset: int = 0) -> None:
        """A new upload takes over from an earlier one, whose link may have died without a word."""
        if uploads.get(frame_id) is verifying:
            raise HTTPException(409, "this photo is being verified; sync again")
        with hub.incoming(
            frame_id, offset, offset + int(request.headers.get("content-length", 0))
        ) as file:
            uploads[frame_id] = request
            async for chunk in request.stream():
                if uploads.get(frame_id) is not request:
                    raise HTTPException(
                        409, "another upload of this photo took over; sync again"
                    )
                file.write(chunk)
                file.flush()
        uploads[frame_id] = verifying
        try:
            await run_in_threadpool(hub.accept_photo, frame_id)
        finally:
            del uploads[frame_id]

    return router
