"""The payloads that a run has written, until they are in the store."""

from collections.abc import Mapping

from ..engine.data import Digest
from ..engine.errors import Refusal
from ..store.interface import Store, StoreError
from ..store.rows import Body
from ..store.spool import Spool

MAX_IN_MEMORY_BYTES = 4 * 1024 * 1024
MAX_WITHOUT_DISK_BYTES = 256 * 1024 * 1024
"""Of one payload. While the disk is full, so much waits in memory, and no work is done twice."""


class Unfinished(dict[Digest, Body]):
    """The pieces of a payload that is being written. If that is given up, none is stored."""

    in_memory_bytes = 0
    spool: Spool | None = None
    """It keeps to one, though the run begins another at each commit."""


class Unsaved(dict[Digest, Body]):
    """Beyond a few megabytes they wait in a temporary file. Any thread may add to it."""

    _in_memory_bytes = 0
    _spool: Spool | None = None

    def add(
        self, digest: Digest, stored: bytes, store: Store, unfinished: Unfinished | None = None
    ) -> None:
        """A piece of an unfinished payload is added to that."""
        into = self if unfinished is None else unfinished
        if digest in self or digest in into:
            return
        # A payload has a count of its own, since each commit of the run may reset the other.
        own_bytes = 0 if unfinished is None else unfinished.in_memory_bytes
        if max(self._in_memory_bytes, own_bytes) + len(stored) > MAX_IN_MEMORY_BYTES:
            self._spool = spool = self._spool or Spool(store.files())
            if unfinished is not None:
                unfinished.spool = spool = unfinished.spool or spool
            try:
                into[digest] = spool.add(stored)
                return
            except StoreError as error:
                if own_bytes > MAX_WITHOUT_DISK_BYTES:
                    raise Refusal(f"The disk has no room for this data: {error}") from None
        self._in_memory_bytes += len(stored)
        if unfinished is not None:
            unfinished.in_memory_bytes += len(stored)
        into[digest] = stored

    def drop(self, saved: Mapping[Digest, Body]) -> None:
        for digest in saved:
            if isinstance(body := self.pop(digest, None), bytes):
                self._in_memory_bytes -= len(body)
        if saved:
            self._spool = None  # so that the file is gone once those that are in it are
        if not self:
            self._in_memory_bytes = 0
