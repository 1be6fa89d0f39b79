"""The one way into the scheduler, for the command line, the server and the library."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import Self

from ..engine.errors import Refusal
from ..engine.outcomes import Wake
from ..nodes.sdk.items import Item
from ..runs.run import Run
from ..store.interface import Conflict, Store
from ..store.rows import Write
from .clock import Clock, SystemClock
from .drive.ownership import Ownership
from .drive.starting import RunDraft, first_static_data, run_with_key
from .plans import Plan
from .services import RandomBytes, Services
from .settings import Settings
from .upkeep.erasing.unsaved import Eraser


class Runtime:
    """Use it with `async with`. It closes the store when it is done."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        clock: Clock | None = None,
        random_bytes: RandomBytes = os.urandom,
    ) -> None:
        self.services = Services(settings, store, clock or SystemClock(store.now), random_bytes)
        self.store = store
        self.ownership = ownership = Ownership(self.services)
        self.row, self.follow, self.settled = ownership.row, ownership.follow, ownership.settled
        self.idle, self.drain, self.cancel = ownership.idle, ownership.drain, ownership.cancel
        self.launch, self.take_up, self.post = ownership.launch, ownership.take_up, ownership.post
        self.delivered, self.in_background = ownership.delivered, ownership.in_background
        self.ending, self.listeners = self.services.watcher.ending, self.services.watcher.listeners
        self.eraser = Eraser(self.services, self._is_reading)
        self.erases_at_exit = True
        """Whoever unsets it sees to the eraser's `finish`."""

    async def __aenter__(self) -> Self:
        await self.ownership.__aenter__()
        self.in_background(self.eraser.begin(self.ownership))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.ownership.__aexit__()
        await self.services.writer.close()
        await self.services.watcher.close()
        await self.services.resources.close()
        must_erase = self.erases_at_exit and self.eraser.has_work_left()
        self.store.close()
        if must_erase:
            await asyncio.to_thread(self.eraser.finish)

    @property
    def room(self) -> int:
        """How many more runs it can take on now."""
        return self.ownership.room

    def working(self) -> AbstractAsyncContextManager[object]:
        """For as long as the block lasts, takes up runs that are due and fires triggers."""
        from .worker import Worker  # it takes long to import, and most commands do without

        return Worker(self.ownership)

    def registering(self) -> AbstractAsyncContextManager[object]:
        """For as long as the block lasts, tells apps where to call the deployed triggers."""
        from .triggers.registrations import Registration
        from .triggers.supervisor import Supervisor

        return Supervisor(self.ownership, Registration)

    async def start(
        self,
        plan: Plan,
        items: Sequence[Item] | None = None,
        key: str | None = None,
        mode: str = "cli",
    ) -> tuple[str, bool]:
        """The run's id once it is on disk, and whether it is new rather than the key's first."""
        workflow, is_trial = plan.program.workflow.id, plan.is_trial
        if changes := first_static_data(self.store, plan):
            with suppress(Conflict):
                await self.services.writer.write(Write(changes=changes))
        while key is None or (first := run_with_key(self.store, workflow, key, is_trial)) is None:
            run = RunDraft.of(self.services, plan, mode).begin(items, key=key)
            with suppress(Conflict):
                await self.launch(run)
                return run.id, True
        return first, False

    async def resume(
        self, run_id: str, *, now: bool = False, items: Sequence[Item] | None = None
    ) -> bool:
        """Takes up the run, if need be ending its Wait. False if a live owner has it."""
        if now or items is not None:
            run = Run(self.store, self.row(run_id).identity).glance()
            suspended = run.state.suspended
            if suspended and (child := run.state.active.child):
                await self.resume(child, now=now, items=items)
            elif items is not None and not (suspended and suspended.awaits == "callback"):
                raise Refusal(f"run {run_id} is not waiting for a callback, so it takes no data")
            elif suspended:
                batch = None if items is None else run.payloads.write_items(items)
                await self.post(run_id, Wake(run.state.step, batch), run.payloads.unsaved)
        return await self.take_up(run_id)

    def _is_reading(self, run_id: str) -> bool:
        return self.services.watcher.is_watched(run_id) or run_id in self.ownership.awaited
