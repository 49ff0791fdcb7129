"""This module opens a survey's SQLite database, in WAL mode with every commit synced.

In this package's SQL, a unary plus, as in `+kind`, keeps SQLite from choosing that
column's index, and CROSS JOIN fixes the order in which it reads the tables.
"""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from survey.errors import SurveyError

SCHEMA_VERSION = 2


def placeholders(values: Sized) -> str:
    """Return "?, ?, ?", with one SQL placeholder for each value."""
    return ", ".join(["?"] * len(values))


class Database:
    """Each thread that uses this database gets a connection of its own."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._threads = threading.local()
        try:
            version = self.value("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise SurveyError(f"{path} cannot be opened: {error}") from error
        if version > SCHEMA_VERSION:
            self.close()
            raise SurveyError(
                f"{path.parent} was written by a newer release of wildflower-survey; "
                "upgrade to open it"
            )
        if version < SCHEMA_VERSION:
            self._migrate()

    @property
    def connection(self) -> sqlite3.Connection:
        if not hasattr(self._threads, "connection"):
            connection = sqlite3.connect(self.path, timeout=60, isolation_level=None)
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA cache_size = -32000")
            self._threads.connection = connection
        return self._threads.connection

    def close(self) -> None:
        """Close this thread's connection."""
        if hasattr(self._threads, "connection"):
            self._threads.connection.close()
            del self._threads.connection

    def execute(
        self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def value(
        self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit durably at the end of the block, or roll back if it raises.

        A transaction that is opened inside another is part of the outer one.
        """
        if self.connection.in_transaction:
            yield
            return
        with self._write_lock(), self.connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    def _write_lock(self) -> AbstractContextManager[Any]:
        """Take a file lock that lets one connection write at a time.

        SQLite before 3.51.3 can corrupt a WAL when one connection writes while
        another checkpoints.
        """
        from filelock import FileLock

        return FileLock(self.path.with_name(".write.lock")).acquire(poll_interval=0.002)

    def _migrate(self) -> None:
        # Importing this at the top would double the time that `survey status` takes.
        import sqlite_utils

        from survey.records.derived import upgrade
        from survey.records.schema import migrations

        self.close()
        with self._write_lock(), closing(sqlite_utils.Database(self.path)) as db:
            db.enable_wal()
            db.execute("PRAGMA synchronous = FULL")
            migrations.apply(db)
        # The version is set last, so an upgrade that is cut short is taken up again.
        with self.transaction():
            upgrade(self)
            self.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
