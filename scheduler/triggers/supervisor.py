"""Looks after the deployed triggers that do not just wait for a request.

There are three kinds. A `Schedule` starts a run at each tick, a `Connection` listens to a broker or
a stream, and a `Registration` tells an app where to call. Each kind says only which of its triggers
need attention, when that is due, and what the work is.

The supervisor does the rest. It notices when the deployments change, and keeps a timer or a task
for each trigger. It takes the trigger's lease before the work, and stands by while another process
holds that. After a failure it gives the lease up, since another process may be better placed, and
pauses for longer each time. The first failure of an outage starts the error workflow.
"""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from ...engine.data import Millis
from ...nodes.program import Program
from ...nodes.sdk.errors import Failure
from ...store.interface import Conflict, StoreError
from ..conflicts import retry_conflicts
from ..drive.ownership import Ownership
from ..leases import Lease, Superseded
from ..plans import Deployment
from ..services import Services
from .launching import commit, report_failure
from .records import TriggerId

AT_ONCE: Millis = 0
FIRST_PAUSE_MS = 1000
LONGEST_PAUSE_MS = 60_000
STOP_PATIENCE_S = 5

logger = logging.getLogger("stepfold")


class Outage(Exception):
    """The work has failed. The text is for the log, and `report` for the error workflow."""

    def __init__(self, text: str, report: tuple[Program, Failure] | None = None) -> None:
        super().__init__(text.rstrip("."))
        self.report = report


class Supervised(ABC):
    """This process's part in one trigger, for as long as that needs attention."""

    def __init__(self, supervisor: "Supervisor", trigger: TriggerId) -> None:
        self.supervisor = supervisor
        self.ownership = supervisor.ownership
        self.services = supervisor.ownership.services
        self.id = trigger
        self.lease: Lease[Any] | None = None
        """It has a `TriggerRecord`. None if any number of processes may do the work at once."""
        self.failures = 0
        """In a row, in this process, and with the workflow as `deployment` has it."""
        self.deployment: Deployment | None = None
        self.paused_until: Millis = 0

    @classmethod
    @abstractmethod
    def pending(cls, services: Services) -> dict[TriggerId, Millis]:
        """The triggers of this kind that need attention, each with the time when."""

    @abstractmethod
    def due(self) -> Millis | None:
        """When there is work. None if there will be none until the deployments change."""

    @abstractmethod
    async def work(self) -> None:
        """Its last commit releases the lease. After a `Conflict` it is called again."""

    def soon(self) -> Millis:
        return self.services.clock.now() + round(self.supervisor.poll_s * 1000)


