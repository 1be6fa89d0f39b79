"""What the bodies of all requests in flight may take together, of memory and of the disk.

Both follow one rule: nobody may take more than they leave. So however many large bodies come, there
is room for a smaller one.
"""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..nodes.builtin.web.listening import Rejection

PATIENCE_S = 10
SPARE_DISK_BYTES = 100 * 1024 * 1024
"""It is left for the logs of the runs that are under way."""

RETRY_AFTER = {"retry-after": "1"}

Release = Callable[[], None]


class MemoryBudget:
    """Bodies of about the same weight at the same door form a group, and the rule holds for each
    group. So a flood at one workflow leaves room for the others, and for its own lighter bodies."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._free = capacity
        self._held = Counter[Hashable]()
        self._waiting: dict[asyncio.Future[None], tuple[Hashable, int]] = {}

    async def take(self, door: Hashable, weight: int) -> Release:
        """Waits for room, or raises `Rejection`. Call the result once, to give the room back."""
        # One that is too heavy for the rule would never fit. It goes as the only one of its group.
        weight = min(weight, self._capacity // 3)
        group = door, weight.bit_length() // 3
        if not self._take(group, weight):
            await self._wait(group, weight)
        return partial(self._give_back, group, weight)

    def _take(self, group: Hashable, weight: int) -> bool:
        if self._held[group] + weight > self._free - weight:
            return False
        self._held[group] += weight
        self._free -= weight
        return True

    async def _wait(self, group: Hashable, weight: int) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting[turn] = group, weight
        try:
            await asyncio.wait([turn], timeout=PATIENCE_S)
        except asyncio.CancelledError:
            if turn.done():
                self._give_back(group, weight)
            raise
        finally:
            self._waiting.pop(turn, None)
        if not turn.done():
            raise Rejection(503, "The server has too many large requests now", RETRY_AFTER)

    def _give_back(self, group: Hashable, weight: int) -> None:
        self._free += weight
        self._held -= Counter({group: weight})
        for turn, wanted in list(self._waiting.items()):
            if self._take(*wanted):
                del self._waiting[turn]
                turn.set_result(None)


class DiskBudget:
    """For bodies that wait in temporary files. Its capacity is whatever the disk has free."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        """None is the system's folder for temporary files."""
        self.held = 0

    def check_room(self, file: int, size: int) -> None:
        """For a body that has grown to that size. Storing a body takes two more copies of it."""
        with suppress(OSError):
            disk = os.fstatvfs(file)
            needed = SPARE_DISK_BYTES + 2 * self.held + size
            if disk.f_blocks and disk.f_bavail * disk.f_frsize < needed:
                raise no_room()


def no_room() -> Rejection:
    return Rejection(503, "The server has no room for the body now", RETRY_AFTER)
