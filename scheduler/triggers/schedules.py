"""Starts a run for each tick of the deployed schedules."""

import asyncio
import logging
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, cast

from ...audit.phrases import counted
from ...engine.data import Millis
from ...engine.events import Tick
from ...nodes.builtin.triggers.scheduled import Scheduled
from ...nodes.sdk.errors import NodeError
from ...store.interface import Conflict, StoreError
from ...store.rows import Write
from ..drive.ownership import Ownership
from ..drive.starting import RunDraft
from .context import TriggerContext
from .cursors import Cursor, live_cursors
from .failures import report_failure

GRACE_MS = 60_000
"""A tick that a busy process comes to within this time is late, and not missed."""
HANDOVER_MS = 1000
"""A tick from just before this process began may be one that another is about to fire."""
MAX_COUNTED = 100_000
TICKS_PER_TURN = 500

logger = logging.getLogger("stepfold")


class Schedules:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._services = ownership.services
        self._began = ownership.services.clock.now()
        self._edition = 0
        self._cursors: dict[str, Cursor] = {}
        """As last seen. Another process may have moved one on, but never back."""
        self._firing: set[str] = set()

    def next_due(self) -> Millis | None:
        return min((due for each in self._idle() if (due := each.due) is not None), default=None)

    async def fire_due(self) -> None:
        """Returns once the ticks that are due have their runs on disk, as far as there is room.

        Calls may overlap, so that a trigger that is slow to tick holds up no other.
        """
        now = self._services.clock.now()
        due = [each for each in self._idle() if each.due is not None and each.due <= now]
        self._firing.update(each.name for each in due)
        await asyncio.gather(*(self._catch_up(each, now) for each in due))

    def _idle(self) -> list[Cursor]:
        deployments = self._services.deployments
        deployments.refresh()
        if self._edition != deployments.edition:
            self._cursors = {each.name: each for each in live_cursors(self._services.store)}
            self._edition = deployments.edition
        return [each for name, each in self._cursors.items() if name not in self._firing]

    async def _catch_up(self, cursor: Cursor, now: Millis) -> None:
        try:
            while True:
                cursor = self._cursors[cursor.name] = cursor.reread(self._services.store)
                if cursor.due is None or cursor.due > now or not self._ownership.room:
                    return
                with suppress(Conflict):  # another process was first, or it has been deployed anew
                    await self._fire(cursor, cursor.due, now)
        except StoreError as error:
            logger.warning("The schedule of %s must wait: %s", cursor.workflow, error)
        finally:
            self._firing.remove(cursor.name)

    async def _fire(self, cursor: Cursor, due: Millis, now: Millis) -> None:
        missed_before = max(self._began - HANDOVER_MS, now - GRACE_MS)
        if cursor.grace_ms is not None:
            missed_before = now - cursor.grace_ms
        if cursor.missed == "all" or due >= missed_before:
            await self._tick(cursor.past(due), Tick(due))
            return

        last = await _last_tick(cursor, now)
        if cursor.missed == "one" or last.due >= missed_before:
            await self._tick(cursor.past(now), last)
        else:
            await self._services.writer.write(Write(changes=[cursor.past(now).saving()]))
            skipped = counted(last.missed + 1, "missed tick")
            logger.warning("Skipped %s of %r in %s", skipped, cursor.node, cursor.workflow)

    async def _tick(self, moved: Cursor, tick: Tick) -> None:
        services = self._services
        # Deploying writes the cursor too. So while that is as it was read, this plan is current.
        services.deployments.refresh()
        if moved.reread(services.store).version != moved.version:
            raise Conflict
        plan = services.deployments.plan(moved.workflow, moved.node)
        trigger, host = plan.program.behaviour(moved.node), TriggerContext.of(services, plan)
        try:
            if not isinstance(trigger, Scheduled):
                raise NodeError("This process does not have the trigger's type")
            context = host.context(moved.node)
            items = await cast(Scheduled[Any], trigger).tick(context, tick.due)
            changes = [moved.saving(), *host.changes()]
        except NodeError as error:
            failure = host.secrets.mask(error.failure)
            cause = failure.message
            logger.warning("%r in %s failed to tick: %s", moved.node, moved.workflow, cause)
            await report_failure(
                self._ownership, plan.program, moved.node, failure, [moved.saving()]
            )
            return
        if items:
            run = RunDraft(host.run, plan).begin(items, tick=tick, changes=changes)
            await self._ownership.launch(run)
        else:
            await services.writer.write(Write(changes=changes))


async def _last_tick(cursor: Cursor, now: Millis) -> Tick:
    """The latest that is due, with how many came before it. Counting stops at `MAX_COUNTED`."""
    ticks = islice(takewhile(lambda tick: tick <= now, cursor.ticks()), MAX_COUNTED + 1)
    last = Tick(now)
    for before, tick in enumerate(ticks):
        last = Tick(now if before == MAX_COUNTED else tick, before)
        if before % TICKS_PER_TURN == TICKS_PER_TURN - 1:
            await asyncio.sleep(0)
    return last
