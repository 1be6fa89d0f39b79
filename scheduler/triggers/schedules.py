"""Starts a run for each tick of a deployed schedule.

It needs no lease: every worker tries, and the version of the cursor lets only one of them succeed.
"""

import asyncio
import logging
from itertools import islice, takewhile
from typing import Any, cast

from ...audit.phrases import counted
from ...engine.data import Millis
from ...engine.events import Tick
from ...nodes.builtin.functions import SCHEDULE, SCHEDULE_NODE
from ...nodes.builtin.triggers.scheduled import Scheduled
from ...nodes.sdk.errors import NodeError
from ...store.interface import Conflict
from ..services import Services
from .context import TriggerContext
from .cursors import Cursor, live_cursors, read_cursor
from .launching import commit, report_failure
from .records import TriggerId
from .supervisor import Supervised

GRACE_MS = 60_000
"""A tick that a busy process comes to within this time is late, and not missed."""
HANDOVER_MS = 1000
"""A tick from just before this process began may be one that another is about to fire."""
MAX_COUNTED = 100_000
TICKS_PER_TURN = 500

logger = logging.getLogger("stepfold")


class Schedule(Supervised):
    @classmethod
    def pending(cls, services: Services) -> dict[TriggerId, Millis]:
        cursors = (each for each in live_cursors(services.store) if _has_code_for(services, each))
        return {each.id: each.due for each in cursors if each.due is not None}

    def due(self) -> Millis | None:
        due = read_cursor(self.services.store, self.id)[0].due
        return due if due is None or self.ownership.room else max(due, self.soon())

    async def work(self) -> None:
        cursor, version = read_cursor(self.services.store, self.id)
        due, now = cursor.due, self.services.clock.now()
        if due is None or due > now:
            return
        missed_before = max(self.supervisor.began - HANDOVER_MS, now - GRACE_MS)
        if cursor.grace_ms is not None:
            missed_before = now - cursor.grace_ms
        if cursor.missed == "all" or due >= missed_before:
            await self._tick(cursor.past(due), version, Tick(due))
            return

        last = await _last_tick(cursor, now)
        if cursor.missed == "one" or last.due >= missed_before:
            await self._tick(cursor.past(now), version, last)
        else:
            await commit(self.ownership, [cursor.past(now).saving(version)])
            logger.warning("Skipped %s of %s", counted(last.missed + 1, "missed tick"), self.id)

    async def _tick(self, moved: Cursor, version: int, tick: Tick) -> None:
        services, node, moving = self.services, self.id.node, moved.saving(version)
        # Deploying writes the cursor too. So while that is as it was read, this plan is current.
        services.deployments.refresh()
        if read_cursor(services.store, self.id)[1] != version:
            raise Conflict
        plan = services.deployments.plan(*self.id)
        trigger, host = plan.program.behaviour(node), TriggerContext.of(services, plan)
        try:
            if not isinstance(trigger, Scheduled):
                raise NodeError("This process does not have the trigger's type")
            items = await cast(Scheduled[Any], trigger).tick(host.context(node), tick.due)
        except NodeError as error:
            failure = host.secrets.mask(error.failure)
            logger.warning("%s failed to tick: %s", self.id, failure.message)
            await report_failure(self.ownership, plan.program, node, failure, [moving])
        else:
            changes = [moving, *host.changes()]
            await commit(self.ownership, changes, host.run, items, tick)


def _has_code_for(services: Services, cursor: Cursor) -> bool:
    """A Python workflow ticks only where its code is, so one that has been deleted stops."""
    if cursor.node != SCHEDULE_NODE or not (
        program := services.deployments.program(cursor.workflow)
    ):
        return True
    node = program.workflow.nodes.get(cursor.node)
    return not node or node.type != SCHEDULE or cursor.workflow in services.permissions.workflows


async def _last_tick(cursor: Cursor, now: Millis) -> Tick:
    """The latest that is due, with how many came before it. Counting stops at `MAX_COUNTED`."""
    ticks = islice(takewhile(lambda tick: tick <= now, cursor.ticks()), MAX_COUNTED + 1)
    last = Tick(now)
    for before, tick in enumerate(ticks):
        last = Tick(now if before == MAX_COUNTED else tick, before)
        if before % TICKS_PER_TURN == TICKS_PER_TURN - 1:
            await asyncio.sleep(0)
    return last
