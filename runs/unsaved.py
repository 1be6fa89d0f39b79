"""The payloads that a run has written, until they are in the store."""

import os
import threading
import weakref
from collections.abc import Mapping
from functools import partial
from tempfile import TemporaryFile
from typing import BinaryIO

from ..engine.data import Digest
from ..store.interface import Store, StoreError
from ..store.rows import Body, Deferred

MAX_IN_MEMORY_BYTES = 4 * 1024 * 1024


def temporary_file(store: Store) -> BinaryIO:
    """Beside the database if that is a file, since the system's folder may be in memory."""
    return TemporaryFile(dir=next((path.parent for path in store.files()), None))


class Unsaved(dict[Digest, Body]):
    """Beyond a few megabytes they wait in a temporary file. Any thread may add to it."""

    _in_memory_bytes = 0
    _spool: "_Spool | None" = None

    def set_aside(self, stored: bytes, store: Store) -> Body:
        """The form in which a payload is to be added."""
        if self._in_memory_bytes + len(stored) <= MAX_IN_MEMORY_BYTES:
            self._in_memory_bytes += len(stored)
            return stored
        try:
            self._spool = spool = self._spool or _Spool(store)
            return spool.add(stored)
        except OSError as error:
            raise StoreError(f"cannot write a temporary file: {error}") from error

    def drop(self, saved: Mapping[Digest, Body]) -> None:
        for digest in saved:
            if isinstance(body := self.pop(digest, None), bytes):
                self._in_memory_bytes -= len(body)
        if not self:
            self._in_memory_bytes, self._spool = 0, None


class _Spool:
    """A file with no name. It is gone once nothing refers to it, or once the process has ended."""

    def __init__(self, store: Store) -> None:
        self._file = temporary_file(store)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()

    def add(self, data: bytes) -> Deferred:
        with self._lock:
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()
        return Deferred(len(data), partial(self._read, len(data), offset))

    def _read(self, size: int, offset: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)
