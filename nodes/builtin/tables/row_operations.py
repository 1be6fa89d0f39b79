"""What the Data Table node does with rows, for one item."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Options
from ...sdk.values import JsonObject, Value, is_object
from .columns import DRY_RUN_FIELD, SYSTEM_NAMES, Row
from .filters import Filter
from .locator import OnTable
from .table import Table
from .visit import Selecting, Visit

USUAL_LIMIT = 50


class _Mapping(Fields, frozen=True):
    mapping_mode: Literal["defineBelow", "autoMapInputData"] = "defineBelow"
    value: Value = None

    def values(self, item: Item) -> JsonObject:
        if self.mapping_mode == "autoMapInputData":
            return {name: each for name, each in item.json.items() if name not in SYSTEM_NAMES}
        if not is_object(self.value):
            raise NodeError("No values are given for the row")
        return self.value


class _Options(Options, frozen=True):
    ignored = frozenset({"optimizeBulk"})  # The node reads that one, for all items.

    dry_run: bool = False


class Inserting(OnTable, frozen=True):
    columns: _Mapping = _Mapping()


class Getting(Selecting, frozen=True):
    return_all: bool = False
    limit: int = USUAL_LIMIT
    order_by: bool = False
    order_by_column: str = "createdAt"
    order_by_direction: Literal["ASC", "DESC"] = "DESC"


class Deleting(Selecting, frozen=True):
    options: _Options = _Options()


class Updating(Deleting, frozen=True):
    columns: _Mapping = _Mapping()


async def insert(visit: Visit, item: Item, settings: Inserting) -> Iterable[Row]:
    table = visit.tables.get(settings.data_table_id)
    return [table.whole(table.insert(await visit.cells(table, settings.columns.values(item))))]


async def get(visit: Visit, _: Item, settings: Getting) -> Iterable[Row]:
    table = visit.tables.get(settings.data_table_id)
    rows: Iterable[Row] = table.rows(await visit.filter(table, settings))
    if settings.order_by and settings.order_by_column:
        name = table.column(settings.order_by_column).name
        rows = _sorted(list(rows), name, descending=settings.order_by_direction == "DESC")
    is_limited = not settings.return_all and 0 < settings.limit < table.count
    return map(table.whole, islice(rows, settings.limit if is_limited else None))


def _sorted(rows: list[Row], name: str, *, descending: bool) -> list[Row]:
    """An empty cell is the least. Of two rows made in one millisecond, the later is the newer."""
    if descending and name == "createdAt":
        rows.reverse()
    return sorted(rows, key=lambda row: (name in row, row.get(name, 0)), reverse=descending)


async def exists(visit: Visit, settings: Selecting) -> bool:
    table = visit.tables.get(settings.data_table_id)
    return any(table.rows(await _some_rows(visit, table, settings)))


async def update(visit: Visit, item: Item, settings: Updating) -> Iterable[Row]:
    return await _write(visit, item, settings, may_insert=False)


async def upsert(visit: Visit, item: Item, settings: Updating) -> Iterable[Row]:
    return await _write(visit, item, settings, may_insert=True)


async def _write(visit: Visit, item: Item, settings: Updating, may_insert: bool) -> Iterable[Row]:
    table = visit.tables.get(settings.data_table_id)
    matching = await _some_rows(visit, table, settings)
    if not (cells := await visit.cells(table, settings.columns.values(item))):
        raise NodeError("No values are given for the row")
    if not settings.options.dry_run:
        rows = table.update(matching, cells)
        return map(table.whole, [table.insert(cells)] if may_insert and not rows else rows)

    pairs = [
        (table.whole(row), table.whole(table.updated(row, cells))) for row in table.rows(matching)
    ]
    if may_insert and not pairs:
        now = table.now()
        new = {"id": 0, "createdAt": now, "updatedAt": now} | cells
        pairs = [(dict.fromkeys(new), new)]
    return _dry_run(pairs)


async def delete(visit: Visit, _: Item, settings: Deleting) -> Iterable[Row]:
    table = visit.tables.get(settings.data_table_id)
    matching = await _some_rows(visit, table, settings)
    if settings.options.dry_run:
        return _dry_run((table.whole(row), table.whole({})) for row in table.rows(matching))
    return map(table.whole, table.delete(matching))


async def _some_rows(visit: Visit, table: Table, settings: Selecting) -> Filter:
    if not settings.filters.conditions:
        raise NodeError("Add a condition that says which rows are meant")
    return await visit.filter(table, settings)


def _dry_run(pairs: Iterable[tuple[Row, Row]]) -> Iterable[Row]:
    for before, after in pairs:
        yield before | {DRY_RUN_FIELD: "before"}
        yield after | {DRY_RUN_FIELD: "after"}
