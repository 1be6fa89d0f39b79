"""The SQLite file in n8n's data folder. No file there is made or changed by reading it."""

import ctypes
import fcntl
import os
import shutil
import sqlite3
import sys
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ....engine.errors import Refusal
from .database import Database, SignOfLife

_RANGE = [("start", ctypes.c_int64), ("length", ctypes.c_int64), ("pid", ctypes.c_int)]
_KIND = [("type", ctypes.c_short), ("whence", ctypes.c_short)]


class _Lock(ctypes.Structure):
    """C's `struct flock`."""

    _fields_ = _KIND + _RANGE if sys.platform == "linux" else _RANGE + _KIND


class SqliteDatabase(Database):
    MARK, ERROR = "?", sqlite3.Error
    TABLES = "SELECT 'main' AS place, name FROM sqlite_master WHERE type = 'table'"

    def __init__(self, path: Path, connection: sqlite3.Connection, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor
        super().__init__(str(path), connection)

    def sign_of_life(self) -> SignOfLife | None:
        """A connection in WAL mode keeps a lock on the file for as long as it is open. A copy of
        the folder, or another machine, does not show that lock. The write-ahead log tells nothing,
        since n8n leaves it behind."""
        wanted = bytes(_Lock(type=fcntl.F_WRLCK))
        held = _Lock.from_buffer_copy(fcntl.fcntl(self._descriptor, fcntl.F_GETLK, wanted))
        if held.type != fcntl.F_UNLCK:
            holder = f"process {held.pid}" if held.pid > 0 else "another process"
            return SignOfLife(f"{holder} has {self._path} open", is_certain=True)
        if (journal := self._path.with_name("crash.journal")).exists():
            words = f"{journal} exists, which n8n removes when it stops in good order"
            return SignOfLife(words, is_certain=False)
        return None


@contextmanager
def open_sqlite(path: Path) -> Generator[Database]:
    with ExitStack() as stack:
        try:
            # Closing any descriptor of a file drops the process's locks, so this one closes last.
            descriptor = os.open(path, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            connection = sqlite3.connect(
                _address(path.resolve(), stack),
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            stack.enter_context(closing(connection)).execute("BEGIN")
        except (OSError, sqlite3.Error) as error:
            raise Refusal(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
        yield SqliteDatabase(path, connection, descriptor)


def _address(path: Path, stack: ExitStack) -> str:
    """Even a reader makes the write-ahead log and its index if they are missing, and writes to
    the index, unless it is told otherwise."""
    if not _beside(path, "wal").exists():
        return f"{path.as_uri()}?immutable=1"
    if _beside(path, "shm").exists():
        return f"{path.as_uri()}?mode=ro&readonly_shm=1"
    folder = Path(stack.enter_context(TemporaryDirectory()))
    for each in (path, _beside(path, "wal")):
        shutil.copyfile(each, folder / each.name)
    return f"{(folder / path.name).as_uri()}?mode=ro"


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}-{ending}")
