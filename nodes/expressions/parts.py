"""Picks items from batches of any size, and decodes only the parts that they are in."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ...engine.data import Batch
from ..sdk.host import Payloads
from ..sdk.items import Item


class Parts:
    """Of one batch."""

    __slots__ = ("batches", "starts")

    def __init__(self, payloads: Payloads, batch: Batch) -> None:
        self.batches = payloads.parts(batch)
        self.starts = [0, *accumulate(part.count for part in self.batches)]

    def number_of(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1


class DecodedParts:
    """Those that one node is reading. It may pick items in any order, so they outlast the cache."""

    def __init__(self, payloads: Payloads) -> None:
        self._payloads = payloads
        self._used: dict[Batch, Sequence[Item]] = {}
        self._used_before: dict[Batch, Sequence[Item]] = {}

    def items(self, part: Batch) -> Sequence[Item]:
        if (items := self._used.get(part)) is None:
            items = self._used_before.pop(part, None) or self._payloads.items(part)
            self._used[part] = items
        return items

    def item(self, parts: Parts, position: int) -> Item:
        number = parts.number_of(position)
        return self.items(parts.batches[number])[position - parts.starts[number]]

    def drop_unused(self) -> None:
        """Those not read since the last call. They go one by one, so other threads get turns."""
        while self._used_before:
            self._used_before.popitem()
        self._used, self._used_before = {}, self._used

    def __len__(self) -> int:
        return len(self._used) + len(self._used_before)
