"""Tells apps where to call the deployed triggers, and to stop calling those that are gone.

A server does it, since an app may try the address before it agrees. Each registration is a record,
which a server claims under a version check before it acts, so that of several only one does.
"""

import asyncio
import logging
from contextlib import suppress

import msgspec
from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.workflow import Node, NodeName
from ...nodes.builtin.triggers.registered import Registered
from ...nodes.sdk.errors import Failure, NodeError, UnavailableError
from ...store.interface import Conflict, StoreError
from ...store.rows import Change, Write
from ..drive.ownership import Ownership
from ..plans import Plan
from .context import TriggerContext
from .failures import report_failure

SCOPE = "registrations"

LOOK_EVERY_S = 0.25
CLAIM_MS = 120_000
FIRST_PAUSE_MS = 2000
LONGEST_PAUSE_MS = 300_000
MAX_TRIES_TO_REMOVE = 5

logger = logging.getLogger("stepfold")


class Registration(Struct, frozen=True):
    workflow: str
    node: NodeName
    hash: str
    base_url: str
    is_done: bool = False
    failures: int = 0
    not_before: Millis = 0
    """Until then a server is at work on it, or it rests after a failure."""

    @property
    def name(self) -> str:
        return msgspec.json.encode([self.workflow, self.node]).decode()


class Registrations:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._services = ownership.services
        self._settled_edition: int | None = None

    async def keep_up(self) -> None:
        while True:
            try:
                await self.catch_up()
            except StoreError as error:
                self._services.complain(error)
            await asyncio.sleep(LOOK_EVERY_S)

    async def catch_up(self) -> None:
        """Takes one step with each registration that is not as it should be."""
        deployments = self._services.deployments
        deployments.refresh()
        if (edition := deployments.edition) == self._settled_edition:
            return
        wanted, records = self._wanted(), self._services.store.records(SCOPE)
        stored = {
            name: msgspec.json.decode(record.value, type=Registration)
            for name, record in records.items()
        }
        leaving = {name for name in stored if not self._is_alike(stored[name], wanted.get(name))}
        is_settled = True
        for name, known in sorted((wanted | stored).items(), key=lambda e: e[0] not in leaving):
            stays = name not in leaving
            if stays and known.is_done and known.hash == wanted[name].hash:
                continue
            is_settled = False
            if stays:
                known = structs.replace(known, hash=wanted[name].hash)
            elif known.failures and not known.is_done:  # it need not rest for what it has left
                known = structs.replace(known, failures=0, not_before=0)
            if known.not_before <= self._services.clock.now():
                with suppress(Conflict):
                    await self._step(known, records[name].version if name in stored else 0, stays)
        if is_settled:
            self._settled_edition = edition

    def _wanted(self) -> dict[str, Registration]:
        services, found = self._services, list[Registration]()
        for workflow_id, deployment in services.deployments.by_id.items():
            program = services.program(deployment.hash)
            found += [
                Registration(workflow_id, node.name, deployment.hash, services.settings.base_url)
                for node in (program.triggers() if deployment.is_active else ())
                if isinstance(program.behaviour(node.name), Registered)
            ]
        return {each.name: each for each in found}

    def _node_of(self, registration: Registration) -> Node | None:
        if self._services.store.workflow(registration.hash) is None:
            return None
        return self._services.program(registration.hash).workflow.nodes[registration.node]

    def _is_alike(self, known: Registration, wanted: Registration | None) -> bool:
        """A change to the rest of the workflow is nothing to the app."""
        if wanted is None or known.base_url != wanted.base_url:
            return False
        old, new = self._node_of(known), self._node_of(wanted)
        return bool(old and new and structs.replace(old, position=new.position) == new)

    async def _step(self, known: Registration, version: int, stays: bool) -> None:
        now = self._services.clock.now
        if stays and known.is_done:
            return await self._save(known, known, version)
        await self._save(known, structs.replace(known, not_before=now() + CLAIM_MS), version)
        deed = "registered" if stays else "removed"
        try:
            await self._tell_app(known, stays, version + 1)
        except (NodeError, UnavailableError, StoreError) as error:
            failures = known.failures + 1
            # What was never registered is not worth a second try.
            gives_up = not stays and (failures >= MAX_TRIES_TO_REMOVE or not known.is_done)
            pause_ms = min(FIRST_PAUSE_MS * 2**known.failures, LONGEST_PAUSE_MS)
            rested = structs.replace(known, failures=failures, not_before=now() + pause_ms)
            if stays and failures == 1:  # the tries that follow are the same outage
                failure = error.failure if isinstance(error, NodeError) else Failure(str(error))
                program = self._services.program(known.hash)
                changes = [_saving(known, rested, version + 1)]
                await report_failure(self._ownership, program, known.node, failure, changes)
            else:
                await self._save(known, None if gives_up else rested, version + 1)
            where = f"{known.node!r} in {known.workflow}"
            sequel = "Remove it in the app" if gives_up else f"Next try in {pause_ms // 1000} s"
            logger.warning("The webhook of %s was not %s: %s. %s", where, deed, error, sequel)
        else:
            logger.info("The webhook of %r in %s is %s", known.node, known.workflow, deed)

    async def _tell_app(self, known: Registration, stays: bool, version: int) -> None:
        """The app may call the trigger meanwhile, and so change its static data first."""
        services = self._services
        program = services.program(known.hash)
        if not isinstance(trigger := program.behaviour(known.node), Registered):
            raise NodeError("this process does not have the trigger's type")
        plan = Plan(program, known.node, program.workflow.timezone or "UTC")
        after = structs.replace(known, is_done=True, failures=0) if stays else None
        while True:
            host = TriggerContext.of(services, plan)
            tell = trigger.register if stays else trigger.unregister
            try:
                await tell(host.context(known.node), known.base_url)
            except NodeError as error:
                raise NodeError.of(host.secrets.mask(error.failure)) from None
            try:
                undone = () if stays else self._undoing_peers(known)
                return await self._save(known, after, version, *host.changes(), *undone)
            except Conflict:
                record = services.store.record(SCOPE, known.name)
                if record is None or record.version != version:
                    raise

    def _undoing_peers(self, removed: Registration) -> list[Change]:
        """Some apps keep one webhook, so removing a trigger's may have removed another's."""
        own, wanted, changes = self._node_of(removed), self._wanted(), list[Change]()
        for name, record in self._services.store.records(SCOPE).items():
            peer = msgspec.json.decode(record.value, type=Registration)
            stays = peer.is_done and self._is_alike(peer, wanted.get(name))
            node = self._node_of(peer) if stays and name != removed.name else None
            if own and node and node.type == own.type:
                undone = msgspec.json.encode(structs.replace(peer, is_done=False))
                changes.append(Change(SCOPE, name, undone))
        return changes

    async def _save(
        self, known: Registration, value: Registration | None, version: int, *others: Change
    ) -> None:
        await self._services.writer.write(Write(changes=[_saving(known, value, version), *others]))


def _saving(known: Registration, value: Registration | None, version: int) -> Change:
    return Change(SCOPE, known.name, value and msgspec.json.encode(value), version)
