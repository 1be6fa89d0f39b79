from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.each_item import each_item
from ...sdk.errors import NodeError, UnsupportedError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import DATA_TABLES, Need, NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.paths import get_field
from ...sdk.threads import in_thread
from ...sdk.values import JsonObject, is_array, is_object, to_text
from . import row_operations as rows
from . import table_operations as tables
from .locator import OnTable, table_needs
from .visit import MAX_INLINE_ROWS, Selecting, Visit


class _Operation(NamedTuple):
    shape: type[Fields]
    perform: Callable[[Visit, Item, Any], Awaitable[Iterable[JsonObject]]] | None
    writes: bool


_OPERATIONS = {
    ("row", "insert"): _Operation(rows.Inserting, rows.insert, writes=True),
    ("row", "get"): _Operation(rows.Getting, rows.get, writes=False),
    ("row", "update"): _Operation(rows.Updating, rows.update, writes=True),
    ("row", "upsert"): _Operation(rows.Updating, rows.upsert, writes=True),
    ("row", "deleteRows"): _Operation(rows.Deleting, rows.delete, writes=True),
    ("row", "rowExists"): _Operation(Selecting, None, writes=False),
    ("row", "rowNotExists"): _Operation(Selecting, None, writes=False),
    ("table", "create"): _Operation(tables.Creating, tables.create, writes=True),
    ("table", "list"): _Operation(tables.Listing, tables.list_tables, writes=False),
    ("table", "update"): _Operation(tables.Renaming, tables.rename, writes=True),
    ("table", "clear"): _Operation(OnTable, tables.clear, writes=True),
    ("table", "delete"): _Operation(OnTable, tables.delete, writes=True),
}
"""Those with nothing to perform only let the item through, or not."""


class DataTable(NodeType):
    """Inserts, gets, updates, upserts, deletes and tests for rows of a data table, and creates,
    lists, renames, clears and deletes tables. Its changes are committed with its step."""

    title = "Data Table"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        resource = to_text(raw.get("resource", "row"))
        self._name = to_text(raw.get("operation", "insert" if resource == "row" else "list"))
        if (resource, self._name) not in _OPERATIONS:
            raise UnsupportedError(f"the {resource} operation {self._name!r} is not supported")
        self._operation = _OPERATIONS[resource, self._name]
        self.reads_state = (DATA_TABLES,)
        self.changes_state = self.reads_state if self._operation.writes else ()
        shown = raw if self._operation.perform else _with_equalities(raw)
        self._settings = Parameters(self._operation.shape, shown)
        self._only_counts = (
            self._name == "insert" and get_field(raw, "options.optimizeBulk") is True
        )

    def needs(self) -> Iterable[Need]:
        return table_needs(self.node) if issubclass(self._operation.shape, OnTable) else ()

    async def run(self, context: Context) -> Outputs:
        context.marks_failed_items = True  # a table may well have a column named `error`
        visit, operation = Visit(context), self._operation

        async def handle(index: int, item: Item, settings: Any) -> Sequence[Item]:
            if operation.perform is None:
                is_wanted = await rows.exists(visit, settings) == (self._name == "rowExists")
                return [item] if is_wanted else []
            if operation.writes:
                await visit.take_turn(settings)
            found = await operation.perform(visit, item, settings)
            return [Item(dict(json), index) for json in found]  # the table keeps the originals

        items = await each_item(context, self._settings, handle, _failed)
        if operation.writes and len(items) > MAX_INLINE_ROWS:
            await in_thread(visit.tables.save)
        elif operation.writes:
            visit.tables.save()
        elif len(context.items) > 1 and (outdated := visit.tables.outdated()):
            # All items must see the same table, so they look again, at a copy that cannot change.
            for table in outdated:
                table.reload()
            context.failed_items.clear()
            items = await each_item(context, self._settings, handle, _failed)
        return [self._counted(items) if self._only_counts else items]

    def _counted(self, items: list[Item]) -> list[Item]:
        """One item for all, unless an expression chooses the table for each."""
        failed = [item for item in items if item.error is not None]
        if not table_needs(self.node):
            return [each if each.error else Item(_inserted(1), each.paired) for each in items]
        count = len(items) - len(failed)
        return [Item(_inserted(count), 0), *failed] if count else failed


def _with_equalities(raw: JsonObject) -> JsonObject:
    """The operations that test for a row show no comparison, whichever the file has kept."""
    if not is_array(conditions := get_field(raw, "filters.conditions")):
        return raw
    kept = [each | {"condition": "eq"} if is_object(each) else each for each in conditions]
    return raw | {"filters": {"conditions": kept}}


def _inserted(count: int) -> JsonObject:
    return {"success": True, "insertedRows": count}


def _failed(index: int, _: Item, error: NodeError) -> Item:
    return Item({}, index, error=error.message)
