"""This module reads table rows straight from the pages of a damaged SQLite file.

SQLite reaches a row through the file's header and the pages above it, so one bad page
can hide every row. Its own `.recover` is not available from Python. The layout is
described at https://www.sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from survey.records.snapshot import wal_of

PAGE_BYTES = 4096
"""This is SQLite's default. The header that states it may be the damaged page."""
TABLE_LEAF = 0x0D
WAL_HEADER_BYTES = 32
WAL_FRAME_HEADER_BYTES = 24
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
"""This is the size of an integer of each serial type."""
CONSTANTS = {0: None, 8: 0, 9: 1}
"""These serial types stand for a value, and take no room."""

Value = int | str | None


def readable_rows(path: Path) -> Iterator[tuple[int, list[Value]]]:
    """Yield the rowid and values of each readable row that holds integers and text.

    The rows are of any table that has rowids, in no order, and may repeat.
    """
    with path.open("rb") as file:
        pages = _Pages(file, _committed_pages(wal_of(path)))
        in_file = range(1, path.stat().st_size // PAGE_BYTES + 1)
        for number in {*in_file, *pages.logged}:
            page = pages.read(number)
            for offset in _cell_offsets(page):
                with suppress(ValueError, IndexError):
                    rowid, record = _cell(pages, page, offset)
                    yield rowid, _values(record)


class _Pages:
    """These are a database's pages, as its write-ahead log has last left them."""

    def __init__(self, file: BinaryIO, logged: dict[int, bytes]) -> None:
        self.file = file
        self.logged = logged

    def read(self, number: int) -> bytes:
        """Return a page. They are numbered from 1."""
        if number in self.logged:
            return self.logged[number]
        self.file.seek((number - 1) * PAGE_BYTES)
        return self.file.read(PAGE_BYTES)


def _committed_pages(wal: Path) -> dict[int, bytes]:
    """Return the last committed version of each page in a write-ahead log."""
    data = wal.read_bytes() if wal.exists() else b""
    current_salt = data[16:24]
    frame_bytes = WAL_FRAME_HEADER_BYTES + PAGE_BYTES
    committed: dict[int, bytes] = {}
    pending = {}
    for start in range(WAL_HEADER_BYTES, len(data) - frame_bytes + 1, frame_bytes):
        number, ends_commit, salt = struct.unpack_from(">II8s", data, start)
        # A frame with another salt is left over from an earlier use of the file.
        if salt == current_salt:
            pending[number] = data[start + WAL_FRAME_HEADER_BYTES : start + frame_bytes]
            if ends_commit:
                committed.update(pending)
                pending.clear()
    return committed


def _cell_offsets(page: bytes) -> list[int]:
    """Return where each row of a table's leaf page starts. Other pages have none."""
    if page[0] != TABLE_LEAF:
        return []
    cells = int.from_bytes(page[3:5], "big")
    pointers = range(8, min(8 + 2 * cells, PAGE_BYTES), 2)
    return [int.from_bytes(page[start : start + 2], "big") for start in pointers]


def _cell(pages: _Pages, page: bytes, offset: int) -> tuple[int, bytes]:
    """Return a row's rowid and record, which may go on in a chain of overflow pages."""
    size, offset = _varint(page, offset)
    rowid, offset = _varint(page, offset)
    end = offset + _bytes_on_leaf(size)
    record = bytearray(page[offset:end])
    next_page = int.from_bytes(page[end : end + 4], "big")
    visited = set()
    while len(record) < size:
        if next_page == 0 or next_page in visited:
            raise ValueError("the chain of overflow pages is broken")
        visited.add(next_page)
        overflow = pages.read(next_page)
        next_page = int.from_bytes(overflow[:4], "big")
        record += overflow[4:]
    return rowid, bytes(record[:size])


def _bytes_on_leaf(size: int) -> int:
    """Return how much of a record is on its leaf page, by the format's own formula."""
    most = PAGE_BYTES - 35
    if size <= most:
        return size
    least = (PAGE_BYTES - 12) * 32 // 255 - 23
    filling_the_overflow = least + (size - least) % (PAGE_BYTES - 4)
    return filling_the_overflow if filling_the_overflow <= most else least


def _values(record: bytes) -> list[Value]:
    """Decode a record, whose header gives the serial type of each value."""
    header_end, offset = _varint(record, 0)
    start = header_end
    values: list[Value] = []
    while offset < header_end:
        serial_type, offset = _varint(record, offset)
        if serial_type in CONSTANTS:
            end = start
            values.append(CONSTANTS[serial_type])
        elif serial_type in INTEGER_BYTES:
            end = start + INTEGER_BYTES[serial_type]
            values.append(int.from_bytes(record[start:end], "big", signed=True))
        elif serial_type >= 13 and serial_type % 2 == 1:
            end = start + (serial_type - 13) // 2
            values.append(record[start:end].decode())
        else:
            raise ValueError("the value is neither an integer nor text")
        start = end
    if start != len(record):
        raise ValueError("the values do not fill the record")
    return values


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return the number of up to 56 bits at an offset, and the offset after it."""
    number = 0
    for position in range(offset, offset + 8):
        number = (number << 7) | (data[position] & 0x7F)
        if data[position] < 0x80:
            return number, position + 1
    raise ValueError("the number is too large")
