"""The workflows that are deployed or paused, as this process last saw them."""

from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct

from ...engine.data import Millis
from ...engine.workflow import NodeName
from ...nodes.program import Program
from ...store.interface import Store
from ...store.rows import Change
from ..plans import DEPLOYED, Plan

PAUSED = "paused"
EDITION = ("editions", "deployments")
"""A record that changes with every other, so that one read tells whether any has."""


class Deployment(Struct, frozen=True):
    hash: str
    is_active: bool
    """Its triggers are on. An inactive workflow can still be called."""
    timezone: str
    at: Millis
    connected: tuple[NodeName, ...] = ()
    """The triggers that are to keep a connection open, so that no worker need look for them."""


class Pause(Struct, frozen=True):
    by: str
    at: Millis


class Deployments:
    def __init__(self, store: Store, program: Callable[[str], Program]) -> None:
        self._store = store
        self._program = program
        self._plans: dict[tuple[str, NodeName], Plan] = {}
        self.edition = 0
        self.by_id: dict[str, Deployment] = {}
        self.paused: dict[str, Pause] = {}

    def refresh(self) -> None:
        record = self._store.record(*EDITION)
        if record is None or record.version == self.edition:
            return
        deployed, paused = self._store.records(DEPLOYED), self._store.records(PAUSED)
        decode = msgspec.json.decode
        self.by_id = {name: decode(each.value, type=Deployment) for name, each in deployed.items()}
        self.paused = {name: decode(each.value, type=Pause) for name, each in paused.items()}
        self.edition, self._plans = record.version, {}

    def program(self, workflow_id: str) -> Program | None:
        deployment = self.by_id.get(workflow_id)
        return deployment and self._program(deployment.hash)

    def plan(self, workflow_id: str, start: NodeName) -> Plan:
        if (workflow_id, start) not in self._plans:
            deployment = self.by_id[workflow_id]
            self._plans[workflow_id, start] = Plan(
                self._program(deployment.hash), start, deployment.timezone, deployed=deployment.hash
            )
        return self._plans[workflow_id, start]

    def changes(self, scope: str, values: Mapping[str, Deployment | Pause | None]) -> list[Change]:
        """None removes one. They are refused if anything has changed since `refresh`."""
        changes = [
            Change(scope, name, value and msgspec.json.encode(value))
            for name, value in values.items()
        ]
        return [*changes, Change(*EDITION, b"", after_version=self.edition)]
