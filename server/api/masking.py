"""The store as a caller who may only read sees it: without resume links, or a way to get one."""

from collections.abc import Iterator
from typing import Any, cast

from msgspec import structs

from ...engine.data import Digest
from ...runs.redaction import with_tokens_masked
from ...store.interface import Store
from ...store.rows import RunFilter, RunRow
from ..request_keys import masked_key, without_request_keys


def without_links(store: Store) -> Store:
    """The same store, for reading. Since it masks before anything is searched or cut short, no
    part of a token or a key can be found out through it."""
    return cast(Store, _MaskingStore(store))


class _MaskingStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def payload(self, run: str, digest: Digest) -> bytes | None:
        return _masked_payload(self._store.payload(run, digest))

    def small_payloads(self, run: str) -> Iterator[tuple[Digest, bytes | None]]:
        for digest, stored in self._store.small_payloads(run):
            yield digest, _masked_payload(stored)

    def run(self, run: str) -> RunRow | None:
        row = self._store.run(run)
        return row and _masked_row(row)

    def runs(self, matching: RunFilter) -> list[RunRow]:
        return [*map(_masked_row, self._store.runs(matching))]

    def pages_of_runs(self, matching: RunFilter) -> Iterator[list[RunRow]]:
        return ([*map(_masked_row, page)] for page in self._store.pages_of_runs(matching))

    def next_timers(self, limit: int) -> list[RunRow]:
        return [*map(_masked_row, self._store.next_timers(limit))]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)


def _masked_payload(stored: bytes | None) -> bytes | None:
    return stored and without_request_keys(with_tokens_masked(stored))


def _masked_row(row: RunRow) -> RunRow:
    if (key := row.identity.key) is None:
        return row
    return structs.replace(row, identity=structs.replace(row.identity, key=masked_key(key)))
