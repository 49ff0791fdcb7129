"""The journal is a list of rows that only grows, in an order all copies agree on.

Rows are ordered by a logical (Lamport) clock, and then by writer. The wall clock plays
no part, because a rig's may be wrong.
"""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from survey.records.database import Database
from survey.records.entries import KINDS, Entry, Stamp

E = TypeVar("E", bound=Entry, covariant=True)


class JournalRow(NamedTuple):
    """This is a row as it is stored and synced, with its entry as JSON in `body`."""

    writer: str
    seq: int
    """Each writer numbers its own rows from 1."""
    clock: int
    kind: str
    key: str
    body: str


@dataclass(frozen=True, slots=True)
class Logged(Generic[E]):
    """This is a row that has been read back, with its entry parsed."""

    stamp: Stamp
    clock: int
    entry: E


class Journal:
    """A journal reads every writer's rows, and appends as one writer of its own."""

    def __init__(self, db: Database) -> None:
        self.db = db
        # The id is drawn afresh each time, so that a cloned SD card or a restored
        # backup never writes rows under the same stamps as its original.
        self.writer = secrets.token_hex(8)

    def append(self, entries: Iterable[Entry]) -> list[JournalRow]:
        """Add entries that sort after every row that this copy has seen.

        Call it in a transaction.
        """
        sql = "SELECT max(seq) FROM journal WHERE writer = ?"
        last_seq = self.db.value(sql, [self.writer]) or 0
        last_clock = self.db.value("SELECT max(clock) FROM journal") or 0
        return self.insert(
            JournalRow(
                writer=self.writer,
                seq=last_seq + step,
                clock=0 if entry.only_a_name else last_clock + step,
                kind=entry.kind,
                key=entry.key,
                body=entry.model_dump_json(exclude_defaults=True),
            )
            for step, entry in enumerate(entries, 1)
        )

    def insert(self, rows: Iterable[JournalRow]) -> list[JournalRow]:
        """Store the rows that are not here yet, and return those."""
        sql = """
            INSERT OR IGNORE INTO journal (writer, seq, clock, kind, key, body)
            VALUES (?, ?, ?, ?, ?, ?)"""
        new = []
        for row in rows:
            if self.db.execute(sql, row).rowcount:
                new.append(row)
        return new

    def about(self, key: str) -> list[Logged[Entry]]:
        """Return all rows with this key, oldest first."""
        sql = """
            SELECT writer, seq, clock, kind, body FROM journal
            WHERE key = ? ORDER BY clock, writer"""
        return [
            Logged(f"{writer}:{seq}", clock, KINDS[kind].model_validate_json(body))
            for writer, seq, clock, kind, body in self.db.execute(sql, [key])
        ]

    def described(self, kind: type[E], key: str) -> E | None:
        """Return the latest entry of this kind for one key."""
        for row in reversed(self.about(key)):
            if isinstance(row.entry, kind):
                return row.entry
        return None

    def of_kind(self, kind: type[E]) -> list[E]:
        """Return every entry of this kind, oldest first."""
        sql = "SELECT body FROM journal WHERE kind = ? ORDER BY clock, writer"
        return [
            kind.model_validate_json(body)
            for (body,) in self.db.execute(sql, [kind.kind])
        ]

    def latest(self, kind: type[E]) -> dict[str, E]:
        """Return the latest entry of this kind for each key."""
        return {entry.key: entry for entry in self.of_kind(kind)}
