"""Shares something scarce, such as sockets or memory, between workflows and their runs."""

import asyncio
from collections import Counter, deque
from collections.abc import Hashable
from typing import TypeVar

_FIRST_CLAIM_RATIO = 3

T = TypeVar("T")


class Budget:
    """A workflow may hold as much as remains free, which is half if it is alone.

    For a run that has no other claim it may hold three times that, so that a few busy runs do not
    stall their own workflow. A workflow that holds nothing never waits. A budget that
    `is_firm` makes neither exception, so its total is never passed.
    """

    def __init__(self, total: int, *, is_firm: bool = False) -> None:
        self._free = total
        self._is_firm = is_firm
        self._held = Counter[Hashable]()
        self._claims = Counter[str]()
        """By run, whether they are held or waiting."""
        self._queues: dict[tuple[Hashable, bool], deque[tuple[int, asyncio.Future[None]]]] = {}

    async def take(self, workflow: Hashable, run: str, amount: int) -> None:
        line = workflow, run not in self._claims
        self._claims[run] += 1
        if line not in self._queues and self._try_to_take(*line, amount):
            return
        granted = asyncio.Future[None]()
        self._queues.setdefault(line, deque()).append((amount, granted))
        try:
            await granted
        except asyncio.CancelledError:
            self.give_back(workflow, run, 0 if granted.cancelled() else amount)
            raise

    def give_back(self, workflow: Hashable, run: str, amount: int) -> None:
        self._free += amount
        _subtract(self._held, workflow, amount)
        _subtract(self._claims, run, 1)
        for line in sorted(self._queues, key=lambda line: self._held[line[0]]):
            queue = self._queues[line]
            while queue and (queue[0][1].cancelled() or self._try_to_take(*line, queue[0][0])):
                if not (granted := queue.popleft()[1]).cancelled():
                    granted.set_result(None)
            if not queue:
                del self._queues[line]

    def _try_to_take(self, workflow: Hashable, is_first: bool, amount: int) -> bool:
        held, left = self._held[workflow], self._free - amount
        ratio = _FIRST_CLAIM_RATIO if is_first and not self._is_firm else 1
        if (held or self._is_firm) and held + amount > left * ratio:
            return False
        self._held[workflow], self._free = held + amount, left
        return True


def _subtract(counts: Counter[T], key: T, amount: int) -> None:
    counts[key] -= amount
    if not counts[key]:
        del counts[key]


class Claim:
    """Holds a part of a budget for the length of an `async with`."""

    def __init__(self, budget: Budget, workflow: Hashable, run: str, amount: int = 1) -> None:
        self._budget, self._terms = budget, (workflow, run, amount)

    async def __aenter__(self) -> None:
        await self._budget.take(*self._terms)

    async def __aexit__(self, *_: object) -> None:
        self._budget.give_back(*self._terms)
