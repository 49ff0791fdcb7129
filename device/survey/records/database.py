"""The SQLite connection: one per thread, in WAL mode, with every commit synced."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from survey.errors import SurveyError

SCHEMA_VERSION = 1


class Database:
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
                f"{path.parent} was written by a newer release of wildflower-survey; upgrade to open it"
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
        """Closes this thread's connection."""
        if connection := self._threads.__dict__.pop("connection", None):
            connection.close()

    def execute(
        self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def value(
        self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> Any:
        """The first column of the first row, or None."""
        rows = self.execute(sql, parameters).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Durable once it ends. One inside another is part of the outer one."""
        if self.connection.in_transaction:
            yield
            return
        with self._write_lock(), self.connection:
            self.execute("BEGIN IMMEDIATE")
            yield

    def _write_lock(self) -> AbstractContextManager[Any]:
        """SQLite before 3.51.3 can corrupt a WAL when one connection writes while another checkpoints."""
        from filelock import FileLock

        return FileLock(self.path.with_name(".write.lock")).acquire(poll_interval=0.002)

    def _migrate(self) -> None:
        # Imported only here: it would double the time that `survey status` takes.
        import sqlite_utils

        from survey.records.schema import migrations

        self.close()
        with self._write_lock(), closing(sqlite_utils.Database(self.path)) as db:
            db.enable_wal()
            db.execute("PRAGMA synchronous = FULL")
            migrations.apply(db)
