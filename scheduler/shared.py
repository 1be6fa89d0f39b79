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


class SharedState:
    """One attempt's view. Each value is read once, and written only if it is still that version."""

    def __init__(self, store: Store, scope: str) -> None:
        self._store = store
        self._scope = scope
        self._read: dict[str, Record] = {}
        self._changed: dict[str, bytes] = {}

    def get(self, name: str) -> Any:
        return msgspec.json.decode(self._changed.get(name) or self._stored(name).value)

    def set(self, name: str, value: Any) -> None:
        self._stored(name)
        self._changed[name] = msgspec.json.encode(value)

    def changes(self) -> list[Change]:
        return [
            Change(self._scope, name, value, self._read[name].version)
            for name, value in self._changed.items()
            if value != self._read[name].value
        ]

    def _stored(self, name: str) -> Record:
        if name not in self._read:
            self._read[name] = self._store.record(self._scope, name) or Record(b"null", 0)
        return self._read[name]
