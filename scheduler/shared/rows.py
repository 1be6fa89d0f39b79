"""The rows of one data table as one attempt sees them: the stored ones, and its own changes.

The database finds the rows of a range in its index. That may be a few too many, and it cannot see
the cells that hold a secret or the attempt's own changes. So the filter has the last word on each.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from ...nodes.sdk.rows import Between, Filter, Order, Row
from ...runs import sealed
from ...runs.payloads import Sealer, sealed_json
from ...store.data_tables import Place, Span, start_of
from ...store.interface import Store
from ...store.rows import RowChanges, TableRow

FIRST_GUESS = 16
"""How many keys a search counts at first. It looks eight times as far each time that is too few."""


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
        self._changed: dict[int, Row | None] = {}
        self._replaced: dict[int, Row] = {}
        """The stored rows that have been changed or deleted."""
        self._masked: dict[int, Row] = {}
        """The rows with a secret that have been read, as they are stored."""
        self._changed_by_cell: dict[str, defaultdict[Span, set[int]]] = {}
        # The items of a node often ask for the same rows.
        self._stored = lru_cache(maxsize=16)(self._read)

    def find(self, matching: Filter, order: Order, limit: int | None) -> list[Row]:
        """Reads the narrowest cover, unless the first rows in the order fill the limit."""
        cover, reach = matching.covers[0], FIRST_GUESS + (limit or 0)
        while limit or len(matching.covers) > 1:
            counts = [sum(self._count(each, reach) for each in one) for one in matching.covers]
            cover = matching.covers[counts.index(min(counts))]
            if min(counts) < reach:
                break
            if limit and len(first := self._first(matching, order, reach)) >= limit:
                return _sorted(first, order)[:limit]
            reach *= 8
        rows = self._candidates(cover, [self._source.span(*each) for each in cover])
        return _sorted([row for row in rows if matching.holds(row)], order)[:limit]

    def put(self, old: Row | None, new: Row | None) -> None:
        id = (new or old or {})["id"]
        if old and id not in self._changed:
            self._replaced[id] = old
        self._changed[id] = new
        for column, ids in self._changed_by_cell.items():
            if new:
                ids[self._span_of(new, column)].add(id)

    def clear(self) -> None:
        self._is_cleared = True
        self._changed, self._replaced, self._changed_by_cell = {}, {}, {}

    def save(self, value: Any) -> None:
        changes = RowChanges(self._is_cleared, old_ids=list(self._replaced))
        old_keys, new_keys = set[bytes](), set[bytes]()
        for id, row in self._replaced.items():
            old_keys.update(self._target.keys(row, self._masked.get(id, row)))
        for row in filter(None, self._changed.values()):
            data = sealed_json(self._sealer, row)
            shown = sealed.for_readers(data)
            encrypted = None if shown == data else sealed.encrypted_part(data)
            changes.new_rows.append(TableRow(row["id"], shown.decode(), encrypted))
            new_keys.update(
                self._target.keys(row, msgspec.json.decode(shown) if encrypted else row)
            )
        changes.old_keys, changes.new_keys = list(old_keys - new_keys), list(new_keys - old_keys)
        self._save(value, changes)

    def _first(self, matching: Filter, order: Order, reach: int) -> list[Row]:
        """The matches among about so many rows at the start of the order."""
        ranges = (one[0] for one in matching.covers if len(one) == 1)
        along = next(
            (each for each in ranges if each.column == order.column), Between(order.column)
        )
        span = self._source.span(*along)
        if keys := self._keys(span, reach, order.descending):
            span = start_of(span, keys[-1], order.descending)
        return [
            row
            for row in self._candidates([along], [span])
            if matching.holds(row) and span[0] <= self._span_of(row, order.column)[0] <= span[1]
        ]

    def _count(self, between: Between, most: int) -> int:
        return len(self._keys(self._source.span(*between), most)) + len(self._changed_in(between))

    def _keys(self, span: Span, limit: int, descending: bool = False) -> list[bytes]:
        return [] if self._is_cleared else self._store.table_keys(span, limit, descending)

    def _candidates(self, cover: Sequence[Between], spans: list[Span]) -> list[Row]:
        hidden = (self._source.hidden(each.column) for each in cover)
        stored = [] if self._is_cleared else self._stored((*spans, *hidden))
        changed = {id: self._changed[id] for each in cover for id in self._changed_in(each)}
        unchanged = (row for row in stored if row["id"] not in self._changed)
        return [*unchanged, *filter(None, changed.values())]

    def _changed_in(self, between: Between) -> Collection[int]:
        """At least the changed rows in the range. Many upserts must not each read them all."""
        column, low, high = between
        if low is ... or low != high:
            return self._changed
        if column not in self._changed_by_cell:
            ids = self._changed_by_cell[column] = defaultdict(set)
            for row in filter(None, self._changed.values()):
                ids[self._span_of(row, column)].add(row["id"])
        return self._changed_by_cell[column][self._source.span(*between)]

    def _span_of(self, row: Row, column: str) -> Span:
        return self._source.span(column, row[column], row[column])

    def _read(self, spans: Sequence[Span]) -> list[Row]:
        """In one query, so that it sees another run's changes wholly or not at all."""
        return [self._opened(*row) for row in self._store.table_rows(self._source, spans)]

    def _opened(self, id: int, cells: str, encrypted: bytes | None) -> Row:
        row: Row = msgspec.json.decode(cells)
        if encrypted is None:
            return row
        self._masked[id] = row
        data = self._sealer.open(sealed.joined(encrypted, cells.encode()))
        return msgspec.json.decode(data) | {"id": id}  # without a key, even an id may be masked


def _sorted(rows: list[Row], order: Order) -> list[Row]:
    """An empty cell is the least. Of two rows made in one millisecond, the later is the newer."""
    column, descending = order
    rows.sort(key=lambda row: row["id"], reverse=descending and column == "createdAt")
    return sorted(rows, key=lambda row: (row[column] is not None, row[column]), reverse=descending)
