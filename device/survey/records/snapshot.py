"""This module reads a database without writing anything to its disk.

SQLite's ordinary way of reading in WAL mode makes files beside the database, which a
read-only or full disk does not allow.
"""

import os
import sqlite3
import threading
from contextlib import closing
from pathlib import Path


def wal_of(path: Path) -> Path:
    """Return the path of a database's write-ahead log, which has its last commits."""
    return path.with_name(f"{path.name}-wal")


def connect_without_writing(path: Path) -> sqlite3.Connection:
    """Open a database for a brief read. It takes no locks, so nobody may be writing."""
    uri = path.resolve().as_uri()
    wal = wal_of(path)
    if not wal.exists() or wal.stat().st_size == 0:
        return sqlite3.connect(f"{uri}?immutable=1", uri=True)
    without_locks = "win32-none" if os.name == "nt" else "unix-none"
    connection = sqlite3.connect(f"{uri}?mode=ro&vfs={without_locks}", uri=True)
    # In this mode SQLite keeps the log's index in memory, and not in a file.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


class Snapshot:
    """A snapshot is a copy of a database in memory, which all threads can read."""

    def __init__(self, path: Path) -> None:
        self._uri = f"file:{os.urandom(8).hex()}?mode=memory&cache=shared"
        self._threads = threading.local()
        # The copy lasts as long as any connection to it does.
        self._keeper = self.connect()
        with closing(connect_without_writing(path)) as source:
            source.backup(self._keeper)

    @property
    def reader(self) -> sqlite3.Connection:
        """This is the calling thread's connection. It refuses to change the copy."""
        if not hasattr(self._threads, "reader"):
            self._threads.reader = self.connect()
            self._threads.reader.row_factory = sqlite3.Row
            self._threads.reader.execute("PRAGMA query_only = ON")
        return self._threads.reader

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._uri, uri=True, isolation_level=None)
