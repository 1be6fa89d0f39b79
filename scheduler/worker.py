"""Wakes runs whose timers are due, recovers those whose owners are gone, and fires triggers.

A run's timer is in its row, written with its events, and runs that are due come from the store's
backlog. A sweep at short intervals finds what other processes have added or left behind, and sets
an alarm if the next timer is due before the next sweep.
"""

import asyncio
import logging
from typing import Self

from ..engine.data import Millis
from ..engine.errors import Refusal
from ..nodes.sdk.tasks import Tasks
from ..store.interface import StoreError
from .drive.admission import admissible
from .drive.isolation import Isolation, RunApart, run_in_child
from .drive.ownership import Ownership
from .drive.unavailable import Supplier
from .triggers.connections import Connection
from .triggers.schedules import Schedule
from .triggers.supervisor import Supervisor

SOONEST_ALARM_MS = 10
RUNS_PER_CLAIM = 200
FIRST_PAUSE_MS = 1000
LAST_PAUSE_MS = 60_000
"""A run that is dropped again and again, as a damaged one is, is tried ever less often."""

logger = logging.getLogger("stepfold")


class Worker:
    """Works in the background for as long as its `async with` block lasts."""

    def __init__(self, ownership: Ownership, run_apart: RunApart = run_in_child) -> None:
        self._ownership = ownership
        self._interval_s = ownership.services.settings.intervals.poll_s
        self._isolation = Isolation(ownership, run_apart)
        self._supplier = Supplier(ownership.services)
        self._triggers = Supervisor(ownership, Schedule, Connection)
        self._tasks = Tasks()
        self._wanted = asyncio.Event()
        self._backlog = ownership.store.backlog()
        self._is_sweep_due = False
        self._is_full = False
        self._dead: list[str] = []
        """Owners without a lease, as of the last sweep."""
        self._pauses: dict[str, tuple[Millis, int]] = {}
        """For dropped runs: when the last one ends, and how long it is."""

    async def __aenter__(self) -> Self:
        self._ownership.on_vacancy = self._note_vacancy
        self._ownership.timers.every("sweep", self._interval_s, self._ring)
        self._tasks.start(self._work())
        self._tasks.start(self._backlog.watch(self._note_offer))
        await self._triggers.__aenter__()
        return self

    async def __aexit__(self, *_: object) -> None:
        for name in ("sweep", "alarm"):
            self._ownership.timers.cancel(name)
        await self._tasks.close()
        await self._triggers.__aexit__()

    async def sweep(self) -> None:
        """Takes up every run that needs an owner, as far as there is room."""
        store, services = self._ownership.store, self._ownership.services
        self._isolation.begin_next()
        others = (owner for owner in store.owners() if owner != services.owner)
        self._dead = [each for each in others if not store.holds_lease(each, services.clock.now())]
        await self._fill(with_held=True)

    async def _fill(self, *, with_held: bool) -> None:
        while runs := self._ownerless(with_held):
            taken = await asyncio.gather(*map(self._take_up, runs))
            if not any(taken) or len(runs) < RUNS_PER_CLAIM:
                return

    async def _ring(self) -> None:
        self._is_sweep_due = True
        self._wanted.set()

    def _note_offer(self) -> None:
        self._is_full = not self._ownership.room
        if not self._is_full:
            self._wanted.set()

    def _note_vacancy(self) -> None:
        if self._is_full:
            self._wanted.set()

    async def _work(self) -> None:
        """One task takes from the backlog, so that no two count on the same room."""
        while await self._wanted.wait():
            self._wanted.clear()
            is_sweep_due, self._is_sweep_due = self._is_sweep_due, False
            try:
                if is_sweep_due:
                    await self.sweep()
                    self._set_alarm()
                else:
                    await self._fill(with_held=False)
            except StoreError as error:
                self._ownership.services.complain(error)

    def _set_alarm(self) -> None:
        due, now = self._ownership.store.next_due(), self._ownership.services.clock.now()
        if due is not None and not self._is_full:
            due = max(due, now + SOONEST_ALARM_MS)  # it may have come due during this sweep
        if due is not None and 0 < due - now <= self._interval_s * 1000:
            self._ownership.timers.at("alarm", due, self._ring)

    def _ownerless(self, with_held: bool) -> list[str]:
        """Those that were under way come first. The backlog is asked only for what there is room
        for, since no other worker gets what this one has taken."""
        ownership, store = self._ownership, self._ownership.store
        now, room = ownership.services.clock.now(), min(RUNS_PER_CLAIM, ownership.room)
        self._pauses = {
            run: pause for run, pause in self._pauses.items() if pause[0] + LAST_PAUSE_MS > now
        }
        busy = {run for run, (end, _) in self._pauses.items() if end > now}
        busy.update(self._isolation.runs)
        limit = room + len(busy)

        def free(*runs: str) -> list[str]:
            return [
                run for run in dict.fromkeys(runs) if not (run in busy or run in ownership.drivers)
            ]

        orphans = (run for owner in self._dead for run in store.owned_by(owner, limit))
        runs = free(*orphans, *sorted(ownership.dropped))[:room]
        runs = free(*runs, *self._backlog.take(now, room - len(runs), busy))
        if with_held and len(runs) < room:
            held = (*admissible(ownership.services, limit), *self._supplier.runs(limit))
            runs = free(*runs, *held)[:room]
        self._is_full = len(runs) >= ownership.room
        return runs

    async def _take_up(self, run_id: str) -> bool:
        if run_id in self._ownership.dropped:
            _, last_ms = self._pauses.get(run_id, (0, 0))
            pause_ms = min(2 * last_ms or FIRST_PAUSE_MS, LAST_PAUSE_MS)
            self._pauses[run_id] = self._ownership.services.clock.now() + pause_ms, pause_ms
        try:
            return await self._ownership.take_up(run_id)
        except Refusal:  # it was never stored, or has been pruned
            return False
        except StoreError as error:
            logger.warning("Cannot take up run %s: %s", run_id, error)
            return False
