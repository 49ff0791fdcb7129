"""The hub's side of a sync, whether the rig is on the network or its data came on a stick."""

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
from survey.records.exchange import Holdings
from survey.records.folder import SurveyFolder
from survey.sync.protocol import BadPhoto, Parcel, batches


@dataclass(frozen=True, slots=True)
class Hub:
    survey: SurveyFolder

    def greet(self, theirs: Holdings | None) -> Parcel:
        return Parcel(
            holdings=exchange.holdings_of(self.survey, theirs), model_id=self.model_id()
        )

    def model_id(self) -> str | None:
        model = self.survey.current_model()
        return model.id if model and not model.trial_only else None

    def take_rows(self, parcel: Parcel) -> int:
        return len(self.survey.receive(parcel.checked_rows()))

    def next_rows(self, theirs: Holdings) -> Parcel:
        return Parcel(
            rows=list(next(batches(exchange.rows_for_rig(self.survey, theirs)), []))
        )

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """A frame whose row has not arrived is in neither list: its photo waits for the next sync."""
        answer = Parcel()
        for frame_id in frame_ids:
            if suffix := exchange.suffix_of(self.survey, frame_id):
                if (
                    self.survey.photo_state(frame_id) == "collected"
                    and self.survey.photo_path(frame_id, suffix).exists()
                ):
                    answer.confirmed.append(frame_id)
                else:
                    partial = self._partial(frame_id)
                    answer.arrived[frame_id] = (
                        partial.stat().st_size if partial.exists() else 0
                    )
        return answer

    @contextmanager
    def incoming(self, frame_id: str, offset: int, size: int) -> Iterator[BinaryIO]:
        """The file to write a photo's remaining bytes to. What arrives before a cut is kept."""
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
        """Moves a complete upload into the store, if it matches its hash."""
        suffix, checked = (
            exchange.suffix_of(self.survey, frame_id),
            self._partial(frame_id),
        )
        path, digest = self.survey.photo_path(frame_id, suffix or ""), hashlib.sha256()
        with checked.open("r+b") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
            os.fsync(file.fileno())
        if digest.hexdigest() != frame_id:
            checked.unlink()
            raise BadPhoto(
                f"the photo of frame {frame_id[:12]} does not match its hash"
            )
        make_folder(path.parent)
        checked.replace(path)
        sync_folder(path.parent)
        self.survey.set_photo_state(frame_id, "collected")

    def _partial(self, frame_id: str) -> Path:
        return self.survey.folder / "incoming" / frame_id
