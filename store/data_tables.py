"""The rows of data tables and their index, in SQL that SQLite and PostgreSQL both take.

Each row of a data table is a row of `table_rows`, with its cells as a JSON object. It belongs to
the record that describes its table, and is changed only together with that record. So the record's
version tells whether anyone else has changed the table, and the rows need no conditions or locks.

Users add tables and columns at any time, so one index serves them all. `table_index` has a key for
each cell, which is made of the table, the column, the value and the row's id. Keys sort as their
values do, so a comparison is a range of keys. Long text is cut short in a key, and a long number is
rounded, so a range may contain a few rows too many. It never leaves one out.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from .rows import RowChanges, TableRow, Write
from .tables import Tables

KEY_TEXT_BYTES = 100
"""So much of a text decides the order of its key. A checksum tells longer texts apart."""
DELETIONS_PER_STATEMENT = 48
"""psycopg parses a statement anew each time if it has more than 50 values."""

# In a key, one of these follows the column. It puts empty cells first.
_EMPTY, _VALUE, _HIDDEN = b"\0", b"\1", b"\2"
_LAST = b"\xff"
"""It sorts after any checksum or id, since those begin with a lower byte."""
_SIGN_BIT = 1 << 63

Span = tuple[bytes, bytes]
"""The keys from the first to the second."""


class Place(NamedTuple):
    """The record to which rows belong."""

    scope: str
    name: str

    def keys(self, row: dict[str, Any], shown: dict[str, Any]) -> list[bytes]:
        """The row's keys. A cell that `shown` masks has a key that tells nothing of its value."""
        id = row["id"].to_bytes(8)
        return [
            _prefix(self, column) + (_exact(cell) if shown.get(column) == cell else _HIDDEN) + id
            for column, cell in row.items()
        ]

    def span(self, column: str, low: Any, high: Any) -> Span:
        """None is an empty cell, and `...` is the lowest or the highest value."""
        encode = _exact if low == high else _rank
        first = _VALUE if low is ... else encode(low)
        last = _HIDDEN if high is ... else encode(high) + _LAST
        return _prefix(self, column) + first, _prefix(self, column) + last

    def hidden(self, column: str) -> Span:
        first = _prefix(self, column) + _HIDDEN
        return first, first + _LAST


def start_of(span: Span, key: bytes, descending: bool) -> Span:
    """The part of the span that comes up to a key, with all cells that may be tied with it."""
    rank = key[:-12]  # without the checksum and the id
    return (max(span[0], rank), span[1]) if descending else (span[0], min(span[1], rank + _LAST))


@lru_cache(maxsize=4096)
def _prefix(place: Place, column: str) -> bytes:
    return _hash(place) + _hash(column)


def _hash(name: object) -> bytes:
    return sha256(msgspec.json.encode(name)).digest()[:8]


def _rank(cell: Any) -> bytes:
    """Bytes that sort as the cells do, of which none is the beginning of another."""
    if cell is None:
        return _EMPTY
    if isinstance(cell, str):
        text = cell[:KEY_TEXT_BYTES].encode(errors="surrogatepass")
        return _VALUE + text[:KEY_TEXT_BYTES].partition(b"\0")[0] + b"\0"
    # The bits of a positive float sort as its value does. Adding 0.0 makes -0.0 the same as 0.0.
    bits = int.from_bytes(struct.pack("!d", cell + 0.0))
    return _VALUE + (~bits % 2**64 if bits & _SIGN_BIT else bits | _SIGN_BIT).to_bytes(8)


def _exact(cell: Any) -> bytes:
    checksum = crc32(cell.encode(errors="surrogatepass")) if isinstance(cell, str) else 0
    return _rank(cell) + (checksum >> 1).to_bytes(4)


def apply(tables: Tables, write: Write) -> None:
    """Call it in the transaction that changes the write's records."""
    for change in write.changes:
        if change.rows:
            _change(tables, Place(change.scope, change.name), change.rows)


def _change(tables: Tables, place: Place, changes: RowChanges) -> None:
    own_rows = "delete from table_rows where scope = ? and record = ?"
    if changes.clears:
        tables.execute(own_rows, *place)
        every_key = _hash(place), _hash(place) + _LAST * 9
        tables.execute("delete from table_index where key between ? and ?", *every_key)
    for marks, ids in _in_groups(changes.old_ids):
        tables.execute(f"{own_rows} and id in ({marks})", *place, *ids)
    for marks, keys in _in_groups(changes.old_keys):
        tables.execute(f"delete from table_index where key in ({marks})", *keys)
    tables.insert("table_rows", ((*place, *row) for row in changes.new_rows))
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
        execute(f"update records set value = ? where {named}", msgspec.json.encode(head), *place)
