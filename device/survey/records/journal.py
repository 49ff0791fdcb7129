"""The journal is a list of rows that only grows, in an order all copies agree on.

Rows are ordered by a logical (Lamport) clock, and then by writer. The wall clock plays
no part, because a rig's may be wrong.
"""

import secrets
from collections.abc import Iterable
from typing import NamedTuple, TypeVar, cast

from survey.records.database import Database
from survey.records.descriptions import merged, replacing
from survey.records.entries import KINDS, Description, Entry, Logged

E = TypeVar("E", bound=Entry)
D = TypeVar("D", bound=Description)


class JournalRow(NamedTuple):
    """This is a row as it is stored and synced, with its entry as JSON in `body`."""

    writer: str
    seq: int
    """Each writer numbers its own rows from 1."""
    clock: int
    kind: str
    key: str
    body: str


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
                body=self._body(entry),
            )
            for step, entry in enumerate(entries, 1)
        )

    def _body(self, entry: Entry) -> str:
        if isinstance(entry, Description):
            entry = replacing(entry, self.descriptions(entry.key))
        return entry.body()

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

    def descriptions(self, key: str) -> list[Logged[Description]]:
        """Return the rows that describe a site, plot or species, oldest first."""
        rows = [row for row in self.about(key) if isinstance(row.entry, Description)]
        return cast(list[Logged[Description]], rows)

    def described(self, kind: type[D], key: str) -> D | None:
        """Return the merged description of this kind for one key."""
        rows = self.descriptions(key)
        description = merged(rows) if rows else None
        return description if isinstance(description, kind) else None

    def of_kind(self, kind: type[E]) -> list[E]:
        """Return every entry of this kind, oldest first."""
        sql = "SELECT body FROM journal WHERE kind = ? ORDER BY clock, writer"
        return [
            kind.model_validate_json(body)
            for (body,) in self.db.execute(sql, [kind.kind])
        ]

    def latest(self, kind: type[D]) -> dict[str, D]:
        """Return the merged description of this kind for each key."""
        sql = """
            SELECT writer, seq, clock, key, body FROM journal
            WHERE kind = ? ORDER BY clock, writer"""
        by_key: dict[str, list[Logged[D]]] = {}
        for writer, seq, clock, key, body in self.db.execute(sql, [kind.kind]):
            row = Logged(f"{writer}:{seq}", clock, kind.model_validate_json(body))
            by_key.setdefault(key, []).append(row)
        return {key: merged(rows) for key, rows in by_key.items()}
