"""Has a trigger that keeps a connection open listen, in the one process that holds its lease."""

import logging

from ...engine.data import Millis
from ...nodes.builtin.triggers.connected import Connected, Occasion
from ...nodes.sdk.errors import Failure
from ..plans import Plan
from ..services import Services
from .launching import commit
from .listening import Listening
from .records import CONNECTIONS, ConnectionRecord, TriggerId, connection_lease
from .supervisor import AT_ONCE, LONGEST_PAUSE_MS, Outage, Supervised, Supervisor

STEADY_MS = 60_000
"""After a connection has lasted so long, the pauses after failures begin again."""

logger = logging.getLogger("stepfold")


class Connection(Supervised):
    def __init__(self, supervisor: Supervisor, trigger: TriggerId) -> None:
        super().__init__(supervisor, trigger)
        self.lease = self._lease = connection_lease(self.services, trigger)
        self._is_starting = supervisor.is_starting
        """It was deployed when the process started, and has not listened here yet."""

    @classmethod
    def pending(cls, services: Services) -> dict[TriggerId, Millis]:
        deployed = services.deployments.by_id.items()
        wanted = [TriggerId(name, node) for name, each in deployed for node in each.connected]
        # One that was undeployed while nobody listened has still to be marked as off.
        left_on = [each.id for each in CONNECTIONS.all(services.store).values() if _is_on(each)]
        return dict.fromkeys([*wanted, *left_on], AT_ONCE)

    def due(self) -> Millis | None:
        plan = self._deployed()
        if plan and not isinstance(plan.program.behaviour(plan.start), Connected):
            # This is no outage, since another process may have the type.
            logger.warning("%s cannot listen here: this process does not have its type", self.id)
            return self.services.clock.now() + LONGEST_PAUSE_MS
        return AT_ONCE if plan or _is_on(self._lease.record()) else None

    async def work(self) -> None:
        plan = self._wanted()
        if plan and isinstance(trigger := plan.program.behaviour(plan.start), Connected):
            await self._listen(plan, trigger)
        turned_off = {} if self._deployed() else {"hash": None, "problem": None}
        await commit(self.ownership, [self._lease.release(**turned_off)])

    async def _listen(self, plan: Plan, trigger: Connected) -> None:
        occasions = self._occasions(plan)
        listening = Listening(self.ownership, self._lease, plan, trigger, occasions, self._wanted)
        try:
            problem = await listening.run()
        finally:
            self._is_starting &= listening.opened_at is None
        if listening.closing.is_set():
            if problem:
                listening.warn(problem)
            logger.info("%s has stopped listening", self.id)
            return
        now = self.services.clock.now()
        if now - (listening.opened_at or now) >= STEADY_MS:
            self.failures = 0
        if not problem:
            raise Outage(f"{self.id} is not listening: it ended without a word")
        failure = Failure(problem, details={"name": "WorkflowActivationError"})
        raise Outage(f"{self.id} is not listening: {problem}", (plan.program, failure))

    def _deployed(self) -> Plan | None:
        deployments = self.services.deployments
        deployments.refresh()
        deployment = deployments.by_id.get(self.id.workflow)
        is_on = deployment and self.id.node in deployment.connected
        return deployments.plan(*self.id) if is_on else None

    def _wanted(self) -> Plan | None:
        return None if self.supervisor.is_stopping else self._deployed()

    def _occasions(self, plan: Plan) -> list[Occasion]:
        last_hash = self._lease.record().hash
        holds: dict[Occasion, bool] = {
            "activate": last_hash is None,
            "update": last_hash not in (None, plan.hash),
            "init": self._is_starting,
        }
        return [occasion for occasion, is_so in holds.items() if is_so]


def _is_on(record: ConnectionRecord) -> bool:
    return bool(record.hash or record.owner or record.problem)
