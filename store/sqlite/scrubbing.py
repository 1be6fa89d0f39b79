"""Wipes the copies of deleted rows that `secure_delete` misses, while others go on writing.

`secure_delete` zeroes a row where it lies when it is deleted, and every page that is freed. But
when SQLite balances a B-tree, it rebuilds pages without clearing the gap between their cell
pointers and their cells. A row that has moved can leave a copy there, which outlives the row.

No SQL reaches that gap, short of a VACUUM, which locks the database for as long as it takes to
rewrite all of it. SQLite never reads the gap, so it is zeroed here in the file itself, a few pages
at a time. The layout is that of https://www.sqlite.org/fileformat.html, sections 1.6 and 1.8.

This module runs as a program of its own. If a process closes any descriptor of a database, it
loses the POSIX locks of all its connections to it.
"""

import os
import sqlite3
import struct
import sys
import time
from pathlib import Path

from ..interface import StoreError
from . import upkeep
from .connecting import connect
from .locks import Locks

STEP_S = 0.02
"""For so long it holds the write lock, and then it leaves it to others for half as long."""
READER_PATIENCE_S = 0.05
"""For so long it waits for readers while it holds the write lock."""

_LOCK_BYTE = 2**30
_MAP_ENTRY_BYTES = 5
_MAPPED_AS_TREE = (b"\x01", b"\x05")
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a B-tree's page."""
_page_header = struct.Struct(">BxxHH").unpack_from


class _Pages:
    """The database's file. Use it only while the write-ahead log is empty, and is kept so."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR)
        size, reserved = struct.unpack(">HxxB", os.pread(self._file, 5, 16))
        self._size: int = 65_536 if size == 1 else size
        self._pages_per_map: int = (self._size - reserved) // _MAP_ENTRY_BYTES + 1

    def wipe_gap(self, number: int) -> bool:
        """True if it held anything."""
        if not self._is_of_a_tree(number):
            return False
        page = os.pread(self._file, self._size, self._place(number))
        kind, cells, content = _page_header(page)
        if kind not in _HEADER_BYTES:
            raise StoreError(f"page {number} is damaged")
        start, end = _HEADER_BYTES[kind] + 2 * cells, content or 65_536
        zeroes = bytes(len(gap := page[start:end]))
        if gap != zeroes:
            os.pwrite(self._file, zeroes, self._place(number) + start)
        return gap != zeroes

    def sync(self) -> None:
        os.fsync(self._file)

    def _is_of_a_tree(self, number: int) -> bool:
        """The pointer map says so. The page's own bytes could be a piece of any payload."""
        map_page = number - (number - 2) % self._pages_per_map
        if self._place(map_page) == _LOCK_BYTE:
            map_page += 1
        entry = self._place(map_page) + _MAP_ENTRY_BYTES * (number - map_page - 1)
        return number > map_page and os.pread(self._file, 1, entry) in _MAPPED_AS_TREE

    def _place(self, number: int) -> int:
        return (number - 1) * self._size


def wipe(path: Path, patience_s: float, step_s: float = STEP_S) -> None:
    """From the last page to the first, since shrinking the file moves pages towards its start."""
    pages, locks, connection = _Pages(path), Locks(path), connect(path, writable=True).conn
    number, gives_up_at = sys.maxsize, time.monotonic() + patience_s
    while number > 1:
        with locks.writing(patience_s):
            if _hold_file_still(connection, path):
                number = _step(connection, pages, number, step_s)
                gives_up_at = time.monotonic() + patience_s
            elif time.monotonic() > gives_up_at:
                raise StoreError("a long reader keeps its write-ahead log in use")
        time.sleep(step_s / 2)


def _hold_file_still(connection: sqlite3.Connection, path: Path) -> bool:
    """Begins a transaction in which the file has every commit, and not even a stranger's
    connection can change it. False if it cannot do so now."""
    if not upkeep.empty_wal(connection, READER_PATIENCE_S):
        return False
    connection.execute("begin immediate")
    if path.with_name(f"{path.name}-wal").stat().st_size:
        connection.rollback()
    return connection.in_transaction


def _step(connection: sqlite3.Connection, pages: _Pages, number: int, step_s: float) -> int:
    """Ends the transaction, and returns the page to go on with."""
    query = "select * from pragma_page_count, pragma_auto_vacuum, pragma_user_version"
    count, has_map, version = connection.execute(query).fetchone()
    if not has_map:
        raise StoreError("its auto_vacuum has been turned off. Set it to incremental, and vacuum")
    number, ends_at, has_wiped = min(number, count), time.monotonic() + step_s, False
    while number > 1 and time.monotonic() < ends_at:
        has_wiped |= pages.wipe_gap(number)
        number -= 1
    if has_wiped:
        pages.sync()
        # A commit makes other connections drop their cached pages, which they might write back.
        connection.execute(f"pragma user_version = {version}")
    connection.commit()
    return number


if __name__ == "__main__":
    try:
        wipe(Path(sys.argv[1]), float(sys.argv[2]))
    except (StoreError, sqlite3.Error, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # closing its connection could checkpoint, which needs the write lock