class Supervisor:
    """Works in the background for as long as its `async with` block lasts."""

    def __init__(self, ownership: Ownership, *kinds: type[Supervised]) -> None:
        self.ownership = ownership
        self._services = ownership.services
        self._kinds: Sequence[type[Supervised]] = kinds
        self._name = " and ".join(kind.__name__ for kind in kinds)
        self.poll_s = self._services.settings.intervals.poll_s
        self.began = self._services.clock.now()
        self.is_starting = True
        """It has yet to learn which triggers were deployed when it began."""
        self._is_on = self._is_stopped = False
        self._edition: int | None = None
        self._triggers: dict[str, Supervised] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        self._is_on = True
        self.ownership.timers.every(self._name, self.poll_s, self._follow_deployments)
        return self

    async def __aexit__(self, *_: object) -> None:
        """Work that is under way gets a little time to end by itself."""
        self._is_on, self._is_stopped = False, True
        for name in (self._name, *self._triggers):
            self.ownership.timers.cancel(name)
        if tasks := list(self._tasks.values()):
            await asyncio.wait(tasks, timeout=STOP_PATIENCE_S)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    @property
    def is_stopping(self) -> bool:
        return self._is_stopped or self._services.is_draining

    async def catch_up(self) -> None:
        """Does the work that is due, without timers. It is for a clock that is moved by hand."""
        self._services.deployments.refresh()
        now = self._services.clock.now()
        due = [name for name, moment in self._survey().items() if moment <= now]
        await asyncio.gather(*map(self._attend, due))

    async def _follow_deployments(self) -> None:
        deployments = self._services.deployments
        deployments.refresh()
        if deployments.edition != self._edition:
            pending = self._survey()
            self._edition = deployments.edition
            for name in [each for each in self._triggers if each not in self._tasks]:
                self._set_timer(name, pending.get(name))

    def _survey(self) -> dict[str, Millis]:
        pending: dict[str, Millis] = {}
        for kind in self._kinds:
            for trigger, due in kind.pending(self._services).items():
                pending[name := f"{kind.__name__} {trigger.name}"] = due
                if name not in self._triggers:
                    self._triggers[name] = kind(self, trigger)
        self.is_starting = False
        return pending

    def _set_timer(self, name: str, due: Millis | None) -> None:
        if due is None:
            del self._triggers[name]
        if self._is_on and due is None:
            self.ownership.timers.cancel(name)
        elif self._is_on and due is not None:
            self.ownership.timers.at(name, due, partial(self._attend, name))

    async def _attend(self, name: str) -> None:
        trigger, task = self._triggers.get(name), asyncio.current_task()
        if trigger is None or task is None or name in self._tasks:
            return
        self._tasks[name] = task
        try:
            step, due = partial(self._step, trigger), AT_ONCE
            while due == AT_ONCE and not self.is_stopping:
                due = await retry_conflicts(f"the state of {trigger.id}", step)
        except StoreError as error:
            self._services.complain(error)
            due = trigger.soon()
        finally:
            del self._tasks[name]
        if due is None:
            self._edition = None  # its last commit may have made work for another trigger
        if not self.is_stopping:
            self._set_timer(name, due)

    async def _step(self, trigger: Supervised) -> Millis | None:
        """Does the work if it is due and ours to do. Gives the time for the next step."""
        deployments, lease = self._services.deployments, trigger.lease
        deployments.refresh()
        deployment = deployments.by_id.get(trigger.id.workflow)
        if deployment != trigger.deployment:  # the cause of its failures may have been mended
            trigger.deployment, trigger.failures, trigger.paused_until = deployment, 0, 0

        due, now = trigger.due(), self._services.clock.now()
        if due is None or due > now:
            return due
        if lease and lease.is_anothers(lease.record()):
            trigger.paused_until = 0  # if that process stops, this one takes over at once
            return trigger.soon()
        if now < trigger.paused_until or (lease and not await lease.take()):
            return trigger.soon()
        try:
            await trigger.work()
            trigger.failures = 0
        except Superseded:
            logger.warning("%s has been taken over by another process", trigger.id)
        except Outage as outage:
            await self._back_off(trigger, outage)
        except (Conflict, StoreError):
            raise
        except Exception as error:
            logger.exception("%s cannot go on", trigger.id)
            await self._back_off(trigger, Outage(f"{trigger.id} failed: {type(error).__name__}"))
        return AT_ONCE

    async def _back_off(self, trigger: Supervised, outage: Outage) -> None:
        pause_ms = min(FIRST_PAUSE_MS * 2**trigger.failures, LONGEST_PAUSE_MS)
        trigger.failures += 1
        trigger.paused_until = self._services.clock.now() + pause_ms
        logger.warning("%s. Next try in %d s", outage, pause_ms // 1000)
        if (lease := trigger.lease) is None:
            return
        with suppress(Superseded):
            if outage.report is None:
                await commit(self.ownership, [lease.release()])
                return
            program, failure = outage.report
            changes = [lease.release(problem=failure.message)]
            if lease.record().problem is None:
                await report_failure(self.ownership, program, trigger.id.node, failure, changes)
            else:
                await commit(self.ownership, changes)
