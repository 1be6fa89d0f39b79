"""The payloads that a run has written, until they are in the store."""

from collections.abc import Mapping
from typing import BinaryIO

from ..engine.data import Digest
from ..store.interface import Store
from ..store.rows import Body
from ..store.spool import Spool, file_beside

MAX_IN_MEMORY_BYTES = 4 * 1024 * 1024


def temporary_file(store: Store) -> BinaryIO:
    return file_beside(store.files())


class Unsaved(dict[Digest, Body]):
    """Beyond a few megabytes they wait in a temporary file. Any thread may add to it."""

    _in_memory_bytes = 0
    _spool: Spool | None = None

    def set_aside(self, stored: bytes, store: Store) -> Body:
        """The form in which a payload is to be added."""
        if self._in_memory_bytes + len(stored) <= MAX_IN_MEMORY_BYTES:
            self._in_memory_bytes += len(stored)
            return stored
        self._spool = spool = self._spool or Spool(store.files())
        return spool.add(stored)

    def drop(self, saved: Mapping[Digest, Body]) -> None:
        for digest in saved:
            if isinstance(body := self.pop(digest, None), bytes):
                self._in_memory_bytes -= len(body)
        if not self:
            self._in_memory_bytes, self._spool = 0, None
