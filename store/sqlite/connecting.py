"""Opens a database file, once it is known to be ours and of a format that we can read."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database

from ...engine.data import Millis
from ...engine.errors import Refusal
from ..formats import check_known
from . import schema
from .locks import Locks
from .upkeep import WAL_STEP_BYTES

SETUP_PATIENCE_S = 10
CACHE_KB = 16_000
"""A long run's payloads lie all over their index, which SQLite's 2 MB would not hold."""
OLDEST_SQLITE = (3, 32)
"""The first with `iif`, which a Merge node's query may be translated to."""


def connect(path: Path, *, writable: bool) -> Database:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={'rw' if writable else 'ro'}",
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )
    if writable:
        connection.execute("pragma synchronous = full")
        connection.execute("pragma fullfsync = on")  # on macOS, plain fsync stops at the drive
        connection.execute("pragma secure_delete = on")
        connection.execute(f"pragma cache_size = -{CACHE_KB}")
        connection.execute(f"pragma journal_size_limit = {WAL_STEP_BYTES}")
    return Database(connection, execute_plugins=False)


def format_of(path: Path) -> int:
    """0 for a file that is missing or blank. One that is not ours is refused untouched."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise Refusal(
            f"stepfold needs SQLite {oldest} or later, and this Python has {sqlite3.sqlite_version}"
        )
    if not path.exists():
        return 0
    if path.is_dir():
        raise Refusal(f"{path} is a folder, and a database is a file")
    try:
        with closing(connect(path, writable=False)) as database:
            application, version, tables = database.conn.execute(
                """select application_id, user_version, (select count(*) from sqlite_master)
                from pragma_application_id, pragma_user_version"""
            ).fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise Refusal(f"{path} is not a stepfold database") from None
        raise Refusal(f"cannot read the database {path}: {error}") from None

    if not application and not tables:
        return 0
    if application != schema.APPLICATION_ID:
        raise Refusal(f"{path} is not a stepfold database")
    check_known(version, path)
    return version


def set_up(path: Path, locks: Locks, now: Millis) -> None:
    try:
        path.touch(mode=0o600)
        with locks.writing(SETUP_PATIENCE_S):
            if not format_of(path):  # another process may have been quicker
                path.chmod(0o600)
                with closing(connect(path, writable=True)) as database:
                    # This lets `prune` give space back. It is fixed before the first table exists.
                    database.conn.execute("pragma auto_vacuum = incremental")
                    database.enable_wal()
                    schema.migrate(database, now)
    except (OSError, sqlite3.Error) as error:
        raise Refusal(f"cannot create the database {path}: {error}") from None
