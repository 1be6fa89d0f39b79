"""Tells an app where to call a deployed trigger, and to stop calling one that is gone.

Only a server does it, since an app may try the address before it agrees.
"""

import logging

from msgspec import structs

from ...engine.data import Millis
from ...engine.workflow import Node
from ...nodes.builtin.triggers.registered import Registered
from ...nodes.sdk.errors import Failure, NodeError, UnavailableError
from ...store.interface import StoreError
from ...store.rows import Change
from ..conflicts import retry_conflicts
from ..leases import Lease
from ..plans import Plan
from ..services import Services
from .context import TriggerContext
from .launching import commit
from .records import REGISTRATIONS, RegistrationRecord, TriggerId
from .supervisor import AT_ONCE, Outage, Supervised, Supervisor

MAX_TRIES_TO_REMOVE = 6

_OFF = {"hash": None, "is_done": False, "problem": None}

logger = logging.getLogger("stepfold")


class Registration(Supervised):
    def __init__(self, supervisor: Supervisor, trigger: TriggerId) -> None:
        super().__init__(supervisor, trigger)
        blank = RegistrationRecord(*trigger)
        self.lease = self._lease = Lease(self.services, REGISTRATIONS, trigger.name, blank)

    @classmethod
    def pending(cls, services: Services) -> dict[TriggerId, Millis]:
        known = {each.id: each for each in REGISTRATIONS.all(services.store).values()}
        for workflow, deployment in services.deployments.by_id.items():
            for node in services.program(deployment.hash).triggers():
                trigger = TriggerId(workflow, node.name)
                known.setdefault(trigger, RegistrationRecord(*trigger))
        return {each.id: AT_ONCE for each in known.values() if not _is_settled(services, each)}

    def due(self) -> Millis | None:
        return None if _is_settled(self.services, self._lease.record()) else AT_ONCE

    async def work(self) -> None:
        known, wanted = self._lease.record(), _wanted_hash(self.services, self.id)
        if known.hash and not _stays(self.services, known):
            await self._remove(known, known.hash)
        elif wanted and not known.is_done:
            await self._register(wanted)
        else:
            await commit(self.ownership, [self._lease.release(hash=wanted)])

    async def _register(self, workflow_hash: str) -> None:
        base_url = self.services.settings.base_url
        # This is stored first, so that the webhook is removed even if the app's answer is lost.
        await commit(self.ownership, [self._lease.fence(hash=workflow_hash, base_url=base_url)])
        if failure := await self._tell_app(workflow_hash, base_url, is_wanted=True):
            text = f"The webhook of {self.id} was not registered: {failure.message}"
            raise Outage(text, (self.services.program(workflow_hash), failure))
        logger.info("The webhook of %s is registered", self.id)

    async def _remove(self, known: RegistrationRecord, workflow_hash: str) -> None:
        failure = await self._tell_app(workflow_hash, known.base_url, is_wanted=False)
        if failure is None:
            logger.info("The webhook of %s is removed", self.id)
            return
        text = f"The webhook of {self.id} was not removed: {failure.message}"
        # What was never registered is not worth a second try.
        if known.is_done and self.failures + 1 < MAX_TRIES_TO_REMOVE:
            raise Outage(text)
        await commit(self.ownership, [self._lease.release(**_OFF)])
        logger.warning("%s. Remove it in the app", text)

    async def _tell_app(
        self, workflow_hash: str, base_url: str, *, is_wanted: bool
    ) -> Failure | None:
        """Gives the failure, masked, if there is one. Otherwise the lease has been released."""
        services = self.services

        async def attempt(plan: Plan, trigger: Registered) -> None:
            # The fence is read first, so that a peer's removal meanwhile has this done again.
            done = self._lease.release(
                **({"is_done": True, "problem": None} if is_wanted else _OFF)
            )
            host = TriggerContext.of(services, plan)
            tell = trigger.register if is_wanted else trigger.unregister
            try:
                await tell(host.context(plan.start), base_url)
            except NodeError as error:
                raise NodeError.of(host.secrets.mask(error.failure)) from None
            undone = [] if is_wanted else self._undoing_peers(trigger.node.type)
            await commit(self.ownership, [done, *host.changes(), *undone])

        try:
            program = services.program(workflow_hash)
            if not isinstance(trigger := program.behaviour(self.id.node), Registered):
                return Failure("this process does not have the trigger's type")
            plan = Plan(program, self.id.node, program.workflow.timezone or "UTC")
            # An app is told one thing at a time. It may call the trigger meanwhile, and so be the
            # first to change the trigger's static data.
            async with services.turns.in_this_process(f"registration/{trigger.node.type}"):
                await retry_conflicts("the static data", lambda: attempt(plan, trigger))
        except NodeError as error:
            return error.failure
        except (UnavailableError, StoreError) as error:
            return Failure(str(error))

    def _undoing_peers(self, node_type: str) -> list[Change]:
        """Some apps keep one webhook, so removing a trigger's may have removed another's."""
        services, changes = self.services, list[Change]()
        services.deployments.refresh()  # the other may have been deployed a moment ago
        for name, (peer, version) in REGISTRATIONS.read_all(services.store).items():
            node = _node_of(services, peer.hash, peer.id) if peer.id != self.id else None
            if node and node.type == node_type and _stays(services, peer):
                undone = structs.replace(peer, is_done=False)
                changes.append(REGISTRATIONS.put(name, undone, version))
        return changes


def _wanted_hash(services: Services, trigger: TriggerId) -> str | None:
    """That of the deployed workflow, if it is active and has such a trigger."""
    deployment = services.deployments.by_id.get(trigger.workflow)
    if deployment is None or not deployment.is_active:
        return None
    program = services.program(deployment.hash)
    is_trigger = any(node.name == trigger.node for node in program.triggers())
    is_wanted = is_trigger and isinstance(program.behaviour(trigger.node), Registered)
    return deployment.hash if is_wanted else None


def _is_settled(services: Services, known: RegistrationRecord) -> bool:
    if known.hash != _wanted_hash(services, known.id):
        return False
    return known.hash is None or (known.is_done and _stays(services, known))


def _stays(services: Services, known: RegistrationRecord) -> bool:
    """A change to the rest of the workflow is nothing to the app."""
    old = _node_of(services, known.hash, known.id)
    new = _node_of(services, _wanted_hash(services, known.id), known.id)
    is_alike = old and new and structs.replace(old, position=new.position) == new
    return bool(is_alike) and known.base_url == services.settings.base_url


def _node_of(services: Services, workflow_hash: str | None, trigger: TriggerId) -> Node | None:
    if workflow_hash is None or services.store.workflow(workflow_hash) is None:
        return None
    return services.program(workflow_hash).workflow.nodes[trigger.node]
