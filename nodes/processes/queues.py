"""Jobs that wait for a process, in queues that take turns."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import TypeVar

Key = TypeVar("Key")
Given = TypeVar("Given")


class Queues(dict[Key, deque[asyncio.Future[Given]]]):
    """The queue that was served longest ago comes first. None is empty."""

    async def wait(
        self, key: Key, on_first: Callable[[], None], give_back: Callable[[Given], None]
    ) -> Given:
        """Calls `on_first` if the queue is new, and `give_back` if it is served but canceled."""
        queue = self.setdefault(key, deque())
        queue.append(waiter := asyncio.Future[Given]())
        if len(queue) == 1:
            on_first()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled() and not waiter.exception():
                give_back(waiter.result())
            raise

    def next_key(self, choose: Callable[[], Key | None]) -> Key | None:
        """Asks until it is given a queue whose first job is still waiting, or None."""
        while (key := choose()) is not None and self[key][0].cancelled():
            self.dequeue(key)
        return key

    def dequeue(self, key: Key) -> asyncio.Future[Given]:
        queue = self.pop(key)
        waiter = queue.popleft()
        if queue:
            self[key] = queue
        return waiter
