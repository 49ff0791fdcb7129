"""What passes between a rig and a hub, whichever way it travels."""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import BaseModel, Field, ValidationError

from survey.errors import SurveyError
from survey.records.entries import CHOICE, KINDS, Hash
from survey.records.exchange import Holdings
from survey.records.journal import JournalRow

VERSION = 1
BATCH_BYTES = 4 << 20
MAX_PARCEL_BYTES = 64 << 20

Number = Annotated[int, Field(ge=0, lt=2**53)]
Writer = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class Unreachable(SurveyError):
    """The link is down. Nothing is lost, and the next sync goes on from here."""


class BadPhoto(SurveyError):
    """It does not match its hash."""


class Parcel(BaseModel):
    """Every message, and every file of rows on a stick. Each use fills the fields that it needs."""

    version: int = VERSION
    holdings: dict[Writer, list[tuple[Number, Number]]] = {}
    rows: list[tuple[Writer, Number, Number, str, str, str]] = []
    model_id: Hash | None = None
    confirmed: list[Hash] = []
    """Photos that the hub holds, and has verified by hash."""
    arrived: dict[Hash, Number] = {}
    """How many bytes of other photos have reached the other side."""

    def packed(self) -> bytes:
        return gzip.compress(self.model_dump_json().encode(), 4, mtime=0)

    @classmethod
    def unpack(cls, data: bytes) -> "Parcel":
        unpacker = zlib.decompressobj(wbits=31)
        try:
            text = unpacker.decompress(data, MAX_PARCEL_BYTES)
            if not unpacker.eof:
                raise ValueError(
                    f"it is cut short, or over the limit of {MAX_PARCEL_BYTES >> 20} MiB"
                )
            parcel = cls.model_validate_json(text)
        except (zlib.error, ValueError) as error:
            raise SurveyError(f"damaged sync data: {str(error)[:200]}") from error
        if parcel.version != VERSION:
            raise NewerRelease(
                "the rig and the hub run different releases of wildflower-survey; upgrade both"
            )
        return parcel

    def checked_rows(self) -> list[JournalRow]:
        """A row that could not be read back must never enter a journal, which nothing ever leaves."""
        rows = [JournalRow(*row) for row in self.rows]
        for row in rows:
            if row.kind not in KINDS:
                raise NewerRelease(
                    f"rows of kind {row.kind!r} come from a newer release of wildflower-survey; upgrade"
                )
            try:
                sound = (
                    row.seq > 0
                    and KINDS[row.kind].model_validate_json(row.body).key == row.key
                )
            except ValidationError:
                sound = False
            if not sound or row.key == CHOICE:
                why = (
                    "chooses a model, which only the hub's own user may do"
                    if sound
                    else "is damaged"
                )
                raise SurveyError(f"row {row.writer}:{row.seq} {why}")
        return rows


class NewerRelease(SurveyError):
    """Sound data that this release cannot read, and must leave alone."""


class Peer(Protocol):
    """The other side, as a rig sees it."""

    def greet(self, ours: Holdings) -> Parcel:
        """Its `holdings` of our writers, and the `model_id` that rigs should use."""

    def push(self, rows: Sequence[JournalRow]) -> None: ...

    def pull(self, ours: Holdings) -> Iterator[Parcel]: ...

    def model(self, model_id: str) -> bytes: ...

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        """Which of them are `confirmed`, and what has `arrived` of the others."""

    def send_photo(self, path: Path, offset: int) -> bool:
        """Returns whether a hub has now confirmed it."""


def batches(rows: Iterable[JournalRow]) -> Iterator[list[JournalRow]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row.body) + 100
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
