"""State that the runs of a workflow share, and the variables that all workflows do."""

from typing import Any

import msgspec

from ..store.interface import Store
from ..store.rows import Change, Record

VARIABLES = "variables"


def variables(store: Store) -> dict[str, str]:
    return {name: record.value.decode() for name, record in store.records(VARIABLES).items()}


def shared_scope(workflow_id: str) -> str:
    return f"shared/{workflow_id}"


def private_scope(fork: str) -> str:
    return f"private/{fork}"


class SharedState:
    """One attempt's view. Each value is read once, and written only if it is still that version.

    A fork reads the workflow's values until it has changed them, and changes only its own copy.
    """

    def __init__(self, store: Store, workflow_id: str, private_to: str | None = None) -> None:
        self._store = store
        self._workflow_id = workflow_id
        self._private_to = private_to
        self._read: dict[str, Record] = {}
        self._changed: dict[str, bytes] = {}

    def get(self, name: str) -> Any:
        return msgspec.json.decode(self._changed.get(name) or self._stored(name).value)

    def set(self, name: str, value: Any) -> None:
        self._stored(name)
        self._changed[name] = msgspec.json.encode(value)

    def changes(self) -> list[Change]:
        return [
            Change(*self._place(name), value, self._read[name].version)
            for name, value in self._changed.items()
            if value != self._read[name].value
        ]

    def _place(self, name: str) -> tuple[str, str]:
        if self._private_to is None:
            return shared_scope(self._workflow_id), name
        return private_scope(self._private_to), f"{self._workflow_id}/{name}"

    def _stored(self, name: str) -> Record:
        if name not in self._read:
            record = self._store.record(*self._place(name))
            if record is None and self._private_to is not None:
                public = self._store.record(shared_scope(self._workflow_id), name)
                record = public and Record(public.value, 0)
            self._read[name] = record or Record(b"null", 0)
        return self._read[name]
