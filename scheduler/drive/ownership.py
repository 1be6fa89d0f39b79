"""The runs that this process owns: how it claims them, drives them and lets them go.

A run has at most one owner, whose name is in the run's row. The process keeps a lease under that
name, and once the lease has lapsed, any other process may claim its runs. Whoever wants something
of a run posts a message to its inbox, so that only the owner ever appends to the run's log.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING, Self

import msgspec

from ...engine.data import Digest
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED
from ...engine.outcomes import Cancel, Message, Recover
from ...runs.run import StoredRun
from ...store.interface import Conflict, StoreError
from ...store.rows import Body, Claim, Post, RunRow, Write
from ..services import Services
from .driver import Driver, LeaseLost
from .live_run import AttachedWrite, LiveRun
from .open_run import OpenRun

if TYPE_CHECKING:
    from ..timers import Timers

LEAVE_PATIENCE_S = 5
HAND_ON_INTERVAL_S = 2

logger = logging.getLogger("stepfold")


class Ownership:
    """Holds the lease for as long as its `async with` block lasts, and then gives up its runs."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.store = services.store
        self._intervals = services.settings.intervals
        self.drivers: dict[str, tuple[Driver, asyncio.Task[None]]] = {}
        services.watcher.driven = self.drivers
        self.dropped: set[str] = set()
        """Runs that may be ours, but have no driver."""
        self.on_vacancy: Callable[[], None] = lambda: None
        """Called when a run has ceased to be driven."""
        self._launching: set[str] = set()
        """New runs whose first commit is under way. They take up room already."""
        self._claims: dict[str, asyncio.Task[bool]] = {}
        self.in_background = services.tasks.start
        self._timers: Timers | None = None
        self.awaited: set[str] = set()
        """The runs that a command has waited for, and may read until it ends."""

    async def __aenter__(self) -> Self:
        self._renew_lease()
        self.services.deployments.refresh()
        self.in_background(self._watch())
        if self.services.settings.role == "receiver":
            self.in_background(self._hand_on_dropped())
        return self

    async def __aexit__(self, *_: object) -> None:
        self.services.is_draining = True
        if self._timers:
            self._timers.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(LEAVE_PATIENCE_S):
                await self.services.tasks.close()
                while self.drivers:  # leaving a run can store a child of it
                    await self._leave_all()

    async def drain(self, grace_s: float) -> None:
        """Begins nothing new, and gives the calls in flight so long to be recorded."""
        self.services.is_draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(grace_s):
                while self.calls_in_flight:  # noqa: ASYNC110
                    await asyncio.sleep(self._intervals.watch_s / 10)

    @property
    def timers(self) -> "Timers":
        from ..timers import Timers  # APScheduler is slow to import, and short commands do without

        self._timers = self._timers or Timers(self.services, self.in_background)
        return self._timers

    @property
    def calls_in_flight(self) -> int:
        return sum(len(driver.run.calls_in_flight) for driver, _ in self.drivers.values())

    @property
    def room(self) -> int:
        """How many more runs it can take on now."""
        free = self.services.settings.max_runs - len(self.drivers) - len(self._launching)
        return 0 if self.services.is_draining else max(0, free)

    async def launch(self, run: LiveRun, *, stored: bool = True, queued: bool = False) -> None:
        """Drives a new run. Raises `Conflict` if what must be written with it cannot be.

        A caller who acknowledges nothing before hearing of the run's events can do without
        `stored`. That saves a commit, unless the first one could be refused. A run that is
        `queued` is left to the workers, as all of a receiver's are.
        """
        queued = queued or self.services.settings.role == "receiver"
        run.leaving = "stopped" if queued and not run.state.is_resting else None
        if not (stored or queued or run.attached_writes or run.workflow.max_concurrent_runs):
            self._drive(run)
            return
        # The caller may be canceled, and a run that is stored must still get its driver.
        run.on_settled = lambda _: self.act_on([AttachedWrite(spawn=run)])
        self._launching.add(run.id)
        try:
            await run.commit()
        except Conflict:
            if self.store.run(run.id) is None:
                if origin := run.identity.origin:  # it may have been erased or pruned just now
                    self.stored(origin).payloads.check_kept()
                raise
            await self.take_up(run.id)  # it was a second try of a commit whose answer was lost
        finally:
            self._launching.discard(run.id)

    async def cancel(self, run_id: str, by: str = "the operator", *, force: bool = False) -> None:
        """Returns once the run is over, which it may be for another reason, or its body is told."""
        await self.post(run_id, Cancel(by, force))
        await self.delivered(run_id)

    async def delivered(self, run_id: str) -> None:
        """Returns once the run's log has what came of the messages that it has been sent."""
        messages = {message.id for message in self.store.inbox(run_id)}

        def is_delivered() -> bool:
            is_over = self.row(run_id).summary.status not in UNFINISHED
            return is_over or messages.isdisjoint(each.id for each in self.store.inbox(run_id))

        while not is_delivered():
            await self.take_up(run_id)
            await self._until_ownerless_or(run_id, is_delivered)

    async def post(
        self, run_id: str, message: Message, payloads: Mapping[Digest, Body] | None = None
    ) -> None:
        """Returns once the message is on disk. It is dropped if the run has finished."""
        await self.post_all(run_id, [message], payloads)

    async def post_all(
        self, run_id: str, messages: list[Message], payloads: Mapping[Digest, Body] | None = None
    ) -> None:
        """In one commit, so that the run is taken up once for them all."""
        posts = [Post(run_id, msgspec.json.encode(each), dict(payloads or {})) for each in messages]
        await self.services.writer.write(Write(posts=posts))
        self._nudge(run_id)

    async def settled(self, run_id: str) -> None:
        """Returns once the run has finished or waits for long, here or in another process."""
        if self.services.settings.role == "alone":
            self.awaited.add(run_id)

        def is_settled() -> bool:
            row = self.row(run_id)
            is_due = row.summary.status in ("new", "running") and not row.summary.held
            return row.owner is None and not is_due and not self.store.inbox(run_id)

        while True:
            await self.take_up(run_id)
            if run_id in self.drivers:
                _, task = self.drivers[run_id]
                # Unlike a plain await, this yields even if it is done, so `_forget` gets its turn.
                await asyncio.wait([task])
                with suppress(LeaseLost):
                    task.result()
            if is_settled():
                return
            await self._until_ownerless_or(run_id, lambda: run_id in self.drivers or is_settled())

    async def idle(self) -> None:
        """Returns once this process drives no run: no child, parent or error workflow either."""
        while tasks := [*self._claims.values(), *(task for _, task in self.drivers.values())]:
            await asyncio.wait(tasks)

    async def take_up(self, run_id: str) -> bool:
        """Drives the run from here on, unless it is over or a live owner has it."""
        return run_id in self.drivers or await asyncio.shield(self._claim(run_id))

    def row(self, run_id: str) -> RunRow:
        row = self.store.run(run_id)
        if row is None:
            raise Refusal(f"there is no run {run_id!r}")
        return row

    def stored(self, run_id: str) -> StoredRun:
        """None of its log has been folded yet."""
        return StoredRun(self.store, self.row(run_id).identity)

    def act_on(self, attached_writes: list[AttachedWrite]) -> None:
        for attached in attached_writes:
            if (run := attached.spawn) and run.fault:
                self.dropped.add(run.id)  # a commit whose answer was lost may have stored it
            elif run and not run.is_released:
                self._drive(run)
            for run_id in dict.fromkeys([*attached.nudge, *(each.run for each in attached.posts)]):
                if run_id in self.drivers:
                    self.drivers[run_id][0].note_message()
                else:
                    self._claim(run_id)

    async def _until_ownerless_or(self, run_id: str, is_done: Callable[[], bool]) -> None:
        """For a caller that takes the run up if its owner lets it go or dies."""

        def is_time() -> bool:
            return is_done() or (run_id not in self.drivers and self._may_claim(self.row(run_id)))

        await self.services.watcher.until(run_id, is_time)
        if run_id in self.dropped:  # or a run whose driver fails at once would be tried nonstop
            await asyncio.sleep(self._intervals.watch_s)

    def _nudge(self, run_id: str) -> None:
        if run_id in self.drivers:
            with suppress(StoreError):  # `_watch` comes upon it again
                self.drivers[run_id][0].read_inbox()
        else:
            self._claim(run_id)

    def _claim(self, run_id: str) -> asyncio.Task[bool]:
        def forget(task: asyncio.Task[bool]) -> None:
            del self._claims[run_id]
            if not task.cancelled() and isinstance(task.exception(), StoreError):
                self.dropped.add(run_id)  # whoever awaits it reports the error

        if run_id not in self._claims:
            self._claims[run_id] = self.in_background(self._claim_and_drive(run_id))
            self._claims[run_id].add_done_callback(forget)
        return self._claims[run_id]

    async def _claim_and_drive(self, run_id: str) -> bool:
        services = self.services
        self.dropped.discard(run_id)
        row = self.row(run_id)
        if run_id in self.drivers or not self._may_claim(row):
            return run_id in self.drivers

        self.dropped.add(run_id)  # until it is driven: its log may be damaged
        try:
            await services.writer.write(Write(claims=[Claim(run_id, services.owner, row.owner)]))
        except Conflict:
            return False
        if run_id not in self.drivers:  # as it is if its first commit was just being answered
            run = LiveRun(await OpenRun.load(services, row.identity))
            if row.owner is not None or run.state.status == "running":
                run.decide(Recover(services.owner, row.owner))
            self._drive(run)
        self.dropped.discard(run_id)
        return True

    def _may_claim(self, row: RunRow) -> bool:
        services = self.services
        if services.is_draining or row.summary.status not in UNFINISHED:
            return False
        if row.owner == services.owner:
            return True
        if services.settings.role == "receiver" and not self.store.inbox(row.identity.id):
            return False
        return row.owner is None or not self.store.holds_lease(row.owner, services.clock.now())

    def _drive(self, run: LiveRun) -> None:
        driver = Driver(run, self)
        # Whoever has started the run lends it none of their context variables.
        task = asyncio.create_task(driver.drive(), context=Context())
        self.drivers[run.id] = driver, task
        self._launching.discard(run.id)
        task.add_done_callback(lambda _: self._forget(driver.run, task))

    def _forget(self, run: LiveRun, task: asyncio.Task[None]) -> None:
        del self.drivers[run.id]
        self.services.watcher.recheck(run.id)
        self.on_vacancy()
        error = None if task.cancelled() else task.exception()
        if isinstance(error, LeaseLost):
            logger.warning("Run %s has been taken over by another process", run.id)
        elif error:
            self.dropped.add(run.id)
            trace = None if isinstance(error, StoreError) else error
            logger.error("Run %s cannot go on: %s", run.id, error, exc_info=trace)
        elif run.leaving == "at rest":
            with suppress(StoreError):  # a worker comes upon it again
                if self.store.inbox(run.id):
                    self._claim(run.id)  # a message came just as it was being let go

    async def _leave_all(self) -> None:
        drivers = list(self.drivers.values())
        for _, task in drivers:
            task.cancel()
        await asyncio.wait([task for _, task in drivers])
        await asyncio.gather(*(driver.leave() for driver, _ in drivers), return_exceptions=True)

    def _renew_lease(self) -> None:
        self.store.renew_lease(
            self.services.owner, self.services.clock.now() + self._intervals.lease_ms
        )

    async def _hand_on_dropped(self) -> None:
        """A receiver has no worker, and no other takes up a run that its lease covers."""
        while True:
            await asyncio.sleep(HAND_ON_INTERVAL_S)
            for run_id in sorted(self.dropped):
                self._claim(run_id)

    async def _watch(self) -> None:
        """Keeps the lease, and brings messages and time limits to the runs that are under way."""
        while True:
            await asyncio.sleep(self._intervals.watch_s)
            try:
                self._renew_lease()
                self.services.deployments.refresh()
                for run_id in self.store.runs_with_messages(self.services.owner):
                    if run_id in self.drivers:
                        self.drivers[run_id][0].read_inbox()
                for driver, _ in self.drivers.values():
                    driver.check_time()
            except StoreError as error:
                self.services.complain(error)
                self.services.writer.probe()
