"""The one public way in: starts, resumes and cancels runs, and owns those that it drives."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Self

import msgspec

from ..engine.errors import Refusal
from ..engine.events import RunRecovered
from ..engine.outcomes import Cancel, Message, Wake
from ..store.interface import Conflict, Store, StoreError
from ..store.rows import Claim, Post, RunRow, Write
from .clock import Clock, SystemClock
from .driver import Driver, LeaseLost
from .live_run import LiveRun
from .plans import Plan
from .services import Services
from .settings import Settings
from .starting import Items, first_static_data, open_run, run_with_key

LEASE_TTL_MS = 20_000
WATCH_INTERVAL_S = 0.1
LEAVE_PATIENCE_S = 5

logger = logging.getLogger("stepfold")


class Runtime:
    """Use it with `async with`. It closes the store when it is done."""

    def __init__(self, settings: Settings, store: Store, clock: Clock | None = None) -> None:
        self.services = Services(settings, store, clock or SystemClock())
        self.store = store
        self.drivers: dict[str, tuple[Driver, asyncio.Task[None]]] = {}
        self.dropped: set[str] = set()
        """Runs that are still ours, but whose driver failed."""
        self._claiming: set[str] = set()
        self._background: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        self._renew_lease()
        self.in_background(self._watch())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.services.is_draining = True
        drivers = list(self.drivers.values())
        tasks = [*self._background, *(task for _, task in drivers)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(LEAVE_PATIENCE_S):
                leaving = (driver.leave() for driver, _ in drivers)
                await asyncio.gather(*leaving, return_exceptions=True)
        await self.services.writer.close()
        await self.services.resources.close()
        self.store.close()

    async def drain(self, grace_s: float) -> None:
        """Begins nothing new, and gives the calls in flight so long to be recorded."""
        self.services.is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s):
                while self.services.calls_in_flight.count:  # noqa: ASYNC110
                    await asyncio.sleep(WATCH_INTERVAL_S / 10)

    async def start(
        self, plan: Plan, items: Items | None = None, key: str | None = None, mode: str = "cli"
    ) -> tuple[str, bool]:
        """The run's id once it is on disk, and whether it is new rather than the key's first."""
        workflow_id = plan.program.workflow.id
        if changes := first_static_data(self.store, plan):
            with suppress(Conflict):
                await self.services.writer.write(Write(changes=changes))
        while key is None or (first := run_with_key(self.store, workflow_id, key)) is None:
            run = open_run(self.services, plan, mode, items, key)
            self._claiming.add(run.id)
            try:
                await run.commit()
                self._drive(run)
                return run.id, True
            except Conflict:
                continue
            finally:
                self._claiming.discard(run.id)
        return first, False

    async def resume(self, run_id: str, *, now: bool = False) -> bool:
        """Takes up the run, if need be ending its Wait. False if a live owner has it."""
        row = self._row(run_id)
        if now and row.summary.status == "waiting":
            await self.post(run_id, Wake("operator", row.summary.step))
        return await self.take_up(run_id)

    async def cancel(self, run_id: str, by: str = "the operator") -> None:
        """Returns once the run is over, which it may be for another reason."""
        await self.post(run_id, Cancel(by))
        while self._row(run_id).summary.status in ("new", "running", "waiting"):
            await self.settled(run_id)

    async def post(self, run_id: str, message: Message) -> None:
        await self.services.writer.write(Write(posts=[Post(run_id, msgspec.json.encode(message))]))
        if run_id in self.drivers:
            self.drivers[run_id][0].read_inbox()

    async def settled(self, run_id: str) -> None:
        """Returns once the run has finished or waits for long, here or in another process."""
        while True:
            if run_id in self.drivers or await self.take_up(run_id):
                with suppress(LeaseLost):
                    return await asyncio.shield(self.drivers[run_id][1])
            elif self._row(run_id).owner is None and not self.store.inbox(run_id):
                return None
            await asyncio.sleep(WATCH_INTERVAL_S)

    async def take_up(self, run_id: str) -> bool:
        """Drives the run from here on, unless it is over or a live owner has it."""
        services = self.services
        row = self._row(run_id)
        if run_id in self.drivers or run_id in self._claiming or services.is_draining:
            return run_id in self.drivers
        is_others = row.owner is not None and row.owner != services.owner
        if row.owner and is_others and self.store.holds_lease(row.owner, services.clock.now()):
            return False

        self._claiming.add(run_id)
        try:
            await services.writer.write(Write(claims=[Claim(run_id, services.owner, row.owner)]))
            self.dropped.add(run_id)  # until it is driven: its log may be damaged
            run = LiveRun(services, row.identity, None)
            await run.catch_up()
        except Conflict:
            self.dropped.discard(run_id)
            return False
        finally:
            self._claiming.discard(run_id)
        if row.owner is not None or run.state.status == "running":
            run.append(RunRecovered(services.owner, row.owner))
        self._drive(run)
        return True

    def in_background(self, work: Coroutine[Any, Any, Any]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    def _row(self, run_id: str) -> RunRow:
        row = self.store.run(run_id)
        if row is None:
            raise Refusal(f"there is no run {run_id!r}")
        return row

    def _drive(self, run: LiveRun) -> None:
        driver = Driver(run)
        task = asyncio.create_task(driver.drive())
        self.drivers[run.id] = driver, task
        self.dropped.discard(run.id)

        def forget(_: object) -> None:
            del self.drivers[run.id]
            error = None if task.cancelled() else task.exception()
            if isinstance(error, LeaseLost):
                logger.warning("Run %s has been taken over by another process", run.id)
            elif error and driver.run.is_promised:
                self.dropped.add(run.id)
                trace = None if isinstance(error, StoreError) else error
                logger.error("Run %s cannot go on: %s", run.id, error, exc_info=trace)

        task.add_done_callback(forget)

    def _renew_lease(self) -> None:
        self.store.renew_lease(self.services.owner, self.services.clock.now() + LEASE_TTL_MS)

    async def _watch(self) -> None:
        """Keeps the lease, and brings messages and time limits to the runs that are under way."""
        while True:
            await asyncio.sleep(WATCH_INTERVAL_S)
            try:
                self._renew_lease()
                for run_id in self.store.runs_with_letters(self.services.owner):
                    if run_id in self.drivers:
                        self.drivers[run_id][0].read_inbox()
                for driver, _ in self.drivers.values():
                    driver.check_time()
            except StoreError as error:
                logger.warning("%s", error)
