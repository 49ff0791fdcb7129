"""This module replaces a damaged database with one that holds all that is readable.

Journal rows keep their stamps and clocks. To sync, a lost row is therefore only a row
that this copy lacks, and it comes back from any copy that sends it.
"""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from survey.durable import copy_durably, sync_folder, why_unwritable
from survey.errors import Unwritable
from survey.records.current import models_by_preference
from survey.records.database import Database, is_damage, placeholders, write_lock
from survey.records.entries import KINDS, AboutFrame
from survey.records.folder import SurveyFolder
from survey.records.journal import JournalRow
from survey.records.pages import Value, readable_rows
from survey.records.snapshot import connect_without_writing, wal_of

LOCAL_TABLES = {
    "local": "this copy's own state, such as the plot at which capture goes on",
    "photos": "which photos were synced or freed; those that are here are sent again",
    "tokens": "who may use this hub; pair them again with `survey hub`",
    "own_edits": "which edits were made here; name the edit to `survey edit undo`",
}
"""These tables cannot be derived from the journal. Each comes with what it holds."""
MAX_NAMED_FRAMES = 20


@dataclass(slots=True)
class Salvage:
    """This says what a salvage saved and what it could not."""

    damaged_file: str | None
    """The damaged database is kept at this path, unless it was missing."""
    rows: int = 0
    """This many journal rows were saved."""
    lost: list[str] = field(default_factory=list)


def salvage(folder: Path) -> Salvage:
    """Salvage a survey's database. An interruption leaves it as it was."""
    path = folder / "survey.db"
    try:
        with (
            write_lock(path),
            TemporaryDirectory(prefix=".salvage-", dir=folder) as scratch,
        ):
            damaged = keep_damaged(path) if path.exists() else None
            fresh = SurveyFolder(Path(scratch), create=True)
            with closing(fresh.db):
                outcome = _fill(fresh, damaged)
            _replace(path, fresh.db.path)
    except (sqlite3.OperationalError, OSError) as error:
        cause = why_unwritable(folder, error)
        if cause:
            raise Unwritable(
                f"{folder} cannot be salvaged: {cause}; copy it to another disk"
            ) from error
        raise
    return outcome


def keep_damaged(path: Path) -> Path:
    """Copy a database and its log to a name that is not taken, and return that."""
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    copy_durably(path, kept)
    if wal_of(path).exists():
        copy_durably(wal_of(path), wal_of(kept))
    return kept


def _fill(fresh: SurveyFolder, damaged: Path | None) -> Salvage:
    """Fill an empty survey with all that can be read from a damaged database."""
    outcome = Salvage(str(damaged) if damaged else None)
    with fresh.db.transaction():
        if damaged:
            outcome.rows = _copy_journal(damaged, fresh.db)
        if damaged and damaged.stat().st_size > 0:
            outcome.lost += _lost_rows(damaged, fresh.db)
            outcome.lost += _copy_local_tables(damaged, fresh.db)
        elif outcome.rows:
            outcome.lost.append("all but the latest records, as the file was empty")
        else:
            outcome.lost.append("every record, as the file was empty or missing")
        if outcome.rows == 0:
            outcome.lost.append(
                "which survey this is; if the next sync is refused, add --join once"
            )
        fresh.rebuild()
        _match_local_state(fresh)
    return outcome


def _copy_journal(damaged: Path, db: Database) -> int:
    """Copy each sound journal row to the position that it had, and count them."""
    sql = """
        INSERT OR IGNORE INTO journal (position, writer, seq, clock, kind, key, body)
        VALUES (?, ?, ?, ?, ?, ?, ?)"""
    for position, values in readable_rows(damaged):
        row = _as_journal_row(values)
        if row:
            db.execute(sql, [position, *row])
    return db.value("SELECT count(*) FROM journal")


def _as_journal_row(values: list[Value]) -> JournalRow | None:
    """Return a journal row that sync would accept, or None for any other values."""
    match values:
        case [None, str(writer), int(seq), int(clock), str(kind), str(key), str(body)]:
            with suppress(KeyError, ValidationError):
                has_stamp = re.fullmatch("[0-9a-f]{16}", writer) and seq > 0
                if has_stamp and KINDS[kind].model_validate_json(body).key == key:
                    return JournalRow(writer, seq, clock, kind, key, body)
    return None


