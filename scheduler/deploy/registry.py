"""The workflows that are deployed or paused, as this process last saw them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from msgspec import Struct

from ...engine.data import Millis
from ...engine.workflow import NodeName
from ...nodes.program import Program
from ...store.interface import Store
from ...store.records import Records
from ...store.rows import Change
from ..plans import DEPLOYED, Deployment, Plan

T = TypeVar("T")


class Pause(Struct, frozen=True):
    by: str
    at: Millis


PAUSED = Records("paused", Pause)
"""By workflow id."""
EDITIONS = Records("editions", bytes)
"""Its one record changes with every deployment and pause, so that one read tells whether any has
changed. That record's version is the edition."""


class Deployments:
    def __init__(self, store: Store, program: Callable[[str], Program]) -> None:
        self._store = store
        self._program = program
        self._plans: dict[tuple[str, NodeName], Plan] = {}
        self.edition = 0
        self.by_id: dict[str, Deployment] = {}
        self.paused: dict[str, Pause] = {}

    def refresh(self) -> None:
        _, edition = EDITIONS.read(self._store, "deployments")
        if edition != self.edition:
            self.by_id, self.paused = DEPLOYED.all(self._store), PAUSED.all(self._store)
            self.edition, self._plans = edition, {}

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

    def changes(self, records: Records[T], values: Mapping[str, T | None]) -> list[Change]:
        """None removes one. They are refused if anything has changed since `refresh`."""
        changes = [records.put(name, value) for name, value in values.items()]
        return [*changes, EDITIONS.put("deployments", b"", self.edition)]
