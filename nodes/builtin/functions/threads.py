"""The threads in which sync functions run."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

MAX_THREADS = 100
"""For each function, so that one that is slow, or waits for another, holds up no other."""

_Job = tuple[Callable[[], Any], Callable[[Any], None]]


class Threads:
    """A `ThreadPoolExecutor` would keep the process alive while a function hangs."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._idle = 0
        self._is_closed = False
        self._rooms: dict[str, asyncio.Semaphore] = {}

    def room_for(self, function: str, at_least: int) -> asyncio.Semaphore:
        if function not in self._rooms:
            self._rooms[function] = asyncio.Semaphore(max(MAX_THREADS, at_least))
        return self._rooms[function]

    def start(self, work: Callable[[], Any], on_done: Callable[[Any], None]) -> None:
        """`work` must not raise. `on_done` gets its result, on the event loop."""
        if self._idle:
            self._idle -= 1
        else:
            threading.Thread(target=self._serve, name="stepfold-step", daemon=True).start()
        self._jobs.put((work, on_done))

    async def close(self) -> None:
        self._is_closed = True
        self._jobs.put(None)

    def _serve(self) -> None:
        while not self._is_closed and (job := self._jobs.get()):
            done = partial(self._finish, job[1], job[0]())
            with suppress(RuntimeError):  # the loop may have been closed
                self._loop.call_soon_threadsafe(done)
            del job, done
        if self._is_closed:
            self._jobs.put(None)  # for the next thread

    def _finish(self, on_done: Callable[[Any], None], result: object) -> None:
        if self._idle < MAX_THREADS:
            self._idle += 1
        else:
            self._jobs.put(None)
        on_done(result)
