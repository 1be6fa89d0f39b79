"""A clock that moves only when it is told to, and a store whose process can die."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from ..engine.data import Millis
from ..scheduler.drive.driver import LINGER_MS
from ..scheduler.drive.live_run import LiveRun
from ..scheduler.runtime import Runtime
from ..scheduler.worker import Worker
from ..store.interface import Conflict, Store
from ..store.rows import Write

POLL_S = 0.001


class VirtualClock:
    def __init__(self, now: Millis) -> None:
        self.ms = now

    def now(self) -> Millis:
        return self.ms

    def alarm(self, at: Millis, ring: Callable[[], None]) -> asyncio.Handle:
        """An alarm may ring early, which spares this clock a list of them."""
        return asyncio.get_running_loop().call_later(POLL_S, ring)


class MortalStore:
    """Once it is dead, nothing more reaches the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_dead = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        return [None] * len(writes) if self.is_dead else self._store.write(writes, patience_s)


async def come_to_rest(runtime: Runtime, worker: Worker) -> None:
    """Returns once every run is over or waits, or the runtime is stopping."""
    store, services = runtime.store, runtime.services
    while not services.is_draining:
        await worker.sweep()
        now = services.clock.now()
        is_due = store.runs_with_letters(None) or store.due(now, 1)
        if not is_due and all(
            _rests(driver.run, now) for driver, _ in runtime.ownership.drivers.values()
        ):
            return
        await asyncio.sleep(POLL_S)


def next_timer(runtime: Runtime) -> Millis | None:
    timers = [
        runtime.store.next_due(),
        *(_timer(each.run) for each, _ in runtime.ownership.drivers.values()),
    ]
    return min((each for each in timers if each is not None), default=None)


def _timer(run: LiveRun) -> Millis | None:
    state = run.state
    return state.suspended.until if state.suspended else state.current and state.current.retry_at


def _rests(run: LiveRun, now: Millis) -> bool:
    """With its driver. One that has finished, or waits for long, is about to be let go."""
    if run.has_unsaved_events or run.state.finished or run.state.held:
        return False
    if (timer := _timer(run)) is None:
        return bool(run.state.suspended and run.state.active.child)
    return now < timer and not (run.state.suspended and timer - now >= LINGER_MS)
