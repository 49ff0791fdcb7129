"""The hub's HTTP interface for rigs.

It offers no way to read another rig's photo, or to publish a model.
"""

from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from survey.records.journal import JournalRow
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
        "join": lambda parcel: hub.join(parcel.survey_ids or []),
        "push": hub.take_rows,
        "pull": lambda parcel: hub.next_rows(parcel.holdings),
        "photos": lambda parcel: hub.ask_photos(list(parcel.arrived)),
        "wanted": lambda parcel: hub.wanted_photos(parcel.holdings),
        "lacking": lambda parcel: hub.note_lacking(parcel.lost),
        "prove": lambda parcel: hub.prove_photos(parcel.wanted),
    }

    @router.post("/lost-photo")
    async def download_photo(request: Request) -> Response:
        """Answer a frame's row with its photo, or with nothing."""
        rows = Parcel.unpack(await request.body()).rows
        if len(rows) != 1:
            raise HTTPException(400, "send the row of one frame")
        return Response(
            await run_in_threadpool(hub.photo_for_rig, JournalRow(*rows[0]))
        )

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

    @router.get("/models/{model_id}")
    def download_model(
        model_id: Annotated[str, Path(pattern="^[0-9a-f]{64}$")],
    ) -> Response:
        """Answer with a model's file, or with nothing."""
        path = hub.survey.model_path(model_id)
        return FileResponse(path) if path.exists() else Response()

    @router.put("/model")
    async def upload_model(request: Request) -> None:
        """Take back the file of the hub's current model, and no other."""
        if not await run_in_threadpool(hub.mend_model, await request.body()):
            raise HTTPException(400, "this is not the file of the hub's model")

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
