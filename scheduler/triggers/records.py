"""What is stored about the triggers that one process at a time looks after."""

from typing import NamedTuple, Self

import msgspec
from msgspec import structs

from ...engine.data import Millis
from ...engine.workflow import NodeName
from ...store.records import Records
from ..leases import Lease, LeaseRecord, Process


class TriggerId(NamedTuple):
    workflow: str
    node: NodeName

    @property
    def name(self) -> str:
        """That of the trigger's record."""
        return msgspec.json.encode(self).decode()

    def __str__(self) -> str:
        return f"{self.node!r} in {self.workflow}"


class TriggerRecord(LeaseRecord, frozen=True):
    workflow: str
    node: NodeName
    hash: str | None = None
    """Of the workflow that the trigger was last turned on for. None once it is off."""
    problem: str | None = None
    """Why the last try failed, until one succeeds. All of that time is one outage."""

    @property
    def id(self) -> TriggerId:
        return TriggerId(self.workflow, self.node)


class ConnectionRecord(TriggerRecord, frozen=True):
    is_open: bool = False

    def taken_by(self, owner: str, until: Millis | None) -> Self:
        return structs.replace(super().taken_by(owner, until), is_open=False)


class RegistrationRecord(TriggerRecord, frozen=True):
    base_url: str = ""
    is_done: bool = False
    """The app has agreed to call the trigger."""


CONNECTIONS = Records("connections", ConnectionRecord)
REGISTRATIONS = Records("registrations", RegistrationRecord)


def connection_lease(process: Process, trigger: TriggerId) -> Lease[ConnectionRecord]:
    return Lease(process, CONNECTIONS, trigger.name, ConnectionRecord(*trigger))
