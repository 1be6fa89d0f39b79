"""Typed records: the values that are kept outside any run's log.

A store knows a record as bytes with a version, under a scope and a name. Each scope is declared
once, with the type of its values, and is read and changed only through that declaration:

    PAUSED = Records("paused", Pause)

    pause, version = PAUSED.read(store, workflow_id)
    change = PAUSED.put(workflow_id, Pause(by, now), version)

A `Change` does nothing until it is committed in a `Write`, together with whatever else must happen
at the same moment. If it names a version and the record has another by then, the whole write is
refused. Deleting a record makes its versions begin again, so a record whose version must go on
telling writers apart is emptied instead.
"""

from copy import copy
from typing import Generic, Self, TypeVar, cast

import msgspec

from .interface import Store
from .rows import Change

T = TypeVar("T")

ABSENT = 0
"""The version of a record that does not exist."""


class Records(Generic[T]):
    """The records of one scope. `str` and `bytes` are stored as they are, and the rest as JSON."""

    def __init__(self, scope: str, value_type: type[T]) -> None:
        self.scope = scope
        self._type = value_type

    def under(self, part: str) -> Self:
        """The scope `SCOPE/PART`, for records that each workflow has its own set of."""
        records = copy(self)
        records.scope = f"{self.scope}/{part}"
        return records

    def get(self, store: Store, name: str) -> T | None:
        return self.read(store, name)[0]

    def read(self, store: Store, name: str) -> tuple[T | None, int]:
        """The value and its version, for a change that depends on the value."""
        record = store.record(self.scope, name)
        return (self._decode(record.value), record.version) if record else (None, ABSENT)

    def all(self, store: Store) -> dict[str, T]:
        return {name: value for name, (value, _) in self.read_all(store).items()}

    def read_all(self, store: Store) -> dict[str, tuple[T, int]]:
        records = store.records(self.scope).items()
        return {name: (self._decode(record.value), record.version) for name, record in records}

    def put(self, name: str, value: T | None, version: int | None = None) -> Change:
        """A value of None deletes the record. Without a version, any that is stored is replaced."""
        return Change(self.scope, name, None if value is None else self._encode(value), version)

    def delete(self, name: str, version: int | None = None) -> Change:
        return self.put(name, None, version)

    def _encode(self, value: T) -> bytes:
        if self._type is str:
            return cast(str, value).encode()
        if self._type is bytes:
            return cast(bytes, value)
        return msgspec.json.encode(value)

    def _decode(self, stored: bytes) -> T:
        if self._type is str:
            return cast(T, stored.decode())
        if self._type is bytes:
            return cast(T, stored)
        return msgspec.json.decode(stored, type=self._type)
