"""Fills one store from another's dump, whatever their kinds."""

from collections import Counter
from hashlib import sha256
from itertools import groupby

import msgspec

from ..engine.data import Millis
from ..engine.errors import Refusal
from .formats import FORMAT_VERSION, upgrade_rows
from .interface import StoreError
from .tables import COLUMNS, Dump, Row, Tables

SEALED = "it has been migrated, and takes no more changes"


def load_checked(tables: Tables, dump: Dump, version: int, now: Millis) -> None:
    """Reads every row back. If it raises, the transaction must not be committed."""
    if any(tables.execute(f"select 1 from {table} limit 1") for table in COLUMNS):
        raise Refusal("the database to copy to is not empty")
    given, stored = Counter[str](), Counter[str]()
    for table, rows in groupby(_summed(given, dump), key=lambda each: each[0]):
        tables.insert(table, (row for _, row in rows))
    for table, row in tables.dump():
        stored[table] += _checksum(row)
    if wrong := [table for table in COLUMNS if stored[table] != given[table]]:
        raise StoreError(f"the copy differs from its source in {', '.join(wrong)}, so it is undone")
    if version < FORMAT_VERSION:
        upgrade_rows(tables, now)


def _summed(sums: Counter[str], dump: Dump) -> Dump:
    for table, row in dump:
        sums[table] += _checksum(row)
        yield table, row


def _checksum(row: Row) -> int:
    """These are added up, so that the rows may come in any order."""
    return int.from_bytes(sha256(msgspec.msgpack.encode(row)).digest())
