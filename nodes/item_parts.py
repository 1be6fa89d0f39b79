"""Picks items from batches of any size, and decodes only the parts that they are in."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import overload

from ..engine.data import Batch
from .sdk.host import Payloads
from .sdk.items import Item


class Parts:
    """Of one batch."""

    __slots__ = ("batches", "starts")

    def __init__(self, batches: Sequence[Batch]) -> None:
        self.batches = batches
        self.starts = [0, *accumulate(part.count for part in self.batches)]

    def number_of(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1


class DecodedParts:
    """Those that one reader is using. It may pick items in any order, so they outlast the cache."""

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


class ItemsInParts(Sequence[Item]):
    """A long list. It keeps each part from which an item was picked, but going through it from the
    start keeps none."""

    def __init__(self, payloads: Payloads, parts: Parts) -> None:
        self._payloads, self._parts, self._decoded = payloads, parts, DecodedParts(payloads)

    def __len__(self) -> int:
        return self._parts.starts[-1]

    def __iter__(self) -> Iterator[Item]:
        for part in self._parts.batches:
            yield from self._payloads.items(part)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        return self._decoded.item(self._parts, position)
