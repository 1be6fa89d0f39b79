"""The rows of one data table as one attempt sees them: the stored ones, and its own changes.

The database's index finds the rows that have a given cell, and any other search reads the rows in
the order of their ids. Either way the filter has the last word on each row. So a condition means
the same on every kind of database, for a cell that is encrypted, and for one that is not committed.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from itertools import islice, product
from typing import Any

import msgspec

from ...nodes.sdk.rows import Filter, Lookup, Order, Row
from ...runs import sealed
from ...runs.payloads import Sealer, sealed_json
from ...store.data_tables import Place, is_indexed
from ...store.interface import Store
from ...store.rows import RowChanges, TableRow

SAMPLES = (16, 500)
"""Before a search reads all the rows that it may need, it tries with so many beyond its limit."""
MAX_CELLS_PER_LOOKUP = 200
"""Each takes two parts of a union, of which SQLite allows 500."""


class TableRows:
    """A `Rows`. A fork reads at the real table's place until it has a copy at its own."""

    def __init__(
        self,
        store: Store,
        sealer: Sealer,
        source: Place,
        target: Place,
        save: Callable[[Any, RowChanges], None],
    ) -> None:
        self._store = store
        self._sealer = sealer
        self._source = source
        self._target = target
        self._save = save
        self._is_cleared = False
        self.is_loaded = False
        self._held: dict[int, Row | None] = {}
        """The rows that have been changed, and all others once they are loaded. None is deleted."""
        self._held_by_cell: dict[str, defaultdict[bytes, set[int]]] = {}
        """An index of those, for each column that has been looked up."""
        self._replaced: dict[int, Row | None] = {}
        """For each row that has been changed, what is stored in its place."""
        self._masked: dict[int, Row] = {}
        """The rows with a secret that have been read, as they are stored."""
        # The items of a node often ask for the same rows.
        self._stored = lru_cache(maxsize=16)(self._read)

    def find(self, matching: Filter, order: Order, limit: int | None) -> list[Row]:
        """The samples show which lookup finds the fewest rows, and may even fill the limit."""
        lookups = [each for each in matching.lookups if _can_use_index(each)] or [()]
        lookups.sort(key=lambda each: sum(map(len, self._held_ids(each))))
        enough = limit if order == Order() else None
        for size, lookup in product((size + (enough or 0) for size in SAMPLES), lookups):
            stored = {} if self.is_loaded else self._stored(lookup, size)
            found = list(islice(self._matches(matching, lookup, stored), enough))
            if len(stored) < size or (len(found) == enough and found[-1]["id"] <= max(stored)):
                return _sorted(found, order)[:limit]
        if not (lookup := lookups[0]):
            self.load()
        stored = {} if self.is_loaded else self._stored(lookup, None)
        return _sorted(list(self._matches(matching, lookup, stored)), order)[:limit]

    def load(self) -> None:
        if not self.is_loaded:
            self._held, self._held_by_cell = {**self._read((), None), **self._held}, {}
            self.is_loaded = True

    def put(self, old: Row | None, new: Row | None) -> None:
        id = (new or old or {})["id"]
        self._replaced.setdefault(id, old)
        self._held[id] = new
        for column, ids in self._held_by_cell.items():
            if new:
                ids[self._source.prefix(column, new[column])].add(id)

    def clear(self) -> None:
        self._is_cleared = self.is_loaded = True
        self._held, self._held_by_cell, self._replaced = {}, {}, {}

    def save(self, value: Any) -> None:
        changes, old_keys, new_keys = RowChanges(self._is_cleared), set[bytes](), set[bytes]()
        for id, old in self._replaced.items():
            if old:
                changes.old_ids.append(id)
                old_keys.update(self._target.keys(old, self._masked.get(id, old)))
            if new := self._held[id]:
                data = sealed_json(self._sealer, new)
                shown = sealed.for_readers(data)
                encrypted = None if shown == data else sealed.encrypted_part(data)
                changes.new_rows.append(TableRow(id, shown.decode(), encrypted))
                masked = msgspec.json.decode(shown) if encrypted else new
                new_keys.update(self._target.keys(new, masked))
        changes.old_keys, changes.new_keys = list(old_keys - new_keys), list(new_keys - old_keys)
        self._save(value, changes)

    def _matches(self, matching: Filter, lookup: Lookup, stored: dict[int, Row]) -> Iterator[Row]:
        """By id."""
        ids = sorted(set(stored).union(*self._held_ids(lookup)))
        rows = (self._held[id] if id in self._held else stored[id] for id in ids)
        return filter(matching.holds, filter(None, rows))

    def _held_ids(self, lookup: Lookup) -> list[Collection[int]]:
        """At least those that have the cells. Many upserts must not each test all rows."""
        prefix = self._source.prefix
        for column in {column for column, _ in lookup} - self._held_by_cell.keys():
            ids = self._held_by_cell[column] = defaultdict(set)
            for row in filter(None, self._held.values()):
                ids[prefix(column, row[column])].add(row["id"])
        found = [self._held_by_cell[column][prefix(column, cell)] for column, cell in lookup]
        return [*found] or [self._held]

    def _read(self, lookup: Lookup, limit: int | None) -> dict[int, Row]:
        """In one query, so that it sees another run's changes wholly or not at all."""
        prefix, decode = self._source.prefix, msgspec.json.decode
        # A cell that holds a secret may equal anything.
        prefixes = {prefix(column, each) for column, cell in lookup for each in (cell, None)}
        return {
            id: decode(cells) if encrypted is None else self._opened(id, cells, encrypted)
            for id, cells, encrypted in self._store.table_rows(self._source, [*prefixes], limit)
        }

    def _opened(self, id: int, cells: str, encrypted: bytes) -> Row:
        self._masked[id] = msgspec.json.decode(cells)
        data = self._sealer.open(sealed.joined(encrypted, cells.encode()))
        return msgspec.json.decode(data) | {"id": id}  # without a key, even an id may be masked


def _can_use_index(lookup: Lookup) -> bool:
    return len(lookup) <= MAX_CELLS_PER_LOOKUP and all(is_indexed(*each) for each in lookup)


def _sorted(rows: list[Row], order: Order) -> list[Row]:
    """An empty cell is the least. Of two rows made in one millisecond, the later is the newer."""
    column, descending = order
    if descending and column == "createdAt":
        rows.reverse()
    return sorted(rows, key=lambda row: (row[column] is not None, row[column]), reverse=descending)
