"""What the bodies of all requests in flight may take together, of memory and of the disk.

Both follow one rule: nobody may take more than they leave. So however many large bodies come, there
is room for a smaller one.
"""

import asyncio
import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..nodes.builtin.web.listening import Rejection
from ..nodes.sdk.budget import Budget

PATIENCE_S = 10
SPARE_DISK_BYTES = 100 * 1024 * 1024
"""It is left for the logs of the runs that are under way."""

_NO_RUN = ""

Release = Callable[[], None]


class MemoryBudget:
    """Bodies of about the same weight at the same door form a group, and the rule holds for each
    group. So a flood at one workflow leaves room for the others, and for its own lighter bodies."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._budget = Budget(capacity, is_firm=True)

    async def take(self, door: Hashable, weight: int) -> Release:
        """Waits for room, or raises `Rejection`. Call the result once, to give the room back."""
        # One that is too heavy for the rule would never fit. It goes as the only one of its group.
        weight = min(weight, self._capacity // 3)
        claim = (door, weight.bit_length() // 3), _NO_RUN, weight
        try:
            async with asyncio.timeout(PATIENCE_S):
                await self._budget.take(*claim)
        except TimeoutError:
            raise Rejection(503, "The server has too many large bodies now") from None
        return partial(self._budget.give_back, *claim)


class DiskBudget:
    """For bodies that wait in temporary files. Its capacity is whatever the disk has free."""

    def __init__(self, beside: Sequence[Path]) -> None:
        self.beside = beside
        self.held = 0

    def check_room(self, file: int, size: int) -> None:
        """For a body that has grown to that size. Storing a body takes two more copies of it."""
        with suppress(OSError):
            disk = os.fstatvfs(file)
            needed = SPARE_DISK_BYTES + 2 * self.held + size
            if disk.f_blocks and disk.f_bavail * disk.f_frsize < needed:
                raise no_room()


def no_room() -> Rejection:
    return Rejection(503, "The server has no room for the body now")
