"""State that the runs of a workflow share, and the variables that all workflows do."""

from typing import Any

import msgspec

from ...runs.payloads import READER, sealed_json
from ...store.data_tables import Place
from ...store.interface import Store
from ...store.records import Records
from ...store.rows import Change, Record, RowChanges
from ..vault.sealing import Sealer
from .rows import TableRows

VARIABLES = Records("variables", str)

ALL_WORKFLOWS = ""
"""No workflow has this id."""


def shared_scope(workflow_id: str) -> str:
    return f"shared/{workflow_id}"


def private_scope(private_to: str) -> str:
    return f"private/{private_to}"


def trial_name(run_id: str) -> str:
    """The `private_to` of a trial and of the runs that follow from it. A fork's is its id."""
    return f"trial:{run_id}"


def is_fork(private_to: str | None) -> bool:
    return private_to is not None and not private_to.startswith(trial_name(""))


class SharedState:
    """One attempt's view. Each value is read once, and written only if it is still that version.

    A fork reads the workflow's values until it has changed them, and changes only its own copy.
    So does a trial, except in what all workflows share: to a trial, data tables and vector stores
    are as real as any other database.
    """

    def __init__(
        self,
        store: Store,
        workflow_id: str,
        private_to: str | None = None,
        sealer: Sealer | None = None,
    ) -> None:
        """Without a sealer it sees secrets masked, so it must not write back what it has read."""
        self._sealer = sealer or READER
        self._store = store
        self._workflow_id = workflow_id
        self._private_to = private_to
        self._read: dict[str, Record] = {}
        self._changed: dict[str, bytes] = {}
        self._changed_rows: dict[str, RowChanges] = {}
        self._deleted: list[Change] = []
        self._common: SharedState | None = None

    @property
    def common(self) -> "SharedState":
        if self._common is None:
            fork = self._private_to if is_fork(self._private_to) else None
            sealer = self._sealer.for_common_state() if isinstance(self._sealer, Sealer) else None
            self._common = SharedState(self._store, ALL_WORKFLOWS, fork, sealer)
        return self._common

    @property
    def owner(self) -> str:
        return " ".join(self._place(""))

    @property
    def is_private(self) -> bool:
        return self._private_to is not None

    @property
    def has_changed_common(self) -> bool:
        return self._common is not None and bool(self._common.changes())

    def names(self) -> list[str]:
        """Of the values that the workflow itself has stored."""
        return sorted(self._store.records(shared_scope(self._workflow_id)))

    def get(self, name: str) -> Any:
        return self._decoded(self._changed.get(name) or self._stored(name).value)

    def set(self, name: str, value: Any) -> None:
        self._stored(name)
        self._changed[name] = sealed_json(self._sealer, value)

    def peek(self, name: str) -> Any:
        return self._decoded(self._fetch(name).value)

    def rows(self, name: str) -> TableRows:
        def save(value: Any, changes: RowChanges) -> None:
            self.set(name, value)
            self._changed_rows[name] = changes

        own, public = Place(*self._place(name)), Place(shared_scope(self._workflow_id), name)
        source = own if self._stored(name).version else public
        return TableRows(self._store, self._sealer, source, own, save)

    def delete(self, name: str) -> None:
        self._deleted.append(Change(*self._place(name), None))

    def changes(self) -> list[Change]:
        changed = [
            Change(
                *self._place(name), value, self._read[name].version, self._changed_rows.get(name)
            )
            for name, value in self._changed.items()
            if value != self._read[name].value
        ]
        return changed + self._deleted + (self._common.changes() if self._common else [])

    def _decoded(self, stored: bytes) -> Any:
        return msgspec.json.decode(self._sealer.open(stored))

    def _place(self, name: str) -> tuple[str, str]:
        if self._private_to is None:
            return shared_scope(self._workflow_id), name
        return private_scope(self._private_to), f"{self._workflow_id}/{name}"

    def _stored(self, name: str) -> Record:
        if name not in self._read:
            self._read[name] = self._fetch(name)
        return self._read[name]

    def _fetch(self, name: str) -> Record:
        record = self._store.record(*self._place(name))
        if record is None and self._private_to is not None:
            public = self._store.record(shared_scope(self._workflow_id), name)
            record = public and Record(public.value, 0)
        return record or Record(b"null", 0)
