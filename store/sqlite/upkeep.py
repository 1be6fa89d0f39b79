"""Keeps the files small, and rid of what has been deleted. The caller holds the write lock."""

from pathlib import Path
from sqlite3 import Connection

PAGES_PER_SHRINK = 500
WAL_STEP_BYTES = 16 * 1024 * 1024


def be_patient(connection: Connection, patience_s: float) -> None:
    connection.execute(f"pragma busy_timeout = {patience_s * 1000:.0f}")


def shrink(connection: Connection) -> bool:
    """Cuts a few unused pages off the file. True if more are left."""
    # The pragma frees one page at each step, and only a script is sure to be stepped to its end.
    connection.executescript(f"pragma incremental_vacuum({PAGES_PER_SHRINK})")
    return connection.execute("pragma freelist_count").fetchone()[0] > 0


def empty_wal(connection: Connection, patience_s: float) -> bool:
    """False if a reader still needed it after that time."""
    be_patient(connection, patience_s)
    is_busy, _, _ = connection.execute("pragma wal_checkpoint(truncate)").fetchone()
    return not is_busy


class WalBound:
    """SQLite's own checkpoints never wait, so readers that overlap can keep its log growing."""

    def __init__(self, database: Path, patience_s: float) -> None:
        self._patience_s = patience_s
        self._wal = database.with_name(f"{database.name}-wal")
        self._stuck_at_bytes = 0

    def enforce(self, connection: Connection) -> None:
        """A long reader, such as a backup, is waited for only once at each step of growth."""
        size = self._wal.stat().st_size
        if size < self._stuck_at_bytes:
            self._stuck_at_bytes = 0
        if size > self._stuck_at_bytes + WAL_STEP_BYTES:
            self._stuck_at_bytes = 0 if empty_wal(connection, self._patience_s) else size
