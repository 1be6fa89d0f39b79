"""For an application's tests: a runtime whose clock moves only when it is told to, and which
can die as if it had been killed."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, cast

from ..engine.commands import FollowChildren, LetGo, RunAttempt, RunRequested
from ..engine.data import Millis
from ..engine.decide import decide
from ..engine.outcomes import PROCEED
from ..store import open_store
from ..store.interface import Conflict, Store
from ..store.rows import Write
from .clock import local_now
from .drive.live_run import LiveRun
from .runtime import Runtime
from .settings import Settings
from .triggers.schedules import Schedule
from .triggers.supervisor import Supervisor
from .worker import Worker

POLL_S = 0.001


class VirtualClock:
    def __init__(self) -> None:
        self.ms = local_now()

    def now(self) -> Millis:
        return self.ms

    def alarm(self, at: Millis, ring: Callable[[], None]) -> asyncio.Handle:
        """An alarm may ring early, which spares this clock a list of them."""
        return asyncio.get_running_loop().call_later(POLL_S, ring)


class _MortalStore:
    """Once it is dead, nothing more reaches the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.is_dead = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def write(self, writes: Sequence[Write], patience_s: float) -> list[Conflict | None]:
        return [None] * len(writes) if self.is_dead else self._store.write(writes, patience_s)


class SteppedRuntime(Runtime):
    def __init__(self, settings: Settings, clock: VirtualClock) -> None:
        self._mortal = _MortalStore(open_store(settings.db, "create"))
        super().__init__(settings, cast(Store, self._mortal), clock)
        self.services.keeps_bodies = "always"
        self._worker = Worker(self.ownership)
        self._schedules = Supervisor(self.ownership, Schedule)

    @property
    def is_dead(self) -> bool:
        return self._mortal.is_dead

    def die(self) -> None:
        self._mortal.is_dead = self.services.is_draining = True

    async def come_to_rest(self) -> None:
        """Returns once every run is over or waits, or the runtime is stopping."""
        await self._schedules.catch_up()
        while not self.is_draining:
            await self._worker.sweep()
            now = self.now()
            is_due = self.store.runs_with_messages(None) or self.store.due(now, 1)
            if not is_due and all(_rests(run, now) for run in self._driven()):
                return
            await asyncio.sleep(POLL_S)

    def next_timer(self) -> Millis | None:
        timers = [
            self.store.next_due(),
            *map(_timer, self._driven()),
            *Schedule.pending(self.services).values(),
        ]
        return min((each for each in timers if each is not None), default=None)

    def _driven(self) -> list[LiveRun]:
        return [driver.run for driver, _ in self.ownership.drivers.values()]


def _timer(run: LiveRun) -> Millis | None:
    timers = (run.state.wait_ends_at, *(step.retry_at for step in run.state.active))
    return min((each for each in timers if each is not None), default=None)


def _rests(run: LiveRun, now: Millis) -> bool:
    """With its driver. One that has finished, or waits for long, is about to be let go."""
    if run.has_unsaved_events or run.state.finished or run.state.held:
        return False
    ready = decide(run.workflow, run.state, PROCEED, now, keeps_bodies=run.services.keeps_bodies)
    kinds = set(map(type, ready.commands))
    is_leaving = LetGo in kinds and FollowChildren not in kinds
    return not (ready.events or kinds & {RunAttempt, RunRequested} or is_leaving)
