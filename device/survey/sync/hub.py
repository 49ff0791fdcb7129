"""This is the hub's side of a sync, whether the data comes by network or by stick."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from survey.durable import make_folder, sync_folder
from survey.errors import SurveyError
from survey.imaging.photo import MAX_PHOTO_BYTES
from survey.records import exchange
from survey.records.folder import SurveyFolder
from survey.records.holdings import Holdings, holdings_of
from survey.sync.protocol import BadPhoto, Parcel, batches


@dataclass(frozen=True, slots=True)
class Hub:
    """A hub answers the requests that a rig makes of its `Peer`."""

    survey: SurveyFolder

    def greet(self, theirs: Holdings | None) -> Parcel:
        """Say what the hub holds of their writers, or of all, and name its model."""
        return Parcel(
            holdings=holdings_of(self.survey, theirs), model_id=self.model_id()
        )

    def model_id(self) -> str | None:
        """Return the model that rigs should use. A trial model is never handed out."""
        model = self.survey.current_model()
        return model.id if model and not model.trial_only else None

    def take_rows(self, parcel: Parcel) -> int:
        """Store a parcel's rows, and return how many were new."""
        return len(self.survey.receive(parcel.checked_rows()))

    def next_rows(self, theirs: Holdings) -> Parcel:
        """Return the next batch of rows for a rig. It is empty if none are left."""
        rows = exchange.rows_for_rig(self.survey, theirs)
        return Parcel(rows=list(next(batches(rows), [])))

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """Say which photos are confirmed, and how much has arrived of the others.

        A frame whose row has not arrived is in neither list, so its photo waits for
        the next sync.
        """
        answer = Parcel()
        for frame_id in frame_ids:
            suffix = exchange.suffix_of(self.survey, frame_id)
            if not suffix:
                continue
            collected = self.survey.photo_state(frame_id) == "collected"
            partial = self._partial(frame_id)
            if collected and self.survey.photo_path(frame_id, suffix).exists():
                answer.confirmed.append(frame_id)
            elif partial.exists():
                answer.arrived[frame_id] = partial.stat().st_size
            else:
                answer.arrived[frame_id] = 0
        return answer

    @contextmanager
    def incoming(self, frame_id: str, offset: int, size: int) -> Iterator[BinaryIO]:
        """Open the file to which a photo's bytes from `offset` on are to be written.

        Whatever arrives before an interruption is kept, so that the rig can resume.
        """
        if not exchange.suffix_of(self.survey, frame_id):
            raise SurveyError(f"frame {frame_id} is not logged here")
        if not 0 <= offset <= size <= MAX_PHOTO_BYTES:
            raise SurveyError(f"a photo may have at most {MAX_PHOTO_BYTES >> 20} MiB")
        if size > self.survey.room_bytes():
            raise SurveyError("the hub's disk is full; the photos stay on the rig")
        partial = self._partial(frame_id)
        make_folder(partial.parent)
        with partial.open("ab") as file:
            file.truncate(min(offset, file.tell()))
            yield file

    def accept_photo(self, frame_id: str) -> None:
        """Move a complete upload into the photo store, if it matches its hash."""
        suffix = exchange.suffix_of(self.survey, frame_id)
        path = self.survey.photo_path(frame_id, suffix or "")
        partial = self._partial(frame_id)
        digest = hashlib.sha256()
        with partial.open("r+b") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
            os.fsync(file.fileno())
        if digest.hexdigest() != frame_id:
            partial.unlink()
            raise BadPhoto(
                f"the photo of frame {frame_id[:12]} does not match its hash"
            )
        make_folder(path.parent)
        partial.replace(path)
        sync_folder(path.parent)
        self.survey.set_photo_state(frame_id, "collected")

    def _partial(self, frame_id: str) -> Path:
        return self.survey.folder / "incoming" / frame_id
