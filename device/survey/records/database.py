"""This module opens a survey's SQLite database, in WAL mode with every commit synced.

In this package's SQL, a unary plus, as in `+kind`, keeps SQLite from choosing that
column's index, and CROSS JOIN fixes the order in which it reads the tables.
"""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from survey.durable import why_unwritable
from survey.errors import DamagedDatabase, SurveyError, Unwritable
from survey.records.snapshot import Snapshot

log = logging.getLogger(__name__)

SCHEMA_VERSION = 2
BUSY_TIMEOUT_S = 60


def placeholders(values: Sized) -> str:
    """Return "?, ?, ?", with one SQL placeholder for each value."""
    return ", ".join(["?"] * len(values))


def is_damage(error: Exception) -> bool:
    """Tell whether an error from SQLite says that the file itself is damaged."""
    # Every other cause has a subclass of its own.
    return type(error) is sqlite3.DatabaseError


class Database:
    """Each thread that uses this database gets a connection of its own.

    On a read-only or full disk, a snapshot in memory is read in place of the file.
    Each transaction then tries the disk again, and names the cause if that fails.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._threads = threading.local()
        self._snapshot: Snapshot | None = None
        try:
            self._open()
        except sqlite3.DatabaseError as error:
            self.close()
            kind = DamagedDatabase if is_damage(error) else SurveyError
            raise kind(f"{path} cannot be opened: {error}") from error
        except UnicodeDecodeError as error:
            # SQLite's message quotes the damaged text, which Python then fails on.
            raise DamagedDatabase(f"{path} has a damaged schema") from error

    def _open(self) -> None:
        try:
            self._open_file()
        except (sqlite3.OperationalError, OSError) as error:
            cause = why_unwritable(self.path.parent, error)
            if not cause or not self.path.exists():
                raise
            log.warning("%s can be read but not changed: %s.", self.path.parent, cause)
            snapshot = Snapshot(self.path)
            if self._is_outdated(snapshot.reader):
                _migrate(self.path, snapshot.connect)
            self._snapshot = snapshot

    def _open_file(self) -> None:
        """Bring the file up to the present format, and read it from here on."""
        connection = self._connect_to_file()
        try:
            if self._is_outdated(connection):
                with write_lock(self.path):
                    _migrate(self.path, self._connect_to_file)
                # This connection was opened before the file was put in WAL mode.
                connection.close()
                connection = self._connect_to_file()
        except BaseException:
            connection.close()
            raise
        self._snapshot = None
        self._threads.connection = connection

    def _is_outdated(self, connection: sqlite3.Connection) -> bool:
        """Tell whether a database has an older format, and refuse a newer one."""
        version = connection.execute("PRAGMA user_version").fetchall()[0][0]
        if version > SCHEMA_VERSION:
            raise SurveyError(
                f"{self.path.parent} was written by a newer release of "
                "wildflower-survey; upgrade to open it"
            )
        return version < SCHEMA_VERSION

    def _connect_to_file(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=BUSY_TIMEOUT_S, isolation_level=None
        )
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cache_size = -32000")
        return connection

    @property
    def connection(self) -> sqlite3.Connection:
        snapshot = self._snapshot
        if snapshot:
            return snapshot.reader
        if not hasattr(self._threads, "connection"):
            self._threads.connection = self._connect_to_file()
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
        try:
            if self._snapshot:
                self._open_file()
            with write_lock(self.path), self.connection:
                self.execute("BEGIN IMMEDIATE")
                yield
        except (sqlite3.DatabaseError, OSError) as error:
            if is_damage(error):
                raise DamagedDatabase(f"{self.path}: {error}") from error
            cause = why_unwritable(self.path.parent, error)
            if cause:
                raise Unwritable(
                    f"{self.path.parent} cannot be changed: {cause}"
                ) from error
            raise


def write_lock(path: Path) -> AbstractContextManager[Any]:
    """Take a file lock that lets one connection write to a database at a time.

    SQLite before 3.51.3 can corrupt a WAL when one connection writes while
    another checkpoints.
    """
    from filelock import FileLock

    return FileLock(path.with_name(".write.lock")).acquire(poll_interval=0.002)


class _Migrating(Database):
    """This is a database that is being migrated, through the one connection given."""

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self.path = path
        self._snapshot = None
        self._threads = threading.local()
        self._threads.connection = connection
        connection.row_factory = sqlite3.Row


def _migrate(path: Path, connect: Callable[[], sqlite3.Connection]) -> None:
    """Bring a database, or a snapshot of it, up to the present format."""
    # Importing this at the top would double the time that `survey status` takes.
    import sqlite_utils

    from survey.records.derived import upgrade
    from survey.records.schema import migrations

    with closing(connect()) as connection:
        connection.row_factory = None
        tables = sqlite_utils.Database(connection)
        tables.enable_wal()
        migrations.apply(tables)
    # The version is set last, so an upgrade that is cut short is taken up again.
    with closing(connect()) as connection, connection:
        connection.execute("BEGIN IMMEDIATE")
        upgrade(_Migrating(path, connection))
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
