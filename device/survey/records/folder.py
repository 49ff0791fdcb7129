"""A survey folder, and the operations that every command builds on."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from survey.durable import make_folder, write_durably
from survey.errors import SurveyError
from survey.models.file import STARTER, ModelFile
from survey.records import current
from survey.records.current import FrameState
from survey.records.database import Database
from survey.records.entries import (
    CHOICE,
    KINDS,
    AboutFrame,
    Entry,
    Frame,
    ModelEntry,
    Plot,
    Site,
)
from survey.records.journal import Journal, JournalRow
from survey.records.local_state import LocalState
from survey.records.status import open_database

PhotoState = Literal["held", "sent", "confirmed", "freed", "collected"]
"""On a rig: only here; also on a stick; verified by a hub; deleted after that. On a hub: collected."""


class SurveyFolder:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create:
            make_folder(folder)
        self.db: Database = open_database(folder, create)
        self.journal = Journal(self.db)
        self.local = LocalState(self.db)

    def add(self, *entries: Entry) -> None:
        """All of them or none, and durable on return."""
        with self.db.transaction():
            self._derive(self.journal.append(entries))

    def receive(self, rows: Iterable[JournalRow]) -> list[JournalRow]:
        """Takes in another copy's rows, and returns those that were new."""
        with self.db.transaction():
            new = self.journal.insert(rows)
            self._derive(new)
        return new

    def _derive(self, rows: Sequence[JournalRow]) -> None:
        for demo in {
            Frame.model_validate_json(row.body).demo
            for row in rows
            if row.kind == Frame.kind
        }:
            self.require_kind(demo)
            self.local.demo = demo
        touched = {row.key for row in rows if issubclass(KINDS[row.kind], AboutFrame)}
        if any(row.key == CHOICE for row in rows):
            trial = [
                model.id
                for model in self.journal.of_kind(ModelEntry)
                if model.trial_only
            ]
            sql = f"SELECT id FROM frames WHERE models_tried > 1 OR model_id IN ({', '.join('?' * len(trial))})"
            touched.update(frame_id for (frame_id,) in self.db.execute(sql, trial))
        current.refresh(self.db, self.journal, sorted(touched))

    def rebuild(self) -> None:
        """Derives the current counts again from the journal alone."""
        with self.db.transaction():
            self.db.execute("DELETE FROM frames")
            self.db.execute("DELETE FROM frame_counts")
            keys = self.db.execute(
                "SELECT DISTINCT key FROM journal WHERE kind = 'frame' ORDER BY key"
            ).fetchall()
            current.refresh(self.db, self.journal, (key for (key,) in keys))

    def require_kind(self, demo: bool) -> None:
        if self.local.demo not in (None, demo):
            held, offered = ("real", "demo") if demo else ("demo", "real")
            raise SurveyError(
                f"{self.folder} holds {held} frames; give {offered} frames their own folder with --data"
            )

    # Frames

    def frame(self, frame_id: str) -> FrameState | None:
        return current.derive(self.journal.about(frame_id), self.current_model())

    def existing(self, frame_id: str) -> FrameState:
        if state := self.frame(frame_id):
            return state
        raise SurveyError(f"{self.folder} has no frame {frame_id}")

    def photo_path(self, frame_id: str, suffix: str) -> Path:
        return self.folder / "photos" / frame_id[:2] / f"{frame_id}{suffix}"

    def photo_of(self, state: FrameState) -> Path:
        return self.photo_path(state.id, state.frame.suffix)

    def store_photo(self, frame_id: str, suffix: str, photo: bytes) -> None:
        """Comes before `log_frame`, so that no row ever names a photo that is not on the disk."""
        if self.room_bytes() < len(photo):
            raise SurveyError(
                f"the disk of {self.folder} is full, so the photo was NOT saved; nothing logged is lost. "
                "Make room with `survey sync` and `survey free`"
            )
        write_durably(self.photo_path(frame_id, suffix), photo)

    def room_bytes(self) -> int:
        """For photos. The rest is kept for the database, so that counts and corrections always fit."""
        disk = shutil.disk_usage(self.folder)
        return max(0, disk.free - min(max(disk.total // 20, 16 << 20), 500 << 20))

    def room_photos(self) -> int:
        """At the size of the last photo, or of a 30-megapixel one."""
        return self.room_bytes() // (self.local.photo_bytes or 12_000_000)

    def log_frame(self, frame: Frame, *also: Entry) -> None:
        with self.db.transaction():
            self.add(*self.new_places(frame.site, frame.plot), frame, *also)
            self.set_photo_state(frame.frame_id, "held")
            self.local.photo_bytes = (
                self.photo_path(frame.frame_id, frame.suffix).stat().st_size
            )

    def photo_state(self, frame_id: str) -> PhotoState | None:
        """None for a photo that has never been here."""
        return self.db.value("SELECT state FROM photos WHERE frame_id = ?", [frame_id])

    def set_photo_state(self, frame_id: str, state: PhotoState) -> None:
        with self.db.transaction():
            self.db.execute(
                "INSERT OR REPLACE INTO photos VALUES (?, ?)", [frame_id, state]
            )

    def new_places(self, site: str, plot: str) -> list[Entry]:
        """The entries that a site and plot still lack."""
        return [
            place
            for place in (Site(name=site), Plot(site=site, name=plot))
            if not self.journal.about(place.key)
        ]

    def waiting(self) -> list[str]:
        """The counting queue, oldest first: frames without a current count whose photo is here."""
        sql = """SELECT id FROM frames JOIN photos ON frame_id = id
                 WHERE status = 'waiting' AND state != 'freed' ORDER BY clock"""
        return [frame_id for (frame_id,) in self.db.execute(sql)]

    # Models

    def current_model(self) -> ModelEntry | None:
        return current.current_model(self.db)

    def model_path(self, model_id: str) -> Path:
        return self.folder / "models" / f"{model_id}.wfm"

    def model_file(self) -> ModelFile:
        """The latest real model that is installed here, or else the latest trial one, or the starter."""
        for model in current.models_by_preference(self.db):
            if self.model_path(model.id).exists():
                file = ModelFile.load(self.model_path(model.id))
                if file.id != model.id:
                    raise SurveyError(
                        f"{file.path} is damaged; install it again with `survey model install`"
                    )
                return file
        return ModelFile.load(STARTER)

    def install_model(self, file: ModelFile) -> None:
        """Makes it the current model. It must have passed its self-test."""
        card, in_use = file.card, self.current_model()
        if card.trial_only and in_use and not in_use.trial_only:
            raise SurveyError(
                f"{self.folder} uses the model {in_use.name}, which a trial model cannot replace"
            )
        path = self.model_path(file.id)
        if file.path != STARTER and not (
            path.exists() and sha256(path.read_bytes()) == file.id
        ):
            write_durably(path, file.path.read_bytes())
        if not in_use or in_use.id != file.id:
            choice = ModelEntry(
                id=file.id,
                name=card.name,
                species=card.species,
                trial_only=card.trial_only,
            )
            self.add(choice.model_copy(update={"chosen": False}), choice)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
