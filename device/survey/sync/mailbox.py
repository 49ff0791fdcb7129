"""A mailbox is a folder on a stick that carries journal rows in one direction.

Each file is named `HASH-SIZE.rows`. Its first line is JSON that says which rows it
holds, so that it can be skipped unread, and the rest is a packed `Parcel`.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from survey.durable import write_durably
from survey.records.folder import sha256
from survey.records.holdings import Holdings, as_holdings, runs_of
from survey.records.journal import JournalRow
from survey.sync.protocol import MAX_PARCEL_BYTES, Parcel

MAX_FILE_BYTES = 2 * MAX_PARCEL_BYTES
MAX_HEADER_BYTES = 16 << 20


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, rows: Sequence[JournalRow]) -> None:
        """Write these rows to a new file."""
        holdings = as_holdings((row.writer, row.seq, row.seq) for row in rows)
        data = json.dumps(holdings).encode() + b"\n" + Parcel(rows=list(rows)).packed()
        write_durably(self.folder / f"{sha256(data)}-{len(data)}.rows", data)

    def contents(self) -> dict[Path, Holdings]:
        """Return which rows each file holds, passing over files that look damaged."""
        found = {}
        for path in sorted(self.folder.glob("[!.]*-*.rows")):
            with suppress(ValueError, FileNotFoundError), path.open("rb") as file:
                _, _, stated_size = path.stem.partition("-")
                size = path.stat().st_size
                if size == int(stated_size) and size <= MAX_FILE_BYTES:
                    header = json.loads(file.readline(MAX_HEADER_BYTES))
                    # Passing it through a parcel validates it.
                    found[path] = Parcel(holdings=header).holdings
        return found

    def holdings(self) -> Holdings:
        """Return which rows the mailbox holds in all."""
        return as_holdings(
            run for holdings in self.contents().values() for run in runs_of(holdings)
        )

    def open(self, path: Path) -> Parcel | None:
        """Read a file. If it is damaged, delete it so that it will be sent again."""
        data = path.read_bytes()
        # A FAT file system may have changed the case of the name.
        if not path.name.lower().startswith(sha256(data)):
            path.unlink()
            return None
        _, _, packed = data.partition(b"\n")
        return Parcel.unpack(packed)
