"""What the Data Table node does with rows, for one item."""

from collections.abc import Iterable
from functools import partial
from typing import Annotated, Literal

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Options, When
from ...sdk.rows import Order, Row
from ...sdk.values import JsonObject, Value, is_object
from .columns import DRY_RUN_FIELD, SYSTEM_NAMES
from .locator import OnTable
from .table import Table
from .visit import Selecting, Visit

USUAL_LIMIT = 50


class _Mapping(Fields, frozen=True):
    mapping_mode: Literal["defineBelow", "autoMapInputData"] = "defineBelow"
    value: Annotated[Value, When(mapping_mode="defineBelow")] = None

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
    return [table.insert(await visit.cells(table, settings.columns.values(item)))]


async def get(visit: Visit, _: Item, settings: Getting) -> Iterable[Row]:
    table = visit.tables.get(settings.data_table_id)
    order = Order()
    if settings.order_by and settings.order_by_column:
        name = table.column(settings.order_by_column).name
        order = Order(name, descending=settings.order_by_direction == "DESC")
    is_limited = not settings.return_all and 0 < settings.limit < table.head.count
    limit = settings.limit if is_limited else None
    return await visit.search(table, settings, partial(table.rows, order=order, limit=limit))


async def exists(visit: Visit, settings: Selecting) -> bool:
    table = _with_conditions(visit, settings)
    return any(await visit.search(table, settings, partial(table.rows, limit=1)))


async def update(
    visit: Visit, item: Item, settings: Updating, may_insert: bool = False
) -> Iterable[Row]:
    table = _with_conditions(visit, settings)
    if not (cells := await visit.cells(table, settings.columns.values(item))):
        raise NodeError("No values are given for the row")
    if not settings.options.dry_run:
        rows = await visit.search(table, settings, partial(table.update, cells=cells))
        return [table.insert(cells)] if may_insert and not rows else rows

    rows = await visit.search(table, settings, table.rows)
    pairs = [(row, table.updated(row, cells)) for row in rows]
    if may_insert and not pairs:
        now = table.now()
        new = {"id": 0, "createdAt": now, "updatedAt": now} | cells
        pairs = [(dict.fromkeys(new), new)]
    return _dry_run(pairs)


upsert = partial(update, may_insert=True)


async def delete(visit: Visit, _: Item, settings: Deleting) -> Iterable[Row]:
    table = _with_conditions(visit, settings)
    if settings.options.dry_run:
        rows = await visit.search(table, settings, table.rows)
        return _dry_run((row, dict.fromkeys(row)) for row in rows)
    return await visit.search(table, settings, table.delete)


def _with_conditions(visit: Visit, settings: Selecting) -> Table:
    table = visit.tables.get(settings.data_table_id)
    if not settings.filters:
        raise NodeError("Add a condition that says which rows are meant")
    return table


def _dry_run(pairs: Iterable[tuple[Row, Row]]) -> Iterable[Row]:
    for before, after in pairs:
        yield before | {DRY_RUN_FIELD: "before"}
        yield after | {DRY_RUN_FIELD: "after"}
