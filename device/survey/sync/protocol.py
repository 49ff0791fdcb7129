"""The protocol defines what passes between a rig and a hub, by network or by stick."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import BaseModel, Field, ValidationError

from survey.errors import SurveyError
from survey.records.entries import KINDS, MODEL_CHOICE_KEY, Hash
from survey.records.holdings import Holdings
from survey.records.journal import JournalRow

VERSION = 2
"""A release refuses parcels of a later version, whose rows it would misread.

It reads those of earlier versions, which may still be waiting on a stick.
"""
BATCH_BYTES = 4 << 20
ROW_OVERHEAD_BYTES = 100
"""The fields of a row other than its body take about this much."""
MAX_PARCEL_BYTES = 64 << 20

Number = Annotated[int, Field(ge=0, lt=2**53)]
Writer = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
SurveyId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Progress = Callable[[str, int, int], None]
"""This callback is told what is being sent, how many are done, and the total."""


class Unreachable(SurveyError):
    """The link is down. Nothing is lost, and the next sync goes on from here."""


class BadPhoto(SurveyError):
    """A photo is missing, or does not match its hash."""


class NewerRelease(SurveyError):
    """The data is sound, but this release cannot read it and must leave it alone."""


class Parcel(BaseModel):
    """A parcel is one message of a sync, or one file of rows on a stick.

    Each use fills only the fields that it needs.
    """

    version: int = VERSION
    holdings: dict[Writer, list[tuple[Number, Number]]] = {}
    rows: list[tuple[Writer, Number, Number, str, str, str]] = []
    model_id: Hash | None = None
    model_lost: bool = False
    """The hub's own file of that model is missing or damaged."""
    survey_ids: list[SurveyId] | None = None
    """These name the survey. A stick that belongs to no survey yet gives None."""
    receipt_id: str | None = None
    """A copy knows by this whether it wrote a stick's receipt itself."""
    confirmed: list[Hash] = []
    """The hub holds these photos, and has verified them by hash."""
    wanted: list[Hash] = []
    """The hub has logged these frames, and has no sound photo of them."""
    lost: list[Hash] = []
    """Of the wanted photos, these are not just still on their way."""
    arrived: dict[Hash, Number] = {}
    """The other side still needs these photos, and has this many bytes of each."""

    def packed(self) -> bytes:
        """Return the parcel as gzipped JSON."""
        return gzip.compress(self.model_dump_json().encode(), compresslevel=4, mtime=0)

    @classmethod
    def unpack(cls, data: bytes) -> "Parcel":
        """Read a packed parcel, and refuse one that is damaged or too large."""
        # Unlike gzip.decompress, this can stop at a size limit. 31 selects gzip.
        unpacker = zlib.decompressobj(wbits=31)
        try:
            text = unpacker.decompress(data, MAX_PARCEL_BYTES)
            if not unpacker.eof:
                raise ValueError(
                    f"it is cut short, "
                    f"or over the limit of {MAX_PARCEL_BYTES >> 20} MiB"
                )
            parcel = cls.model_validate_json(text)
        except (zlib.error, ValueError) as error:
            raise SurveyError(f"damaged sync data: {str(error)[:200]}") from error
        if parcel.version > VERSION:
            raise NewerRelease(
                "the rig and the hub run different releases of wildflower-survey; "
                "upgrade both"
            )
        return parcel

    def checked_rows(self) -> list[JournalRow]:
        """Return the rows, or raise an error if any of them is not acceptable.

        Nothing ever leaves a journal, so a row that cannot be read must not enter it.
        """
        rows = [JournalRow(*row) for row in self.rows]
        for row in rows:
            _check_row(row)
        return rows


def _check_row(row: JournalRow) -> None:
    if row.kind not in KINDS:
        raise NewerRelease(
            f"rows of kind {row.kind!r} come from a newer release of "
            "wildflower-survey; upgrade"
        )
    if not _is_sound(row):
        raise SurveyError(f"row {row.writer}:{row.seq} is damaged")
    if row.key == MODEL_CHOICE_KEY:
        raise SurveyError(
            f"row {row.writer}:{row.seq} chooses a model, "
            "which only the hub's own user may do"
        )


def _is_sound(row: JournalRow) -> bool:
    try:
        entry = KINDS[row.kind].model_validate_json(row.body)
    except ValidationError:
        return False
    return row.seq > 0 and entry.key == row.key


class Peer(Protocol):
    """A peer is what a rig syncs with: a `HubClient` or a `Stick`."""

    name: str
    """Messages call the peer by this name."""

    def greet(self, ours: Holdings) -> Parcel:
        """Return its `holdings` of our writers, its `survey_ids` and its `model_id`."""

    def join(self, survey_ids: list[str]) -> None:
        """Tell it all the ids that our survey goes by."""

    def push(self, rows: Sequence[JournalRow]) -> None:
        """Send it rows that it lacks."""

    def pull(self, ours: Holdings) -> Iterator[Parcel]:
        """Yield parcels of the `rows` that we may lack."""

    def model(self, model_id: str) -> bytes:
        """Return the model file, which the caller must check against its id."""

    def send_model(self, path: Path) -> None:
        """Send it the model file that it has lost."""

    def wanted_photos(self, ours: Holdings) -> list[str]:
        """Return the frames of ours that the hub has no sound photo of."""

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """Return which photos are `confirmed`, and what has `arrived` of the others."""

    def send_photo(self, path: Path, offset: int) -> bool:
        """Send a photo from this byte on, and tell whether a hub has confirmed it."""

    def report_lacking(self, frame_ids: list[str]) -> list[str]:
        """Say that we lack these too, and return those that the hub takes as lost."""

    def fetch_photo(self, frame_row: JournalRow) -> bytes:
        """Return a frame's photo, which the caller must check against its id."""

    def prove_photos(self, paths: Sequence[Path]) -> Parcel:
        """Hash its own copies of these photos now, so that ours can be deleted.

        The sound ones are `confirmed`, and those that the hub lacks are `wanted`.
        """


def read_photo(path: Path) -> bytes:
    """Read a photo that is to be sent, or raise `BadPhoto`."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadPhoto(f"{path}: {error.strerror}") from error


def batches(rows: Iterable[JournalRow]) -> Iterator[list[JournalRow]]:
    """Group rows into lists of about `BATCH_BYTES` each."""
    batch = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.body) + ROW_OVERHEAD_BYTES
        if size >= BATCH_BYTES:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
