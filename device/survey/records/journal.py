"""The journal: rows that are only added, in an order that every copy agrees on."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from survey.records.database import Database
from survey.records.entries import KINDS, Entry, Stamp

E = TypeVar("E", bound=Entry, covariant=True)


class JournalRow(NamedTuple):
    """As stored and as synced."""

    writer: str
    seq: int
    clock: int
    kind: str
    key: str
    body: str


@dataclass(frozen=True, slots=True)
class Logged(Generic[E]):
    stamp: Stamp
    clock: int
    entry: E


class Journal:
    def __init__(self, db: Database) -> None:
        self.db = db
        # Drawn per process and never stored, so cloned cards and restored backups cannot collide.
        self.writer = secrets.token_hex(8)

    def append(self, entries: Iterable[Entry]) -> list[JournalRow]:
        """Call inside a transaction. New rows sort after everything that this copy has seen."""
        seq = (
            self.db.value(
                "SELECT max(seq) FROM journal WHERE writer = ?", [self.writer]
            )
            or 0
        )
        clock = self.db.value("SELECT max(clock) FROM journal") or 0
        return self.insert(
            JournalRow(
                self.writer,
                seq + step,
                0 if entry.only_a_name else clock + step,
                entry.kind,
                entry.key,
                entry.model_dump_json(exclude_defaults=True),
            )
            for step, entry in enumerate(entries, 1)
        )

    def insert(self, rows: Iterable[JournalRow]) -> list[JournalRow]:
        """Returns those that were new."""
        sql = "INSERT OR IGNORE INTO journal (writer, seq, clock, kind, key, body) VALUES (?, ?, ?, ?, ?, ?)"
        return [row for row in rows if self.db.execute(sql, row).rowcount]

    def about(self, key: str) -> list[Logged[Entry]]:
        """In the logical order."""
        sql = "SELECT writer, seq, clock, kind, body FROM journal WHERE key = ? ORDER BY clock, writer"
        return [
            Logged(f"{writer}:{seq}", clock, KINDS[kind].model_validate_json(body))
            for writer, seq, clock, kind, body in self.db.execute(sql, [key])
        ]

    def described(self, kind: type[E], key: str) -> E | None:
        """The description that holds for one key."""
        return next(
            (
                row.entry
                for row in reversed(self.about(key))
                if isinstance(row.entry, kind)
            ),
            None,
        )

    def of_kind(self, kind: type[E]) -> list[E]:
        sql = "SELECT body FROM journal WHERE kind = ? ORDER BY clock, writer"
        return [
            kind.model_validate_json(body)
            for (body,) in self.db.execute(sql, [kind.kind])
        ]

    def latest(self, kind: type[E]) -> dict[str, E]:
        """The description that holds, per key."""
        return {entry.key: entry for entry in self.of_kind(kind)}
