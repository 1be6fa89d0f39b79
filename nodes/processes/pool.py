"""A pool of child processes, which is fair between workflows.

A job has a process to itself while it computes. A process is slow to start, so the pool grows only
while jobs wait behind slow ones, and it shrinks when it is idle.

A job may give its process back while it waits for something, and leave its state there. It then
asks for that process as its home, but must be able to go on in any other: its home may have been
killed meanwhile, or be taken up by a slow job.

Two rules keep a workflow with many jobs from stalling the others. A process that comes free goes to
the waiting workflow that holds the fewest. And long jobs never fill the pool: some processes are
left to brief jobs, and some of the places for long jobs are kept for workflows that have none yet.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, Generic, TypeVar, cast

from msgspec import Struct

from ..sdk.tasks import Tasks
from .child import ChildProcess
from .queues import Queues

Process = TypeVar("Process", bound=ChildProcess)

KEPT_SHARE = 1 / 8
"""This share of the places for long jobs, rounded down, is kept for workflows that have none."""


class PoolLimits(Struct, frozen=True):
    max_processes: int
    max_long_jobs: int
    quick_processes: int
    """While jobs wait, the pool grows until so many of its processes are free of slow jobs."""
    slow_s: float
    """A job is slow once it has held its process for so long."""
    idle_s: float
    """A process ends after so long without a job, unless it is the last idle one."""


class Demand(Struct, frozen=True, cache_hash=True, gc=False):
    """What a job asks of the pool."""

    workflow_id: str
    is_long: bool = False
    """The job may hold its process for long."""
    setup: Hashable = None
    """What the process must have been started with."""
    home: ChildProcess | None = None
    """The process that it would like to have again."""
    patience_s: float = 0
    """It takes another once one job has held its home for so long."""


class ProcessPool(Generic[Process]):
    def __init__(self, start: Callable[[Any], Awaitable[Process]], limits: PoolLimits) -> None:
        """`start` is given a demand's setup, and returns a process that is ready."""
        self._start = start
        self._limits = limits
        self._loop = asyncio.get_running_loop()
        self._starting = Tasks()
        self._idle: dict[Process, float] = {}
        self._busy: dict[Process, tuple[Demand, float]] = {}
        """Both hold the time since which the process has been so."""
        self._long_jobs: list[str] = []
        """The workflow of each long job that holds a process."""
        self._waiting = Queues[Demand, Process]()
        self._next_resize: asyncio.TimerHandle | None = None

    async def acquire(self, demand: Demand) -> Process:
        """The caller must release the process, even if it has died."""
        if self._idle and self._has_place(demand) and (process := self._take_idle(demand)):
            return process
        return await self._waiting.wait(demand, self._resize, self.release)

    def release(self, process: Process) -> None:
        demand, _ = self._busy.pop(process)
        if demand.is_long:
            self._long_jobs.remove(demand.workflow_id)
        self._offer(process)

    async def close(self) -> None:
        if self._next_resize:
            self._next_resize.cancel()
        await self._starting.close()
        for process in (*self._idle, *self._busy):
            process.close()

    def _offer(self, process: Process) -> None:
        if process.alive:
            self._idle[process] = self._loop.time()
        self._serve()

    def _serve(self) -> None:
        while self._waiting and self._idle and (demand := self._next_demand(self._can_begin)):
            if idle := self._take_idle(demand):
                self._waiting.dequeue(demand).set_result(idle)

    def _home_of(self, demand: Demand) -> Process | None:
        """The process for which the job waits, if no other will do."""
        home = cast("Process | None", demand.home)
        if home is None or not home.alive:
            return None
        is_taken_up = (
            home in self._busy and self._loop.time() - self._busy[home][1] > demand.patience_s
        )
        return None if is_taken_up else home

    def _idle_for(self, demand: Demand) -> Process | None:
        if home := self._home_of(demand):
            return home if home in self._idle else None
        return next((each for each in reversed(self._idle) if not each.is_full), None)

    def _can_begin(self, demand: Demand) -> bool:
        return self._has_place(demand) and self._idle_for(demand) is not None

    def _needs_any_process(self, demand: Demand) -> bool:
        return self._has_place(demand) and not self._home_of(demand)

    def _take_idle(self, demand: Demand) -> Process | None:
        while process := self._idle_for(demand):
            del self._idle[process]
            if process.alive and process.setup == demand.setup:
                self._busy[process] = demand, self._loop.time()
                if demand.is_long:
                    self._long_jobs.append(demand.workflow_id)
                return process
            process.kill()
        return None

    def _has_place(self, demand: Demand) -> bool:
        """Whether the limit on long jobs lets the job begin."""
        if not demand.is_long:
            return True
        places = self._limits.max_long_jobs
        kept = int(places * KEPT_SHARE) if demand.workflow_id in self._long_jobs else 0
        return len(self._long_jobs) < places - kept

    def _next_demand(self, among: Callable[[Demand], bool]) -> Demand | None:
        return self._waiting.next_key(lambda: self._holding_fewest([*filter(among, self._waiting)]))

    def _holding_fewest(self, demands: list[Demand]) -> Demand | None:
        if len(demands) < 2:
            return demands[0] if demands else None
        held = Counter(demand.workflow_id for demand, _ in self._busy.values())
        return min(demands, key=lambda demand: held[demand.workflow_id])

    def _resize(self) -> None:
        """Starts processes while jobs wait behind slow ones, and ends those long unused."""
        limits, now = self._limits, self._loop.time()
        self._serve()
        if demand := self._next_demand(self._needs_any_process):
            demands = filter(self._needs_any_process, self._waiting)
            jobs = sum(len(self._waiting[each]) for each in demands)
            quick = sum(now - since < limits.slow_s for _, since in self._busy.values())
            room = limits.max_processes - len(self._busy)
            for _ in range(min(jobs, limits.quick_processes - quick, room) - len(self._starting)):
                self._starting.start(self._add_process(demand.setup))
        spare = len(self._starting) + len(self._idle) + len(self._busy) - limits.max_processes
        for rank, (process, since) in enumerate(list(self._idle.items()), 1):
            is_last = process is next(reversed(self._idle))
            if rank <= spare or (now - since >= limits.idle_s and not is_last):
                process.kill()
                del self._idle[process]

        if self._next_resize:
            self._next_resize.cancel()
        if self._waiting or len(self._starting) + len(self._idle) + len(self._busy) > 1:
            delay_s = limits.slow_s if self._waiting else limits.idle_s
            self._next_resize = self._loop.call_later(delay_s, self._resize)

    async def _add_process(self, setup: Hashable) -> None:
        try:
            process = await self._start(setup)
        except Exception as error:
            if demand := self._next_demand(self._needs_any_process):
                self._waiting.dequeue(demand).set_exception(error)
        else:
            self._offer(process)
