"""What the Data Table node does with whole tables, for one item."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from ...sdk.items import Item
from ...sdk.parameters import Fields, Inside, Options
from ...sdk.values import JsonObject
from .columns import Column, ColumnType
from .locator import Locator, OnTable
from .row_operations import USUAL_LIMIT
from .table import Table
from .visit import Visit

_SORT_KEYS: dict[str, Callable[[Table], str]] = {
    "name": lambda table: table.name.lower(),
    "createdAt": lambda table: table.head.created_at,
    "updatedAt": lambda table: table.head.updated_at,
}


class _Column(Fields, frozen=True):
    name: str = ""
    type: ColumnType = "string"


class _CreateOptions(Options, frozen=True):
    create_if_not_exists: bool = False


class Creating(Fields, frozen=True):
    table_name: str = ""
    columns: Annotated[list[_Column], Inside("column")] = []
    options: _CreateOptions = _CreateOptions()


class _ListOptions(Options, frozen=True):
    filter_name: str = ""
    sort_field: Literal["name", "createdAt", "updatedAt"] | None = None
    sort_direction: Literal["asc", "desc"] | None = None


class Listing(Fields, frozen=True):
    return_all: bool = True
    limit: int = USUAL_LIMIT
    options: _ListOptions = _ListOptions()


class Renaming(OnTable, frozen=True):
    new_name: str = ""


def described(table: Table) -> JsonObject:
    columns = [
        {"name": column.name, "type": column.type, "index": index}
        for index, column in enumerate(table.head.columns)
    ]
    times = {"createdAt": table.head.created_at, "updatedAt": table.head.updated_at}
    return {"id": table.id, "name": table.name, "columns": columns} | times


async def create(visit: Visit, _: Item, settings: Creating) -> Iterable[JsonObject]:
    name = settings.table_name
    table = visit.tables.find(Locator("name", name))
    if not (table and table.name == name and settings.options.create_if_not_exists):
        columns = [Column(each.name.strip(), each.type) for each in settings.columns]
        table = visit.tables.create(name, columns)
    return [described(table)]


async def list_tables(visit: Visit, _: Item, settings: Listing) -> Iterable[JsonObject]:
    options = settings.options
    tables = [
        each for each in visit.tables.all() if options.filter_name.lower() in each.name.lower()
    ]
    if options.sort_field and options.sort_direction:
        tables.sort(key=_SORT_KEYS[options.sort_field], reverse=options.sort_direction == "desc")
    else:
        tables = sorted(tables, key=_SORT_KEYS["updatedAt"])[::-1]
    is_limited = not settings.return_all and settings.limit > 0
    return map(described, tables[: settings.limit] if is_limited else tables)


async def rename(visit: Visit, _: Item, settings: Renaming) -> Iterable[JsonObject]:
    visit.tables.rename(visit.tables.get(settings.data_table_id), settings.new_name)
    return [{"success": True, "name": settings.new_name}]


async def clear(visit: Visit, _: Item, settings: OnTable) -> Iterable[JsonObject]:
    table = visit.tables.get(settings.data_table_id)
    count = table.head.count
    table.clear()
    return [{"success": True, "deletedCount": count}]


async def delete(visit: Visit, _: Item, settings: OnTable) -> Iterable[JsonObject]:
    visit.tables.delete(visit.tables.get(settings.data_table_id))
    return [{"success": True, "deletedTableId": settings.data_table_id.value}]
