"""The pool of child processes that run JavaScript."""

import asyncio
from collections import deque

from ..sdk.errors import NodeError
from .process import Process

QUICK_PROCESSES = 3
"""So many are kept free of slow jobs while others wait."""

IDLE_PROCESSES = 1
"""So many stay alive when there is no work, since starting one takes a third of a second."""

MAX_PROCESSES = 32
MAX_CODE_JOBS = 24
"""Code may hold its process for long. The processes above this number are left to expressions."""

SLOW_SECONDS = 0.05
IDLE_SECONDS = 60.0


class Sandbox:
    """A job has a process to itself, so that killing the process harms no other job."""

    def __init__(self) -> None:
        self.code_slots = asyncio.Semaphore(MAX_CODE_JOBS)
        self._loop = asyncio.get_running_loop()
        self._processes: set[Process] = set()
        self._starting: set[asyncio.Task[None]] = set()
        self._idle: dict[Process, float] = {}
        self._busy: dict[Process, float] = {}
        """Each with the time since which it has been so."""
        self._waiters: deque[asyncio.Future[Process]] = deque()
        self._review: asyncio.TimerHandle | None = None

    async def acquire(self) -> Process:
        while self._idle:
            process, _ = self._idle.popitem()
            if process.alive:
                self._busy[process] = self._loop.time()
                return process
        waiter: asyncio.Future[Process] = self._loop.create_future()
        self._waiters.append(waiter)
        if self._review is None or len(self._waiters) == 1:
            self._resize()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled() and not waiter.exception():
                self.release(waiter.result())
            raise

    def release(self, process: Process) -> None:
        self._busy.pop(process, None)
        if not process.alive:
            return
        if waiter := self._next_waiter():
            self._busy[process] = self._loop.time()
            waiter.set_result(process)
        else:
            self._idle[process] = self._loop.time()

    async def close(self) -> None:
        await asyncio.gather(*self._starting)
        if self._review:
            self._review.cancel()
        for process in self._processes:
            process.kill()
        await asyncio.gather(*(process.gone for process in self._processes))

    def _next_waiter(self) -> asyncio.Future[Process] | None:
        while self._waiters:
            if not (waiter := self._waiters.popleft()).done():
                return waiter
        return None

    def _resize(self) -> None:
        """Starts processes while jobs wait behind slow ones, and ends those long unused."""
        now = self._loop.time()
        quick = sum(now - since < SLOW_SECONDS for since in self._busy.values())
        wanted = min(
            len(self._waiters), QUICK_PROCESSES - quick, MAX_PROCESSES - len(self._busy)
        ) - len(self._starting)
        for _ in range(wanted):
            task = self._loop.create_task(self._start())
            self._starting.add(task)
            task.add_done_callback(self._starting.discard)
        for process, since in list(self._idle.items())[:-IDLE_PROCESSES]:
            if now - since >= IDLE_SECONDS:
                process.kill()
                del self._idle[process]

        if self._review:
            self._review.cancel()
            self._review = None
        if self._waiters:
            self._review = self._loop.call_later(SLOW_SECONDS, self._resize)
        elif len(self._processes) > IDLE_PROCESSES:
            self._review = self._loop.call_later(IDLE_SECONDS, self._resize)

    async def _start(self) -> None:
        try:
            process = Process()
            self._processes.add(process)
            process.gone.add_done_callback(lambda _: self._processes.discard(process))
            await process.connect()
        except (NodeError, OSError) as error:
            if waiter := self._next_waiter():
                waiter.set_exception(NodeError(f"JavaScript could not be started: {error}"))
        else:
            self.release(process)
