"""Fills one store from another's dump, whatever their kinds."""

from collections import Counter
from collections.abc import Iterable
from hashlib import sha256
from itertools import groupby
from typing import Any, Protocol

import msgspec

from ..engine.data import Millis
from ..engine.errors import Refusal
from .formats import FORMAT_VERSION, upgrade_rows
from .interface import StoreError
from .tables import COLUMNS, Dump, Row

SEALED = "it has been migrated, and takes no more changes"


class CopyTarget(Protocol):
    """The tables of the store that is being filled, as one transaction sees them."""

    def dump(self) -> Dump: ...

    def insert(self, table: str, rows: Iterable[Row]) -> None: ...

    def is_empty(self) -> bool: ...

    def execute(self, statement: str, *values: Any) -> list[Any]: ...


def load_checked(tables: CopyTarget, dump: Dump, version: int, now: Millis) -> None:
    """Reads every row back. If it raises, the transaction must not be committed."""
    if not tables.is_empty():
        raise Refusal("the database to copy to is not empty")
    given, stored = Counter[str](), Counter[str]()
    for table, rows in groupby(_summed(given, dump), key=lambda each: each[0]):
        tables.insert(table, (row for _, row in rows))
    for table, row in tables.dump():
        stored[table] += _checksum(row)
    if wrong := [table for table in COLUMNS if stored[table] != given[table]]:
        raise StoreError(f"the copy differs from its source in {', '.join(wrong)}, so it is undone")
    if version < FORMAT_VERSION:
        upgrade_rows(tables.execute, now)


def _summed(sums: Counter[str], dump: Dump) -> Dump:
    for table, row in dump:
        sums[table] += _checksum(row)
        yield table, row


def _checksum(row: Row) -> int:
    """These are added up, so that the rows may come in any order."""
    return int.from_bytes(sha256(msgspec.msgpack.encode(row)).digest())
