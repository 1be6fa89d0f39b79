"""Has the deployed triggers that keep a connection open listen, each in one process.

Every worker stands by for each of them, and takes its claim when that is free or the holder's lease
is gone. A worker gives the claim up after a failure, since another may be better placed.
"""

import asyncio
import logging
from contextlib import suppress

from ...engine.workflow import NodeName
from ...nodes.builtin.triggers.connected import Connected, Occasion
from ...nodes.sdk.errors import Failure
from ...store.interface import Conflict, StoreError
from ...store.rows import Change, Write
from ..drive.ownership import Ownership
from ..plans import Plan
from .claims import Claim, claims
from .failures import report_failure
from .listening import LOOK_EVERY_S, Listening, Superseded

FIRST_PAUSE_MS = 1000
LONGEST_PAUSE_MS = 60_000
STEADY_MS = 60_000
"""After a connection has lasted so long, the pauses begin again."""
STOP_PATIENCE_S = 5

logger = logging.getLogger("stepfold")


class Connections:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._edition: int | None = None
        self._lines: dict[tuple[str, NodeName], _Line] = {}

    def review(self) -> None:
        """Does nothing unless something has been deployed or undeployed."""
        deployments = self._ownership.services.deployments
        if deployments.edition == self._edition:
            return
        deployed = deployments.by_id.items()
        triggers = {(name, node) for name, each in deployed for node in each.connected}
        # One that was undeployed while nobody listened has still to be marked as off.
        triggers |= {
            (each.workflow, each.node) for each in claims(self._ownership.store) if each.hash
        }
        self._lines = {key: line for key, line in self._lines.items() if not line.task.done()}
        for key in sorted(triggers - self._lines.keys()):
            self._lines[key] = _Line(self._ownership, Claim(*key), self._edition is None)
        self._edition = deployments.edition

    async def close(self) -> None:
        for line in self._lines.values():
            line.is_stopping = True
        if tasks := [line.task for line in self._lines.values()]:
            await asyncio.wait(tasks, timeout=STOP_PATIENCE_S)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)


class _Line:
    """This process's part in one trigger, for as long as that is deployed."""

    def __init__(self, ownership: Ownership, claim: Claim, is_starting: bool) -> None:
        self._ownership = ownership
        self._services = ownership.services
        self._claim = claim
        self._where = f"{claim.node!r} in {claim.workflow}"
        self._is_starting = is_starting
        """It was deployed when the process started, and has not listened here yet."""
        self._pause_ms = 0
        self._not_before = 0
        self.is_stopping = False
        self.task = ownership.in_background(self._keep())

    async def _keep(self) -> None:
        services = self._services
        while not (self.is_stopping or services.is_draining):
            try:
                plan, claim = self._deployed(), self._claim.reread(services.store)
                if claim.holder(services.store, services.clock.now()) not in (None, services.owner):
                    self._not_before = 0
                elif plan is None and not (claim.hash or claim.owner):
                    return
                elif plan is None:
                    await self._write(claim.saving(owner=None, hash=None, problem=None))
                    continue
                elif services.clock.now() >= self._not_before:
                    await self._try(plan, claim)
            except Conflict:  # another process was first
                pass
            except StoreError as error:
                services.complain(error)
            await asyncio.sleep(LOOK_EVERY_S)

    def _deployed(self) -> Plan | None:
        deployments, claim = self._services.deployments, self._claim
        deployments.refresh()
        deployment = deployments.by_id.get(claim.workflow)
        is_on = deployment and claim.node in deployment.connected
        return deployments.plan(claim.workflow, claim.node) if is_on else None

    def _wanted(self) -> Plan | None:
        return None if self.is_stopping or self._services.is_draining else self._deployed()

    async def _try(self, plan: Plan, claim: Claim) -> None:
        trigger = plan.program.behaviour(plan.start)
        if not isinstance(trigger, Connected):
            self._rest("this process does not have the trigger's type")
            return
        await self._write(claim.saving(owner=self._services.owner, is_open=False))
        occasions = self._occasions(plan, claim)
        try:
            problem = await self._listen(
                Listening(self._ownership, plan, trigger, occasions, self._wanted)
            )
        except Superseded:
            logger.warning("%s has been taken over by another process", self._where)
        else:
            await self._release(plan, problem)

    async def _listen(self, listening: Listening) -> str | None:
        """Gives the cause if it ends unasked."""
        try:
            problem = await listening.run()
        finally:
            self._is_starting &= listening.opened_at is None
        now, is_closed = self._services.clock.now(), listening.closing.is_set()
        if is_closed or now - (listening.opened_at or now) >= STEADY_MS:
            self._pause_ms = 0
        if not is_closed:
            self._rest(problem or "it ended without a word")
            return problem
        if problem:
            listening.warn(problem)
        logger.info("%s has stopped listening", self._where)
        return None

    def _occasions(self, plan: Plan, claim: Claim) -> list[Occasion]:
        holds: dict[Occasion, bool] = {
            "activate": claim.hash is None,
            "update": claim.hash not in (None, plan.hash),
            "init": self._is_starting,
        }
        return [occasion for occasion, is_so in holds.items() if is_so]

    def _rest(self, problem: str) -> None:
        self._pause_ms = min(2 * self._pause_ms or FIRST_PAUSE_MS, LONGEST_PAUSE_MS)
        self._not_before = self._services.clock.now() + self._pause_ms
        sequel = f"Next try in {self._pause_ms // 1000} s"
        logger.warning("%s is not listening: %s. %s", self._where, problem.rstrip("."), sequel)

    async def _release(self, plan: Plan, problem: str | None) -> None:
        claim = self._claim.reread(self._services.store)
        if claim.owner == self._services.owner:
            kept = claim.hash if self._deployed() else None
            change = claim.saving(owner=None, problem=problem, hash=kept)
            with suppress(Conflict):
                if problem and not claim.problem:  # the tries that follow are the same outage
                    failure = Failure(problem, details={"name": "WorkflowActivationError"})
                    await report_failure(
                        self._ownership, plan.program, plan.start, failure, [change]
                    )
                else:
                    await self._write(change)

    async def _write(self, change: Change) -> None:
        await self._services.writer.write(Write(changes=[change]))
