"""The hub's HTTP interface for rigs.

It offers no way to read a photo or to publish a model.
"""

from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from survey.sync.hub import Hub
from survey.sync.protocol import Parcel


def sync_routes(hub: Hub) -> APIRouter:
    """Return the routes under /sync."""
    router = APIRouter(prefix="/sync")
    # By frame id, these are the request that may write to each photo, and the photos
    # whose hashes are being checked.
    uploader: dict[str, Request] = {}
    verifying: set[str] = set()
    steps: dict[str, Callable[[Parcel], object]] = {
        "greet": lambda parcel: hub.greet(parcel.holdings),
        "push": hub.take_rows,
        "pull": lambda parcel: hub.next_rows(parcel.holdings),
        "photos": lambda parcel: hub.ask_photos(list(parcel.arrived)),
    }

    @router.post("/{step}")
    async def exchange(step: str, request: Request) -> Response:
        """Take a parcel for one step of a sync, and answer with a parcel."""
        if step not in steps:
            raise HTTPException(404)

        def answer(body: bytes) -> bytes:
            result = steps[step](Parcel.unpack(body))
            reply = result if isinstance(result, Parcel) else Parcel()
            return reply.packed()

        packed_reply = await run_in_threadpool(answer, await request.body())
        return Response(packed_reply, media_type="application/gzip")

    @router.get("/model")
    def download_model() -> FileResponse:
        model_id = hub.model_id()
        if not model_id:
            raise HTTPException(404, "the hub has no model")
        return FileResponse(hub.survey.model_path(model_id))

    @router.put("/photos/{frame_id}")
    async def upload_photo(frame_id: str, request: Request, offset: int = 0) -> None:
        """Receive a photo from `offset` to its end, and verify it.

        A new upload takes over from an earlier one of the same photo, because that
        one's connection may have died without the server noticing.
        """
        if frame_id in verifying:
            raise HTTPException(409, "this photo is being verified; sync again")
        size = offset + int(request.headers.get("content-length", 0))
        with hub.incoming(frame_id, offset, size) as file:
            uploader[frame_id] = request
            async for chunk in request.stream():
                if uploader.get(frame_id) is not request:
                    raise HTTPException(
                        409, "another upload of this photo took over; sync again"
                    )
                file.write(chunk)
                file.flush()
        del uploader[frame_id]
        verifying.add(frame_id)
        try:
            await run_in_threadpool(hub.accept_photo, frame_id)
        finally:
            verifying.remove(frame_id)

    return router
