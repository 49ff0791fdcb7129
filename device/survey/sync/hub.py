"""This is the hub's side of a sync, whether the data comes by network or by stick."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from survey.durable import make_folder, sync_folder, write_durably
from survey.errors import SurveyError
from survey.imaging.photo import MAX_PHOTO_BYTES
from survey.records import exchange, stock
from survey.records.folder import SurveyFolder, sha256
from survey.records.holdings import Holdings, holdings_of
from survey.records.journal import JournalRow
from survey.sync import membership
from survey.sync.freeing import deletion_lock
from survey.sync.protocol import BadPhoto, Parcel, batches


@dataclass(frozen=True, slots=True)
class Hub:
    """A hub answers the requests that a rig makes of its `Peer`."""

    survey: SurveyFolder

    def greet(self, theirs: Holdings | None) -> Parcel:
        """Say what the hub holds of their writers, or of all, and name its model."""
        return Parcel(
            holdings=holdings_of(self.survey, theirs),
            survey_ids=membership.learn_ids(self.survey),
            model_id=self.model_id(),
            model_lost=bool(stock.lost_model(self.survey)),
        )

    def join(self, survey_ids: Sequence[str]) -> None:
        """Learn the other ids that a rig knows this survey by."""
        membership.learn_ids(self.survey, survey_ids)

    def model_id(self) -> str | None:
        """Return the model that rigs should use. A trial model is never handed out."""
        model = self.survey.current_model()
        return model.id if model and not model.trial_only else None

    def mend_model(self, data: bytes) -> bool:
        """Store a file if it is the current model's, and tell whether it was."""
        model_id = self.model_id()
        if model_id != sha256(data):
            return False
        write_durably(self.survey.model_path(model_id), data)
        return True

    def take_rows(self, parcel: Parcel) -> int:
        """Store a parcel's rows, and return how many were new."""
        return len(self.survey.receive(parcel.checked_rows()))

    def next_rows(self, theirs: Holdings) -> Parcel:
        """Return the next batch of rows for a rig. It is empty if none are left."""
        rows = exchange.rows_for_rig(self.survey, theirs)
        return Parcel(rows=list(next(batches(rows), [])))

    def wanted_photos(self, theirs: Holdings | None) -> Parcel:
        """Say which of their frames, or of all, have no sound photo here."""
        stock.take_stock(self.survey)
        wanted = [*stock.lost_photos(self.survey), *stock.awaited_photos(self.survey)]
        if theirs is not None:
            wanted = [
                frame_id
                for frame_id in wanted
                if exchange.holds_frame(self.survey, theirs, frame_id)
            ]
        return Parcel(wanted=wanted)

    def note_lacking(self, frame_ids: Sequence[str]) -> Parcel:
        """Take it that a rig lacks these photos, and say which are therefore lost."""
        lost = stock.lost_photos(self.survey)
        never_arrived = [
            frame_id
            for frame_id in frame_ids
            if exchange.suffix_of(self.survey, frame_id)
            and not self.survey.photo_state(frame_id)
        ]
        stock.note_faults(self.survey, dict.fromkeys(never_arrived, "missing"))
        return Parcel(lost=sorted({*lost, *never_arrived}.intersection(frame_ids)))

    def prove_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """Hash these photos now, and confirm the sound ones for a rig to delete."""
        # A `free` that starts here after this moment must ask for a proof of its own,
        # which the rig refuses until its own `free` has finished.
        with deletion_lock(self.survey):
            pass
        sound = stock.verify_photos(self.survey, frame_ids)
        return Parcel(confirmed=sound, wanted=sorted(set(frame_ids) - set(sound)))

    def sound_photo(self, frame_id: str) -> bytes:
        """Return a photo, or no bytes if there is no sound copy here."""
        if not stock.verify_photos(self.survey, [frame_id]):
            return b""
        return stock.stored_path(self.survey, frame_id).read_bytes()

    def photo_for_rig(self, frame_row: JournalRow) -> bytes:
        """Return a photo to a rig that shows the row with which it was first logged.

        A hub never hands such rows out, so a rig cannot read another rig's photos.
        """
        if frame_row != exchange.first_frame_row(self.survey, frame_row.key):
            return b""
        return self.sound_photo(frame_row.key)

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """Say which photos are confirmed, and how much has arrived of the others.

        A frame whose row has not arrived is in neither list, so its photo waits for
        the next sync.
        """
        answer = Parcel()
        lost = stock.lost_photos(self.survey)
        for frame_id in frame_ids:
            suffix = exchange.suffix_of(self.survey, frame_id)
            if not suffix:
                continue
            stored = stock.should_be_here(self.survey, frame_id)
            partial = self._partial(frame_id)
            if (
                stored
                and frame_id not in lost
                and self.survey.photo_path(frame_id, suffix).exists()
            ):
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
