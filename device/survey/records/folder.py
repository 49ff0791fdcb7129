"""A survey folder holds a journal, photos and models. Every command builds on it."""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from survey.durable import make_folder, write_durably
from survey.errors import SurveyError
from survey.models.file import BUILT_IN, ModelFile
from survey.records import current, derived
from survey.records.current import FrameState
from survey.records.database import Database, placeholders
from survey.records.descriptions import news
from survey.records.entries import (
    MODEL_CHOICE_KEY,
    Description,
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
"""This says where a frame's photo is, as far as this copy knows.

- held: it is only here.
- sent: it is here and on a stick.
- confirmed: it is here, and a hub had a sound copy at the last sync.
- freed: another copy was proved sound, and it has been deleted here.
- collected: it came from a rig. A relay passes it on as if it were held.
"""

MIN_RESERVE_BYTES = 16 << 20
MAX_RESERVE_BYTES = 500 << 20
TYPICAL_PHOTO_BYTES = 12_000_000
"""A 30-megapixel JPEG is about this large."""


class SurveyFolder:
    """This is one copy of a survey, on a rig or on a hub."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create:
            make_folder(folder)
        self.db: Database = open_database(folder, create)
        self.journal = Journal(self.db)
        self.local = LocalState(self.db)

    def add(self, *entries: Entry) -> None:
        """Add all these entries or none. They are durable when this returns."""
        with self.db.transaction():
            self._derive(self.journal.append(entries))

    def describe(self, *entries: Description) -> None:
        """Add whatever is new in these descriptions of sites, plots and species."""
        with self.db.transaction():
            changes = [
                news(entry, self.journal.descriptions(entry.key)) for entry in entries
            ]
            self.add(*(change for change in changes if change))

    def receive(self, rows: Iterable[JournalRow]) -> list[JournalRow]:
        """Take in another copy's rows, and return those that were new."""
        with self.db.transaction():
            new = self.journal.insert(rows)
            self._derive(new)
        return new

    def _derive(self, rows: Sequence[JournalRow]) -> None:
        """Bring the local state and the derived tables up to date with new rows."""
        demo_flags = {
            Frame.model_validate_json(row.body).demo
            for row in rows
            if row.kind == Frame.kind
        }
        for demo in demo_flags:
            self.require_kind(demo)
            self.local.demo = demo

        changed = {row.key for row in rows if row.kind != ModelEntry.kind}
        if any(row.key == MODEL_CHOICE_KEY for row in rows):
            changed.update(self._frames_that_depend_on_the_model())
        derived.refresh(self.db, self.journal, sorted(changed))

    def _frames_that_depend_on_the_model(self) -> list[str]:
        """Return the frames whose current count may change with the current model."""
        models = self.journal.of_kind(ModelEntry)
        trial_ids = [model.id for model in models if model.trial_only]
        sql = f"""
            SELECT id FROM frames
            WHERE models_tried > 1 OR model_id IN ({placeholders(trial_ids)})"""
        return [frame_id for (frame_id,) in self.db.execute(sql, trial_ids)]

    def rebuild(self) -> None:
        """Fill the derived tables afresh from the journal alone."""
        with self.db.transaction():
            derived.rebuild(self.db, self.journal)

    def require_kind(self, demo: bool) -> None:
        """Refuse to mix demo frames and real frames in one folder."""
        if self.local.demo not in (None, demo):
            held, offered = ("real", "demo") if demo else ("demo", "real")
            raise SurveyError(
                f"{self.folder} holds {held} frames; "
                f"give {offered} frames their own folder with --data"
            )

    # Frames

    def frame(self, frame_id: str) -> FrameState | None:
        """Return a frame's present state, or None if it is not logged here."""
        return current.derive(self.journal.about(frame_id), self.current_model())

    def existing(self, frame_id: str) -> FrameState:
        """Return the present state of a frame that must be logged here."""
        state = self.frame(frame_id)
        if state is None:
            raise SurveyError(f"{self.folder} has no frame {frame_id}")
        return state

    def photo_path(self, frame_id: str, suffix: str) -> Path:
        return self.folder / "photos" / frame_id[:2] / f"{frame_id}{suffix}"

    def photo_of(self, state: FrameState) -> Path:
        return self.photo_path(state.id, state.frame.suffix)

    def store_photo(self, frame_id: str, suffix: str, photo: bytes) -> None:
        """Write a photo durably.

        Call it before `log_frame`, so that no row names a photo that is not on disk.
        """
        if self.room_bytes() < len(photo):
            raise SurveyError(
                f"the disk of {self.folder} is full, so the photo was NOT saved; "
                "nothing logged is lost. "
                "Make room with `survey sync` and `survey free`"
            )
        write_durably(self.photo_path(frame_id, suffix), photo)

    def room_bytes(self) -> int:
        """Return the free space that photos may use.

        A reserve is kept for the database, so that counts and corrections always fit.
        """
        disk = shutil.disk_usage(self.folder)
        reserve = min(max(disk.total // 20, MIN_RESERVE_BYTES), MAX_RESERVE_BYTES)
        return max(0, disk.free - reserve)

    def room_photos(self) -> int:
        """Return how many more photos fit, if they are as large as the last one."""
        return self.room_bytes() // (self.local.photo_bytes or TYPICAL_PHOTO_BYTES)

    def log_frame(self, frame: Frame, *also: Entry) -> None:
        """Log a frame whose photo is stored, in one transaction with `also`."""
        photo = self.photo_path(frame.frame_id, frame.suffix)
        with self.db.transaction():
            self.add(*self.new_places(frame.site, frame.plot), frame, *also)
            self.set_photo_state(frame.frame_id, "held")
            self.local.photo_bytes = photo.stat().st_size

    def photo_state(self, frame_id: str) -> PhotoState | None:
        """Return a photo's state, or None if it has never been here."""
        return self.db.value("SELECT state FROM photos WHERE frame_id = ?", [frame_id])

    def set_photo_state(self, frame_id: str, state: PhotoState) -> None:
        """Record the state of a photo that has just been stored, and so is not lost."""
        with self.db.transaction():
            self.db.execute(
                "INSERT OR REPLACE INTO photos VALUES (?, ?)", [frame_id, state]
            )
            lost = self.local.lost_photos or {}
            if lost.pop(frame_id, None):
                self.local.lost_photos = lost

    def new_places(self, site: str, plot: str) -> list[Entry]:
        """Return an entry for the site and for the plot, each only if it is new."""
        return [
            place
            for place in (Site(name=site), Plot(site=site, name=plot))
            if not self.journal.about(place.key)
        ]

    def waiting(self) -> list[str]:
        """Return the counting queue, oldest first.

        It holds the frames that have no current count and whose photo is here.
        """
        sql = """
            SELECT id FROM frames JOIN photos ON frame_id = id
            WHERE status = 'waiting' AND state != 'freed' ORDER BY clock"""
        return [frame_id for (frame_id,) in self.db.execute(sql)]

    # Models

    def current_model(self) -> ModelEntry | None:
        return current.current_model(self.db)

    def model_path(self, model_id: str) -> Path:
        return self.folder / "models" / f"{model_id}.wfm"

    def model_file(self) -> ModelFile:
        """Load the current model, or the built-in one if there is no real model.

        No other model ever stands in for a real one whose file is lost.
        """
        model = self.current_model()
        if not model:
            return ModelFile.load(BUILT_IN)
        path = self.model_path(model.id)
        if has_hash(path, model.id):
            return ModelFile.load(path)
        if model.trial_only:
            return ModelFile.load(BUILT_IN)
        raise SurveyError(lost_model_message(model, path))

    def install_model(self, file: ModelFile) -> None:
        """Make this the current model. It must have passed its self-test."""
        card = file.card
        in_use = self.current_model()
        if card.trial_only and in_use and not in_use.trial_only:
            raise SurveyError(
                f"{self.folder} uses the model {in_use.name}, "
                "which a trial model cannot replace"
            )
        path = self.model_path(file.id)
        if file.path != BUILT_IN and not has_hash(path, file.id):
            write_durably(path, file.path.read_bytes())
        if not in_use or in_use.id != file.id:
            choice = ModelEntry(
                id=file.id,
                name=card.name,
                species=card.species,
                trial_only=card.trial_only,
            )
            # The description syncs, and the choice stays in this copy.
            description = choice.model_copy(update={"chosen": False})
            self.add(description, choice)


def lost_model_message(model: ModelEntry, path: Path) -> str:
    """Return the message that a model's file is lost, with the ways to mend that."""
    return (
        f"the file of the current model, {model.name}, is missing or damaged: {path}; "
        "fetch it with `survey sync`, or install it again with `survey model install`"
    )


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def has_hash(path: Path, digest: str) -> bool:
    """Tell whether a file exists and has this SHA-256."""
    return path.exists() and sha256(path.read_bytes()) == digest
