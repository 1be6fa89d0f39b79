"""Work that goes on in the background, and ends with whatever has started it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks(set[asyncio.Task[Any]]):
    """Those that are under way. The event loop itself would let them be collected."""

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.add(task := asyncio.create_task(work))
        task.add_done_callback(self.discard)
        return task

    def cancel(self) -> None:
        for task in self:
            task.cancel()

    async def close(self) -> None:
        await cancel_and_wait(*self)


async def cancel_and_wait(*tasks: asyncio.Future[Any] | None) -> None:
    """Returns once they have ended, in whatever way."""
    for task in (given := [*filter(None, tasks)]):
        task.cancel()
    await asyncio.gather(*given, return_exceptions=True)
