"""Pretend processes: each has an event loop of its own, and all share one virtual time."""

import asyncio
import math
import os
import selectors
from concurrent.futures import ThreadPoolExecutor

from stepfold.scheduler.runtime import Runtime
from stepfold.scheduler.settings import Intervals, Settings
from stepfold.scheduler.worker import Worker
from stepfold.store import open_store
from stepfold.store.interface import OutOfReach, StoreError
from support.running import NOON

_THREAD = ThreadPoolExecutor(1)

GRACE_S = 2
INTERVALS = Intervals(
    lease_ms=5000, watch_s=1, poll_s=1.5, gather_s=0, linger_ms=3000, snapshot_events=25
)
"""A shorter lease and fewer looks keep a seed short. Snapshots come often enough to be used."""
READS = {"run", "runs", "events", "snapshots", "payload", "record", "records", "inbox", "held"}


class Time:
    """Seconds that only go forward, and a wall clock that can be set."""

    def __init__(self):
        self.seconds = 0.0
        self.offset_ms = NOON

    def now(self):
        return self.offset_ms + math.floor(self.seconds * 1000)

    def alarm(self, at, ring):
        return asyncio.get_running_loop().call_later(min((at - self.now()) / 1000, 1), ring)


class Loop(asyncio.SelectorEventLoop):
    """It takes one turn when it is told to, and says when it wants the next."""

    def __init__(self, process, time):
        self.process, self.clock, self.wanted_at = process, time, 0
        super().__init__(_Selector(self))

    def time(self):
        return self.clock.seconds

    def call_soon(self, *arguments, **options):
        self.wanted_at = 0
        return super().call_soon(*arguments, **options)

    def run_in_executor(self, executor, function, *arguments):
        async def in_turn():
            return _THREAD.submit(function, *arguments).result()  # a node may start a loop there

        return self.create_task(in_turn())

    def take_turn(self):
        self.run_forever()

    def wind_up(self):
        """On a time of its own, so that nobody else waits for it."""
        seconds, self.clock = self.time(), Time()
        self.clock.seconds = seconds
        for task in (tasks := asyncio.all_tasks(self)):
            task.cancel()
        while tasks := [each for each in tasks if not each.done()] or asyncio.all_tasks(self):
            self.take_turn()
            assert self.wanted_at < seconds + 600, "a process does not stop"
            self.clock.seconds = max(self.clock.seconds, self.wanted_at)
        self.close()


class _Selector(selectors.SelectSelector):
    def __init__(self, loop):
        super().__init__()
        self._loop = loop

    def select(self, timeout=None):
        self._loop.wanted_at = math.inf if timeout is None else self._loop.time() + timeout
        self._loop.stop()
        return []


class Process:
    """`stepfold worker`, which can be killed, frozen and stopped."""

    def __init__(self, simulation, name, trying=None):
        self.name, self.loop = name, Loop(self, simulation.time)
        self.is_dead, self.is_ready, self.frozen_until = False, False, 0
        self.is_isolated, self.failed_at = trying is not None, -math.inf
        self.simulation, self._stop = simulation, asyncio.Event()
        self._store = open_store(simulation.db, "write")
        settings = Settings(
            simulation.db,
            permissions=simulation.permissions,
            role="alone" if trying else "shared",
            intervals=INTERVALS,
        )
        self.runtime = Runtime(
            settings, FaultyStore(self, self._store), simulation.time, simulation.random.randbytes
        )
        self.runtime.services.resources.process = self
        self.runtime.listeners.append(self._hear)
        self.loop.set_exception_handler(lambda _, context: self.complain(context))
        self.task = self.loop.create_task(self._try(trying) if trying else self._work())

    @property
    def wanted_at(self):
        return max(self.loop.wanted_at, self.frozen_until)

    def stop(self):
        self.is_ready = False
        self.loop.call_soon(self._stop.set)

    def kill(self):
        """From now on nothing that it does reaches the store or the world."""
        if not self.is_dead:
            self.is_dead, self.is_ready = True, False
            while self._store._locks._held:  # as the kernel would
                os.close(self._store._locks._held.popitem()[1])

    def bury(self):
        self.kill()
        self.loop.wind_up()
        self._store.close()

    def maybe_crash(self, place, times=1):
        """`times` raises the odds, for a place that is seldom passed."""
        if not (self.is_dead or self.is_isolated) and self.simulation.strikes("crash", times):
            self.simulation.note(f"{self.name} crashes {place}")
            self.kill()

    def maybe_fail(self, how):
        if not self.is_dead and self.simulation.strikes("store"):
            self.simulation.note(f"{self.name}: {how}")
            self.failed_at = self.simulation.time.seconds
            raise StoreError(how)

    def complain(self, about):
        if not self.is_dead:
            self.simulation.surprises.append(f"{self.name}: {about}")

    async def _work(self):
        async with self.runtime, Worker(self.runtime.ownership, self._run_apart):
            self.is_ready = not self._stop.is_set()
            await self._stop.wait()
            await self.runtime.drain(GRACE_S)

    async def _run_apart(self, settings, runs):
        process = self.simulation.start_process(trying=runs)
        while not process.is_dead:  # noqa: ASYNC110
            await asyncio.sleep(1)
        return 0

    async def _try(self, runs):
        async with self.runtime:
            await asyncio.gather(*map(self.runtime.ownership.take_up, runs))
            await self.runtime.idle()

    def _hear(self, run, entries):
        if not self.is_dead:
            self.simulation.acknowledge(self, run.id, entries)


class FaultyStore:
    def __init__(self, process, store):
        self.process, self._store = process, store

    def __getattr__(self, name):
        self._check_alive()
        process, simulation = self.process, self.process.simulation
        may_fail = name in READS and process.is_ready and simulation.odds.get("read")
        if may_fail and simulation.strikes("read"):
            simulation.note(f"{process.name}: a read fails")
            raise OutOfReach("a read fails")
        return getattr(self._store, name)

    def write(self, writes, patience_s):
        process = self.process
        process.maybe_crash("before a commit")
        process.maybe_fail("a commit fails")
        for append in (append for write in writes for append in write.appends):
            if append.release and not process.is_dead and process.simulation.strikes("message"):
                process.simulation.world.click_a_dead_link(append.identity.id)
        conflicts = self.commit(writes, patience_s)
        for conflict in filter(None, conflicts):
            process.simulation.note(process.name, "has a commit refused:", conflict)
        process.maybe_crash("after a commit")
        try:
            process.maybe_fail("the answer to a commit is lost")
        except StoreError:
            appends = (append for write in writes for append in write.appends)
            process.simulation.lost_answers.update(append.identity.id for append in appends)
            raise
        self._check_alive()
        return conflicts

    def commit(self, writes, patience_s):
        self._check_alive()
        return self._store.write(writes, patience_s)

    def close(self):
        self.process.kill()

    def _check_alive(self):
        if self.process.is_dead:
            raise StoreError("this process is dead")
