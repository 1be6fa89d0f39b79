"""Fires schedules, wakes runs whose timers are due, and recovers those whose owners are gone.

Timers are rows in the store, written with their events. APScheduler is the alarm for the next
one. A sweep at short intervals finds what other processes have added or left behind.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC
from typing import Any, Self

from apscheduler.schedulers.asyncio import (  # pyright: ignore[reportMissingTypeStubs]
    AsyncIOScheduler,
)

from ..audit.phrases import to_datetime
from ..engine.data import Millis
from ..engine.errors import Refusal
from ..store.interface import StoreError
from .admission import admissible
from .runtime import Runtime
from .schedules import Schedules
from .trial import Trials

SWEEP_INTERVAL_S = 0.25
RUNS_PER_CLAIM = 200
DAMAGED_PAUSE_MS = 60_000

logger = logging.getLogger("stepfold")


class Worker:
    """Works in the background for as long as its `async with` block lasts."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._trials = Trials(runtime)
        self.schedules = Schedules(runtime)
        self._wanted = asyncio.Event()
        self._put_aside: dict[str, Millis] = {}
        # APScheduler would otherwise drop a job that is more than a second late.
        self._scheduler: Any = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    async def __aenter__(self) -> Self:
        self._scheduler.start()
        self._task = asyncio.create_task(self._work())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._scheduler.pause()  # shutting down first would cancel an alarm, and log that
        self._task.cancel()
        await asyncio.wait([self._task])
        self._scheduler.shutdown(wait=False)

    async def sweep(self) -> None:
        """Takes up every run that needs an owner, as far as there is room."""
        self._trials.begin_next()
        while runs := self._ownerless():
            taken = await asyncio.gather(*map(self._take_up, runs))
            if not any(taken) or len(runs) < RUNS_PER_CLAIM:
                return

    async def _ring(self) -> None:
        self._wanted.set()

    async def _work(self) -> None:
        while True:
            self._wanted.clear()
            try:
                await self.sweep()
                self._fire_schedules()
                self._set_alarm()
            except StoreError as error:
                logger.warning("%s", error)
            # Not a job of APScheduler's: those pause for as long as the clock is set back.
            with suppress(TimeoutError):
                async with asyncio.timeout(SWEEP_INTERVAL_S):
                    await self._wanted.wait()

    def _fire_schedules(self) -> None:
        """In the background, since a trigger may have to ask a slow service before it ticks."""
        due = self.schedules.next_due()
        if due is not None and due <= self._runtime.services.clock.now():
            self._runtime.in_background(self.schedules.fire_due())

    def _set_alarm(self) -> None:
        now = self._runtime.services.clock.now()
        timers = (self._runtime.store.next_due(), self.schedules.next_due())
        due = min((each for each in timers if each is not None and each > now), default=None)
        if due is not None and due - now <= SWEEP_INTERVAL_S * 1000:  # or the next sweep will do
            self._scheduler.add_job(
                self._ring, "date", run_date=to_datetime(due), id="alarm", replace_existing=True
            )

    def _ownerless(self) -> list[str]:
        runtime, store = self._runtime, self._runtime.store
        me, now = runtime.services.owner, runtime.services.clock.now()
        self._put_aside = {run: until for run, until in self._put_aside.items() if until > now}
        room = min(RUNS_PER_CLAIM, runtime.room)
        limit = room + len(self._put_aside)

        runs = store.runs_with_letters(None)
        if room > 0:
            for owner in store.owners():
                if owner != me and not store.holds_lease(owner, now):
                    runs += store.owned_by(owner, limit)
            runs += sorted(runtime.dropped)
            runs += store.due(now, limit)
            runs += admissible(runtime.services, limit)
        busy = (self._put_aside, self._trials.runs, runtime.drivers)
        wanted = [run for run in dict.fromkeys(runs) if not any(run in each for each in busy)]
        return wanted[: max(room, 1)]

    async def _take_up(self, run_id: str) -> bool:
        if run_id in self._runtime.dropped:
            self._put_aside[run_id] = self._runtime.services.clock.now() + DAMAGED_PAUSE_MS
        try:
            return await self._runtime.take_up(run_id)
        except Refusal:  # it was never stored, or has been pruned
            return False
        except StoreError as error:
            logger.warning("Cannot take up run %s: %s", run_id, error)
            return False
