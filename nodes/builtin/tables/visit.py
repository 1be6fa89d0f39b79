"""A node's way to the tables, and from its parameters to cells and filters."""

from collections.abc import Callable
from typing import Annotated, Literal

from ...sdk.context import Context
from ...sdk.conversion import describe, plain
from ...sdk.errors import NodeError
from ...sdk.parameters import Except, Fields, Inside, When
from ...sdk.rows import Cell, Filter, Row
from ...sdk.threads import in_thread
from ...sdk.values import UNDEFINED, JsonObject, Value, is_array, is_nullish, is_object, to_text
from ..flow.questions import Questions
from .columns import SYSTEM_NAMES, Column, cell_of, date_cell
from .filters import Comparison, condition, joined
from .locator import OnTable
from .table import Table
from .tables import Tables

MAX_INLINE_ROWS = 1000
"""Work on more rows than this is done in a thread, or it would hold up the other runs."""
ROWS_PER_QUERY = 50
"""Loading so many rows takes about as long as looking up one."""

_IMPLIED: dict[str, Value] = {"isEmpty": None, "isNotEmpty": None, "isTrue": True, "isFalse": False}


class _Condition(Fields, frozen=True):
    key_name: str = "id"
    condition: Comparison = "eq"
    key_value: Annotated[Value, When(condition=Except(*_IMPLIED))] = ""


Conditions = Annotated[list[_Condition], Inside("conditions")]


class Selecting(OnTable, frozen=True):
    match_type: Literal["anyCondition", "allConditions"] = "anyCondition"
    filters: Conditions = []


class Visit:
    def __init__(self, context: Context) -> None:
        self.tables = Tables(context.host.shared.common, context.host.now)
        self._context = context
        self._questions = Questions(context)

    async def take_turn(self, settings: Fields) -> None:
        """Before a write, and before the table is read for it."""
        id = self.tables.id_of(settings.data_table_id) if isinstance(settings, OnTable) else None
        await self._context.host.take_turn(f"tables/{id or ''}")

    async def cells(self, table: Table, values: JsonObject) -> Row:
        if given := next((name for name in SYSTEM_NAMES if name in values), None):
            raise NodeError(f"The column {given!r} cannot be set: the table fills it itself")
        return {name: await self._cell(value, table.column(name)) for name, value in values.items()}

    async def filter(self, table: Table, settings: Selecting) -> Filter:
        conditions: list[Filter] = []
        for each in settings.filters:
            column = table.column(each.key_name)
            value = plain(_IMPLIED.get(each.condition, each.key_value))
            if column.type == "date" and isinstance(value, str):
                # In a condition, n8n reads a date as JavaScript does, and elsewhere as Luxon does.
                value = await self._date(value, column, self._questions.date)
            elif value is not UNDEFINED:
                value = await self._cell(value, column)
            conditions.append(condition(column, each.condition, value))
        return joined(conditions, needs_all=settings.match_type == "allConditions")

    async def search(
        self, table: Table, settings: Selecting, work: Callable[[Filter], list[Row]]
    ) -> list[Row]:
        """Does some work with the rows that the settings select."""
        matching, count = await self.filter(table, settings), table.head.count
        has_many_items = len(self._context.items) * ROWS_PER_QUERY > max(count, MAX_INLINE_ROWS)
        if has_many_items and not table.stored.is_loaded:
            await in_thread(table.stored.load)
        if count > MAX_INLINE_ROWS and not matching.lookups:
            return await in_thread(work, matching)
        return work(matching)

    async def _cell(self, value: Value, column: Column) -> Cell:
        if column.type != "date" or is_nullish(value) or is_object(value) or is_array(value):
            return cell_of(value, column)
        return await self._date(value, column, self._questions.date_time)

    async def _date(self, value: Value, column: Column, read: Callable[[str], int]) -> str:
        try:
            [millis] = await self._questions.settle(lambda _: read(to_text(value)), 1)
        except NodeError:
            raise NodeError(
                f"The value for the column {column.name!r} is {describe(value)},"
                " which cannot be read as a date"
            ) from None
        return date_cell(millis)
