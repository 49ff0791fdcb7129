"""Sync through a folder on a USB stick or shared drive.

It may be FAT-formatted and pulled out at any moment, so it holds only whole files that are written once,
under names that give their hash and size. A damaged one is dropped, and then sent again.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from survey.durable import PARTIAL_SUFFIX, write_durably
from survey.errors import SurveyError
from survey.records import exchange
from survey.records.exchange import Holdings, as_holdings, runs_of
from survey.records.folder import SurveyFolder, sha256
from survey.records.journal import JournalRow
from survey.sync.hub import Hub
from survey.sync.protocol import (
    MAX_PARCEL_BYTES,
    BadPhoto,
    NewerRelease,
    Parcel,
    batches,
)
from survey.sync.syncing import Progress, SyncOutcome


class Mailbox:
    """Files of rows. Each starts with a line that says which rows it holds."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, rows: Sequence[JournalRow]) -> None:
        holdings = as_holdings((row.writer, row.seq, row.seq) for row in rows)
        data = json.dumps(holdings).encode() + b"\n" + Parcel(rows=list(rows)).packed()
        write_durably(self.folder / f"{sha256(data)}-{len(data)}.rows", data)

    def contents(self) -> dict[Path, Holdings]:
        found = {}
        for path in sorted(self.folder.glob("[!.]*-*.rows")):
            with suppress(ValueError, FileNotFoundError), path.open("rb") as file:
                if (
                    path.stat().st_size
                    == int(path.stem.partition("-")[2])
                    <= 2 * MAX_PARCEL_BYTES
                ):
                    found[path] = Parcel(
                        holdings=json.loads(file.readline(1 << 24))
                    ).holdings
        return found

    def holdings(self) -> Holdings:
        return as_holdings(
            run for holdings in self.contents().values() for run in runs_of(holdings)
        )

    def open(self, path: Path) -> Parcel | None:
        if not path.name.lower().startswith(sha256(data := path.read_bytes())):
            path.unlink()
            return None
        return Parcel.unpack(data.partition(b"\n")[2])


class Stick:
    """The stick as a rig's peer."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise SurveyError(f"{folder} is not a folder; is the stick mounted?")
        self.root = folder / "wildflower-sync"
        self.to_hub, self.to_rigs = (
            Mailbox(self.root / "to-hub"),
            Mailbox(self.root / "to-rigs"),
        )
        self.photos, self.receipt_file = self.root / "photos", self.root / "receipt.gz"

    @cached_property
    def receipt(self) -> Parcel:
        """What the hub had when it last saw this stick."""
        try:
            return Parcel.unpack(self.receipt_file.read_bytes())
        except NewerRelease:
            raise
        except (FileNotFoundError, SurveyError):
            return Parcel()

    def greet(self, ours: Holdings) -> Parcel:
        holdings = as_holdings(
            [*runs_of(self.receipt.holdings), *runs_of(self.to_hub.holdings())]
        )
        return Parcel(holdings=holdings, model_id=self.receipt.model_id)

    def push(self, rows: Sequence[JournalRow]) -> None:
        self.to_hub.put(rows)

    def pull(self, ours: Holdings) -> Iterator[Parcel]:
        for path, holdings in self.to_rigs.contents().items():
            if any(exchange.lacking(holdings, ours)) and (
                parcel := self.to_rigs.open(path)
            ):
                yield parcel

    def model_file(self, model_id: str) -> Path:
        return self.root / f"{model_id}.wfm"

    def model(self, model_id: str) -> bytes:
        return (
            self.model_file(model_id).read_bytes()
            if self.model_file(model_id).exists()
            else b""
        )

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        confirmed = set(self.receipt.confirmed)
        here = {
            path.name[:64].lower()
            for path in self.photo_files()
            if path.stem.endswith(f"-{path.stat().st_size}")
        }
        absent = {
            frame_id: 0
            for frame_id in frame_ids
            if frame_id not in confirmed and frame_id not in here
        }
        return Parcel(
            confirmed=[frame_id for frame_id in frame_ids if frame_id in confirmed],
            arrived=absent,
        )

    def send_photo(self, path: Path, offset: int) -> bool:
        if sha256(data := path.read_bytes()) != path.stem:
            raise BadPhoto(f"{path} does not match its hash")
        write_durably(
            self.photos / path.stem[:2] / f"{path.stem}-{len(data)}{path.suffix}", data
        )
        return False

    def photo_files(self) -> list[Path]:
        return sorted(self.photos.glob("*/[!.]*-*"))


def collect(
    survey: SurveyFolder, stick: Stick, progress: Progress = lambda *_: None
) -> SyncOutcome:
    """Takes a stick's contents into the hub, and leaves on it what the rigs should get."""
    hub, outcome = Hub(survey), SyncOutcome()
    damaged = "{} was damaged on the stick; the rig will send it again"
    delivered, refused = sorted(stick.to_hub.folder.glob("[!.]*.rows")), set()
    for done, path in enumerate(delivered, 1):
        try:
            if parcel := stick.to_hub.open(path):
                outcome.rows_received += hub.take_rows(parcel)
            else:
                outcome.problems.append(damaged.format(path.name))
        except SurveyError as error:  # One rig's records must not hold up the others'.
            refused.add(path)
            outcome.problems.append(f"{path} stays on the stick: {error}")
        progress("Counts", done, len(delivered))
    photos = [
        path
        for path in stick.photo_files()
        if exchange.suffix_of(survey, path.name[:64].lower())
    ]
    for done, path in enumerate(photos, 1):
        frame_id = path.name[:64].lower()
        try:
            with hub.incoming(frame_id, 0, path.stat().st_size) as file:
                file.write(path.read_bytes())
            hub.accept_photo(frame_id)
            outcome.photos_sent += 1
        except BadPhoto:
            outcome.problems.append(damaged.format(path.name))
        progress("Photos", done, len(photos))
    for path in [
        *(set(delivered) - refused),
        *photos,
        *stick.root.rglob(f".*{PARTIAL_SUFFIX}"),
    ]:
        path.unlink(missing_ok=True)
    _answer(hub, stick, outcome)
    return outcome


def _answer(hub: Hub, stick: Stick, outcome: SyncOutcome) -> None:
    survey, receipt = hub.survey, hub.greet(None)
    for batch in batches(
        exchange.rows_for_rig(survey, stick.to_rigs.holdings(), all_frames=True)
    ):
        stick.to_rigs.put(batch)
        outcome.rows_sent += len(batch)
    if receipt.model_id and sha256(stick.model(receipt.model_id)) != receipt.model_id:
        write_durably(
            stick.model_file(receipt.model_id),
            survey.model_path(receipt.model_id).read_bytes(),
        )
    collected = exchange.photos_in_state(survey, "collected")
    on_disk = {path.name for path in survey.folder.glob("photos/*/*")}
    receipt.confirmed = [
        frame_id
        for frame_id, suffix in collected.items()
        if frame_id + suffix in on_disk
    ]
    write_durably(stick.receipt_file, receipt.packed())
