"""A folder on a USB stick or shared drive can stand in for the hub in a rig's sync.

It may be FAT-formatted and pulled out at any moment. So rows and photos are whole files
that are written once, under names that give their hash and size. A damaged file is
dropped, and then sent again. `collecting.py` is the hub's side.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.records.folder import sha256
from survey.records.holdings import Holdings, as_holdings, lacking, runs_of
from survey.records.journal import JournalRow
from survey.sync.mailbox import Mailbox
from survey.sync.protocol import BadPhoto, NewerRelease, Parcel


class Stick:
    """A stick is a `Peer` that keeps what it is sent until the hub collects it."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise SurveyError(f"{folder} is not a folder; is the stick mounted?")
        self.root = folder / "wildflower-sync"
        self.to_hub = Mailbox(self.root / "to-hub")
        self.to_rigs = Mailbox(self.root / "to-rigs")
        self.photos = self.root / "photos"
        self.receipt_file = self.root / "receipt.gz"

    @cached_property
    def receipt(self) -> Parcel:
        """The receipt says what the hub had when it last saw this stick.

        A missing or damaged one counts as empty, so that everything is sent again.
        """
        try:
            return Parcel.unpack(self.receipt_file.read_bytes())
        except NewerRelease:
            raise
        except (FileNotFoundError, SurveyError):
            return Parcel()

    def greet(self, ours: Holdings) -> Parcel:
        at_hub = runs_of(self.receipt.holdings)
        on_the_way = runs_of(self.to_hub.holdings())
        holdings = as_holdings(at_hub + on_the_way)
        return Parcel(holdings=holdings, model_id=self.receipt.model_id)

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

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        confirmed = set(self.receipt.confirmed)
        on_stick = {
            frame_id_of(path) for path in self.photo_files() if _is_complete(path)
        }
        answer = Parcel()
        for frame_id in frame_ids:
            if frame_id in confirmed:
                answer.confirmed.append(frame_id)
            elif frame_id not in on_stick:
                answer.arrived[frame_id] = 0
        return answer

    def send_photo(self, path: Path, offset: int) -> bool:
        frame_id = path.stem
        data = path.read_bytes()
        if sha256(data) != frame_id:
            raise BadPhoto(f"{path} does not match its hash")
        name = f"{frame_id}-{len(data)}{path.suffix}"
        write_durably(self.photos / frame_id[:2] / name, data)
        return False  # Only a hub can confirm a photo.

    def photo_files(self) -> list[Path]:
        return sorted(self.photos.glob("*/[!.]*-*"))


def frame_id_of(photo: Path) -> str:
    """Return the hash in the name of a photo on a stick, whatever its case is now."""
    return photo.name[:64].lower()


def _is_complete(photo: Path) -> bool:
    return photo.stem.endswith(f"-{photo.stat().st_size}")
