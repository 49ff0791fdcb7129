"""A folder on a USB stick or shared drive can stand in for the hub in a rig's sync.

It may be FAT-formatted and pulled out at any moment. So rows and photos are whole files
that are written once, under names that give their hash and size. A damaged file is
dropped, and then sent again. `collecting.py` is the hub's side.
"""

import shutil
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.records.folder import has_hash, sha256
from survey.records.holdings import Holdings, as_holdings, lacking, runs_of
from survey.records.journal import JournalRow
from survey.records.stock import is_sound
from survey.sync.mailbox import Mailbox
from survey.sync.protocol import BadPhoto, NewerRelease, Parcel, Unreachable, read_photo

RESERVE_BYTES = 16 << 20
"""`free` leaves this much room on a stick, for rows and for the hub's answer."""


class Stick:
    """A stick is a `Peer` that keeps what it is sent until the hub collects it.

    A relay both collects from sticks and syncs to them. It names its `own_receipts`,
    so that it does not take its own word for its hub's.
    """

    def __init__(self, folder: Path, own_receipts: Collection[str] = ()) -> None:
        if not folder.is_dir():
            raise Unreachable(f"{folder} is not a folder; is the stick mounted?")
        self.name = f"the stick at {folder}"
        self.own_receipts = own_receipts
        self.root = folder / "wildflower-sync"
        self.to_hub = Mailbox(self.root / "to-hub")
        self.to_rigs = Mailbox(self.root / "to-rigs")
        self.photos = self.root / "photos"
        # Rigs leave an empty file in these two folders, named after a frame, to say
        # that they lack its photo too, or to ask for it. It comes back in the third.
        self.lacking = self.root / "lacking"
        self.requests = self.root / "requests"
        self.returned = self.root / "returned"
        self.label_file = self.root / "survey.gz"
        self.receipt_file = self.root / "receipt.gz"
        self.earlier_receipt_file = self.root / "earlier-receipt.gz"

    @cached_property
    def last_receipt(self) -> Parcel | None:
        """This is the receipt of whichever copy collected last."""
        return _read_parcel(self.receipt_file)

    @cached_property
    def hubs_receipt(self) -> Parcel | None:
        """This is the last receipt that another copy than this one wrote."""
        receipt = self.last_receipt
        if receipt and receipt.receipt_id in self.own_receipts:
            return _read_parcel(self.earlier_receipt_file)
        return receipt

    @cached_property
    def receipt(self) -> Parcel:
        """The receipt says what the hub had when it last saw this stick.

        A missing or damaged one counts as empty, so that everything is sent again.
        """
        return self.hubs_receipt or Parcel()

    @cached_property
    def _at_hub(self) -> set[str]:
        return set(self.receipt.confirmed)

    def label(self) -> list[str] | None:
        """Return the ids of the survey that the stick is for, if it has a label.

        A label without ids lets the first hub that comes collect from it.
        """
        label = _read_parcel(self.label_file)
        return label.survey_ids if label else None

    def greet(self, ours: Holdings) -> Parcel:
        at_hub = runs_of(self.receipt.holdings)
        on_the_way = runs_of(self.to_hub.holdings())
        return Parcel(
            holdings=as_holdings(at_hub + on_the_way),
            survey_ids=self._survey_ids(),
            model_id=self.receipt.model_id,
            model_lost=self.receipt.model_lost,
        )

    def _survey_ids(self) -> list[str] | None:
        if self.hubs_receipt:
            return sorted({*(self.label() or []), *(self.receipt.survey_ids or [])})
        if self.last_receipt:
            # Only this copy has collected from the stick, so it is of no other survey.
            return None
        return self.label() or None

    def join(self, survey_ids: list[str]) -> None:
        if survey_ids != self.label():
            write_durably(self.label_file, Parcel(survey_ids=survey_ids).packed())

    def push(self, rows: Sequence[JournalRow]) -> None:
        self.to_hub.put(rows)

    def pull(self, ours: Holdings) -> Iterator[Parcel]:
        for path, holdings in self.to_rigs.contents().items():
            if any(lacking(holdings, ours)):
                parcel = self.to_rigs.open(path)
                if parcel:
                    yield parcel

    def model_file(self, model_id: str) -> Path:
        return self.root / f"{model_id}.wfm"

    def model(self, model_id: str) -> bytes:
        path = self.model_file(model_id)
        return path.read_bytes() if path.exists() else b""

    def send_model(self, path: Path) -> None:
        if not has_hash(self.model_file(path.stem), path.stem):
            write_durably(self.model_file(path.stem), path.read_bytes())

    def wanted_photos(self, ours: Holdings) -> list[str]:
        return sorted(set(self.receipt.wanted) - self._photos_on_the_way())

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        on_the_way = self._photos_on_the_way()
        answer = Parcel()
        for frame_id in frame_ids:
            if frame_id in self._at_hub:
                answer.confirmed.append(frame_id)
            elif frame_id not in on_the_way:
                answer.arrived[frame_id] = 0
        return answer

    def send_photo(self, path: Path, offset: int) -> bool:
        self._put_photo(path)
        return False  # Only a hub can confirm a photo.

    def _put_photo(self, path: Path) -> Path:
        """Copy a sound photo to the stick, and return where it is."""
        frame_id = path.stem
        data = read_photo(path)
        if sha256(data) != frame_id:
            raise BadPhoto(f"{path} does not match its hash")
        copy = self.photos / frame_id[:2] / f"{frame_id}-{len(data)}{path.suffix}"
        write_durably(copy, data)
        return copy

    def report_lacking(self, frame_ids: list[str]) -> list[str]:
        for frame_id in frame_ids:
            write_durably(self.lacking / frame_id, b"")
        return self.receipt.lost

    def fetch_photo(self, frame_row: JournalRow) -> bytes:
        """Take a photo that the hub has returned, or else ask the hub for it."""
        frame_id = frame_row.key
        returned = self.returned / frame_id
        photo = returned.read_bytes() if returned.exists() else b""
        returned.unlink(missing_ok=True)
        if sha256(photo) != frame_id:
            write_durably(self.requests / frame_id, b"")
        return photo

    def prove_photos(self, paths: Sequence[Path]) -> Parcel:
        """Copy the photos that the receipt confirms to the stick, and read them back.

        The hub may have lost a photo since it wrote the receipt, so the only fresh
        proof is a copy on the stick. That stays until the hub has hashed its own.
        """
        if not self.hubs_receipt:
            raise Unreachable(f"{self.name} has no receipt from a hub; is it mounted?")
        answer = Parcel()
        for path in paths:
            if path.stem not in self._at_hub or not has_hash(path, path.stem):
                answer.wanted.append(path.stem)
            elif (
                shutil.disk_usage(self.root).free < path.stat().st_size + RESERVE_BYTES
            ):
                continue
            elif is_sound(self._put_photo(path), path.stem):
                answer.confirmed.append(path.stem)
            else:
                raise SurveyError(f"{self.name} damages what is written; use another")
        return answer

    def _photos_on_the_way(self) -> set[str]:
        return {frame_id_of(path) for path in self.photo_files() if _is_complete(path)}

    def photo_files(self) -> list[Path]:
        return sorted(self.photos.glob("*/[!.]*-*"))


def _read_parcel(path: Path) -> Parcel | None:
    """Read a file that holds one parcel, or return None if it is missing or damaged."""
    try:
        return Parcel.unpack(path.read_bytes())
    except NewerRelease:
        raise
    except (FileNotFoundError, SurveyError):
        return None


def frame_id_of(photo: Path) -> str:
    """Return the hash in the name of a photo on a stick, whatever its case is now."""
    return photo.name[:64].lower()


def _is_complete(photo: Path) -> bool:
    return photo.stem.endswith(f"-{photo.stat().st_size}")