def _lost_rows(damaged: Path, db: Database) -> list[str]:
    """Describe the journal rows that were not saved, from what the indexes say."""
    saved = {position for (position,) in db.execute("SELECT position FROM journal")}
    kinds, all_kinds = _indexed(damaged, "kind")
    keys, all_keys = _indexed(damaged, "key")
    # Rows are only ever added, so their positions have no gaps.
    last = max(saved, default=0)
    lost = sorted({*range(1, last + 1), *kinds, *keys} - saved)

    by_kind = Counter(kinds.get(position, "unknown") for position in lost)
    losses = [f"{rows:,} record(s) of kind {kind}" for kind, rows in by_kind.items()]
    about_frames = {
        name for name, kind in KINDS.items() if issubclass(kind, AboutFrame)
    }
    frames = {
        keys[at][:12] for at in lost if at in keys and kinds.get(at) in about_frames
    }
    if frames:
        named = ", ".join(sorted(frames)[:MAX_NAMED_FRAMES])
        losses.append(f"records of {len(frames):,} frame(s), among them {named}")
    if by_kind.keys() & {"site", "plot", "species"}:
        losses.append("part of the plot list or species table; import them again")
    if "model" in by_kind:
        losses.append("perhaps the choice of model; see `survey model show`")
    last_row, found = _select(damaged, "SELECT max(position) FROM journal")
    if not (all_kinds or all_keys or (found and last_row[0][0] == last)):
        losses.append(
            "perhaps the latest records; the damage hides how many there were"
        )
    return losses


def _indexed(damaged: Path, column: str) -> tuple[dict[int, str], bool]:
    """Map positions to a column by its index alone, and tell whether that is whole."""
    sql = f"SELECT position, {column} FROM journal INDEXED BY journal_by_{column}"
    rows, whole = _from_both_ends(damaged, sql, column)
    return {position: str(value) for position, value in rows}, whole


def _copy_local_tables(damaged: Path, db: Database) -> Iterator[str]:
    """Copy what is readable of the local tables, and describe what is not."""
    names, all_names = _select(damaged, "SELECT name FROM sqlite_master")
    for table, content in LOCAL_TABLES.items():
        if all_names and (table,) not in names:
            continue  # The file is of an earlier format.
        # The first column of each is its primary key.
        rows, whole = _from_both_ends(damaged, f"SELECT * FROM {table}", "1")
        for row in rows:
            sql = f"INSERT OR IGNORE INTO {table} VALUES ({placeholders(row)})"
            db.execute(sql, row)
        if not whole:
            yield f"some or all of {content}"
    db.execute("DELETE FROM local WHERE NOT json_valid(value)")


def _from_both_ends(damaged: Path, sql: str, order: str) -> tuple[list[Any], bool]:
    """Return the rows before and after any damage, and whether there was none."""
    rows, whole = _select(damaged, f"{sql} ORDER BY {order}")
    if not whole:
        rows += _select(damaged, f"{sql} ORDER BY {order} DESC")[0]
    return rows, whole


def _select(damaged: Path, sql: str) -> tuple[list[Any], bool]:
    """Return a query's rows up to the first fault, and whether there was none."""
    rows: list[Any] = []
    try:
        with closing(connect_without_writing(damaged)) as connection:
            # This lets SQLite read a file that is cut short, or whose schema is bad.
            connection.execute("PRAGMA writable_schema = ON")
            rows.extend(connection.execute(sql))
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return rows, False
    return rows, True


def _match_local_state(fresh: SurveyFolder) -> None:
    """Make the local state agree with the journal rows that were saved."""
    sql = (
        "SELECT json_extract(body, '$.demo') FROM journal WHERE kind = 'frame' LIMIT 1"
    )
    for (demo,) in fresh.db.execute(sql).fetchall():
        fresh.local.demo = bool(demo)
    if not fresh.frame(fresh.local.last_frame or ""):
        fresh.local.last_frame = None
    if fresh.local.hub_model not in [
        model.id for model in models_by_preference(fresh.db)
    ]:
        # The next sync then installs the hub's model again.
        fresh.local.hub_model = None


def _replace(path: Path, fresh: Path) -> None:
    """Put a closed database in the place of the damaged one.

    Where SQLite can, it does that as one commit, which a running hub then sees.
    """
    try:
        with (
            closing(sqlite3.connect(fresh)) as source,
            closing(sqlite3.connect(path)) as target,
        ):
            source.backup(target)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        wal_of(path).unlink(missing_ok=True)
        path.with_name(f"{path.name}-shm").unlink(missing_ok=True)
        fresh.replace(path)
    sync_folder(path.parent)
