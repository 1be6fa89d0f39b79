"""The rows of data tables and their index, in SQL that SQLite and PostgreSQL both take.

Each row of a data table is a row of `table_rows`, with its cells as a JSON object. It belongs to
the record that describes its table, and is changed only together with that record. So the record's
version tells whether anyone else has changed the table, and the rows need no conditions or locks.

Users add tables and columns at any time, so one index serves them all. It finds the rows that have
a given cell, which is what an upsert asks. A key in `table_index` is made of a hash of the table,
a checksum of the column and the cell, and the row's id. Two cells may have one checksum, so the
index may find a row too many. It never leaves one out.
"""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct

from .rows import RowChanges, TableRow, Write
from .tables import Tables

DELETIONS_PER_STATEMENT = 48
"""psycopg parses a statement anew each time if it has more than 50 values."""
AFTER_ALL_KEYS = b"\xff" * 13
"""With this after it, the beginning of a key sorts after all the keys that begin so."""

_TIMES = ("createdAt", "updatedAt")


def is_indexed(column: str, cell: Any) -> bool:
    """Keys for empty cells and for a row's own times would slow every write, and help few reads."""
    return cell is not None and column not in _TIMES


class Place(Struct, frozen=True, dict=True):
    """The record to which rows belong."""

    scope: str
    name: str

    @cached_property
    def hash(self) -> bytes:
        return sha256(msgspec.json.encode([self.scope, self.name])).digest()[:8]

    def prefix(self, column: str, cell: Any) -> bytes:
        """How the keys of all such cells begin. None stands for any cell that holds a secret."""
        # Numbers that are equal must be spelled alike: 1 and 1.0, and 0.0 and -0.0.
        text = f"{column} {cell if cell is None or isinstance(cell, str) else cell + 0.0}"
        return self.hash + crc32(text.encode(errors="surrogatepass")).to_bytes(4)

    def keys(self, row: dict[str, Any], shown: dict[str, Any]) -> list[bytes]:
        """The row's keys. A cell that `shown` masks has a key that tells nothing of its value."""
        id = row["id"].to_bytes(8)
        return [
            self.prefix(column, cell if shown.get(column) == cell else None) + id
            for column, cell in row.items()
            if is_indexed(column, cell)
        ]


def apply(tables: Tables, write: Write) -> None:
    """Call it in the transaction that changes the write's records."""
    for change in write.changes:
        if change.rows:
            _change(tables, Place(change.scope, change.name), change.rows)


def _change(tables: Tables, place: Place, changes: RowChanges) -> None:
    record = place.scope, place.name
    own_rows = "delete from table_rows where scope = ? and record = ?"
    if changes.clears:
        tables.execute(own_rows, *record)
        every_key = place.hash, place.hash + AFTER_ALL_KEYS
        tables.execute("delete from table_index where key between ? and ?", *every_key)
    for marks, ids in _in_groups(changes.old_ids):
        tables.execute(f"{own_rows} and id in ({marks})", *record, *ids)
    for marks, keys in _in_groups(changes.old_keys):
        tables.execute(f"delete from table_index where key in ({marks})", *keys)
    tables.insert("table_rows", ((*record, *row) for row in changes.new_rows))
    keys = sorted(changes.new_keys)  # an index grows quickest in its own order
    tables.insert("table_index", ((key, int.from_bytes(key[-8:])) for key in keys))


def _in_groups(values: list[Any]) -> Iterator[tuple[str, list[Any]]]:
    for first in range(0, len(values), DELETIONS_PER_STATEMENT):
        group = values[first : first + DELETIONS_PER_STATEMENT]
        yield ", ".join("?" * len(group)), group


def move_out_of_pages(tables: Tables) -> None:
    """Format 1 kept a table's rows in further records, which its own record listed as `pages`."""
    heads = """select scope, name, value from records
        where (scope = 'shared/' and name like ?) or (scope like ? and name like ?)"""
    execute, named = tables.execute, "scope = ? and name = ?"
    for scope, name, value in execute(heads, "tables/head/%", "private/%", "/tables/head/%"):
        head: dict[str, Any] = msgspec.json.decode(value) or {}
        if not (pages := head.pop("pages", None)):
            continue
        place, changes = Place(scope, name), RowChanges()
        columns = [*(column for column, _ in head["columns"]), "id", "createdAt", "updatedAt"]
        for page, _, _ in pages:
            record = scope, f"{name.partition('head/')[0]}page/{page}"
            for (stored,) in execute(f"select value from records where {named}", *record):
                for cells in msgspec.json.decode(stored):
                    row = {column: cells.get(column) for column in columns}
                    text = msgspec.json.encode(row).decode()
                    changes.new_rows.append(TableRow(row["id"], text, None))
                    changes.new_keys += place.keys(row, row)
            execute(f"delete from records where {named}", *record)
        _change(tables, place, changes)
        head |= {"count": len(changes.new_rows), "size": sum(size for _, _, size in pages)}
        described = msgspec.json.encode(head)
        execute(f"update records set value = ? where {named}", described, scope, name)
