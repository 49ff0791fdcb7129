"""A survey folder, and the operations that every command builds on."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from survey.durable import make_folder, write_durably
from survey.errors import SurveyError
from survey.models.file import STARTER, ModelFile
from survey.records import current
from survey.records.current import FrameState
from survey.records.database import Database
from survey.records.entries import KINDS, AboutFrame, Entry, Frame, Model, Plot, Site
from survey.records.journal import Journal, Row
from survey.records.status import open_database


class Survey:
    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder
        if create:
            make_folder(folder)
        self.db: Database = open_database(folder, create)
        self.journal = Journal(self.db)

    def add(self, *entries: Entry) -> None:
        """All of them or none, and durable on return."""
        with self.db.transaction():
            self._derive(self.journal.append(entries))

    def receive(self, rows: Iterable[Row]) -> list[Row]:
        """Takes in another copy's rows, and returns those that were new."""
        with self.db.transaction():
            new = self.journal.insert(rows)
            self._derive(new)
        return new

    def _derive(self, rows: Sequence[Row]) -> None:
        for demo in {Frame.model_validate_json(row.body).demo for row in rows if row.kind == Frame.kind}:
            self.require_kind(demo)
            self.db.remember("demo", demo)
        touched = {row.key for row in rows if issubclass(KINDS[row.kind], AboutFrame)}
        if any(row.kind == Model.kind for row in rows):
            trial = [model.id for model in self.journal.of_kind(Model) if model.trial_only]
            sql = f"SELECT id FROM frames WHERE models_tried > 1 OR model_id IN ({', '.join('?' * len(trial))})"
            touched.update(frame_id for (frame_id,) in self.db.execute(sql, trial))
        current.refresh(self.db, self.journal, sorted(touched))

    def rebuild(self) -> None:
        """Derives the current counts again from the journal alone."""
        with self.db.transaction():
            self.db.execute("DELETE FROM frames")
            self.db.execute("DELETE FROM frame_counts")
            keys = self.db.execute("SELECT DISTINCT key FROM journal WHERE kind = 'frame' ORDER BY key").fetchall()
            current.refresh(self.db, self.journal, (key for (key,) in keys))

    def require_kind(self, demo: bool) -> None:
        if self.db.recall("demo", demo) != demo:
            held, offered = ("real", "demo") if demo else ("demo", "real")
            raise SurveyError(f"{self.folder} holds {held} frames; give {offered} frames their own folder with --data")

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

    def log_frame(self, frame: Frame, photo: bytes, *also: Entry) -> None:
        """The photo reaches the disk first, so that no row ever names a photo that is not there."""
        write_durably(self.photo_path(frame.frame_id, frame.suffix), photo)
        with self.db.transaction():
            self.add(*self.new_places(frame.site, frame.plot), frame, *also)
            self.db.execute("INSERT OR IGNORE INTO photos VALUES (?, 'held')", [frame.frame_id])

    def new_places(self, site: str, plot: str) -> list[Entry]:
        """The entries that a site and plot still lack."""
        return [place for place in (Site(name=site), Plot(site=site, name=plot)) if not self.journal.about(place.key)]

    def waiting(self) -> list[str]:
        """The counting queue, oldest first: frames without a current count whose photo is here."""
        sql = """SELECT id FROM frames JOIN photos ON frame_id = id
                 WHERE status = 'waiting' AND state != 'freed' ORDER BY clock"""
        return [frame_id for (frame_id,) in self.db.execute(sql)]

    # Models

    def current_model(self) -> Model | None:
        return current.current_model(self.journal)

    def model_path(self, model_id: str) -> Path:
        return self.folder / "models" / f"{model_id}.wfm"

    def model_file(self) -> ModelFile:
        """The latest real model that is installed here, or else the latest trial one, or the starter."""
        latest_first = self.journal.of_kind(Model)[::-1]
        for model in sorted(latest_first, key=lambda model: model.trial_only):
            if self.model_path(model.id).exists():
                file = ModelFile.load(self.model_path(model.id))
                if file.id != model.id:
                    raise SurveyError(f"{file.path} is damaged; install it again with `survey model install`")
                return file
        return ModelFile.load(STARTER)

    def install_model(self, file: ModelFile) -> None:
        """Makes it the current model. It must have passed its self-test."""
        card, in_use = file.card, self.current_model()
        if card.trial_only and in_use and not in_use.trial_only:
            raise SurveyError(f"{self.folder} uses the model {in_use.name}, which a trial model cannot replace")
        path = self.model_path(file.id)
        if file.path != STARTER and not (path.exists() and sha256(path.read_bytes()) == file.id):
            write_durably(path, file.path.read_bytes())
        if not in_use or in_use.id != file.id:
            self.add(Model(id=file.id, name=card.name, species=card.species, trial_only=card.trial_only))


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
