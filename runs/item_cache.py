"""Lists of items that have been decoded, for readers that look at the same ones again and again."""

import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import overload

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


class ItemsInPieces(Sequence[Item]):
    """A long list, of which only the pieces that are looked at are decoded.

    It keeps each piece from which an item was picked, so that items can be picked in any order.
    Going through it from the start keeps none.
    """

    def __init__(self, index: Index, decode: Callable[[Digest], Sequence[Item]]) -> None:
        self._pieces, self._decode = index.pieces, decode
        self._starts = [0, *accumulate(index.counts)]
        self._kept: dict[int, Sequence[Item]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        for piece in self._pieces:
            yield from self._decode(piece)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        piece = bisect_right(self._starts, position) - 1
        if piece not in self._kept:
            self._kept[piece] = self._decode(self._pieces[piece])
        return self._kept[piece][position - self._starts[piece]]
