"""Lists of items that have been decoded, for readers that look at the same ones again and again."""

import threading
from collections import OrderedDict

from ..engine.data import Digest
from ..nodes.sdk.items import Item
from .pieces import Index

CACHE_BYTES = 8 * 1024 * 1024
"""Of JSON, for each run. Decoded, it takes up to ten times as much."""


class ItemCache:
    """Keeps the lists that were used last. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: OrderedDict[Digest, tuple[list[Item] | Index, int]] = OrderedDict()
        self._bytes = 0

    def get(self, digest: Digest) -> list[Item] | Index | None:
        with self._lock:
            if digest not in self._lists:
                return None
            self._lists.move_to_end(digest)
            return self._lists[digest][0]

    def put(self, digest: Digest, items: list[Item] | Index, size: int) -> None:
        with self._lock:
            while self._bytes > CACHE_BYTES:
                self._bytes -= self._lists.popitem(last=False)[1][1]
            if digest not in self._lists:
                self._lists[digest] = items, size
                self._bytes += size
