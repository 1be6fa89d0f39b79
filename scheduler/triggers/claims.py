"""Which process listens for each trigger that keeps a connection open.

A claim is a record. A process takes it under a version check, and writes it again in each commit
that starts a run. So one that has been replaced starts nothing, even before it knows.
"""

import msgspec
from msgspec import Struct, structs

from ...engine.data import Millis
from ...engine.workflow import NodeName
from ...store.interface import Store
from ...store.rows import Change, Record

SCOPE = "connections"


class Claim(Struct, frozen=True):
    """The record outlasts its trigger, so that its versions never begin again."""

    workflow: str
    node: NodeName
    owner: str | None = None
    is_open: bool = False
    problem: str | None = None
    """Why the last try ended, until one succeeds."""
    hash: str | None = None
    """Of the workflow that was last listened for. None once the trigger is off."""
    version: int = 0
    """Of the record that it was read from."""

    @property
    def name(self) -> str:
        return msgspec.json.encode([self.workflow, self.node]).decode()

    def holder(self, store: Store, now: Millis) -> str | None:
        return self.owner if self.owner and store.holds_lease(self.owner, now) else None

    def saving(self, **fields: object) -> Change:
        """Refused if the record has changed since it was read."""
        value = msgspec.json.encode(structs.replace(self, **fields))
        return Change(SCOPE, self.name, value, self.version)

    def reread(self, store: Store) -> "Claim":
        record = store.record(SCOPE, self.name)
        return _decode(record) if record else self


def claims(store: Store) -> list[Claim]:
    return [_decode(record) for record in store.records(SCOPE).values()]


def _decode(record: Record) -> Claim:
    return structs.replace(msgspec.json.decode(record.value, type=Claim), version=record.version)
