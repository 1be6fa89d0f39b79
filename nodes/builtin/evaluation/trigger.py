from collections.abc import Iterable
from typing import Annotated

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import Need
from ...sdk.parameters import Parameters, When
from ...sdk.values import JsonObject, is_number
from ..tables.filters import condition, joined
from ..tables.locator import table_needs
from ..tables.table import MAX_ROWS
from ..tables.visit import Conditions, Selecting, Visit
from ..triggers.trigger import Trigger

ROWS_LEFT = "_rowsLeft"
USUAL_MAX_ROWS = 1000


class _Settings(Selecting, frozen=True):
    filter_rows: bool = False
    filters: Annotated[Conditions, When(filter_rows=True)] = []
    limit_rows: bool = False
    max_rows: int = 10


class EvaluationTrigger(Trigger):
    """Starts a run with one row of a data set: the one given by `--input`, or else a data table's
    first. Given the item of an earlier run, it takes the table's next row."""

    title = "Evaluation Trigger"
    versions = (4.6, 4.7)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        usual_source = "dataTable" if node.version >= 4.7 else "googleSheets"
        self._reads_table = raw.get("source", usual_source) == "dataTable"
        self._settings = Parameters(_Settings, raw)

    def needs(self) -> Iterable[Need]:
        return table_needs(self.node) if self._reads_table else ()

    async def run(self, context: Context) -> Outputs:
        given: JsonObject = context.items[0].json if context.items else {}
        if not self._reads_table:
            if not given:
                raise NodeError(
                    "The Evaluation Trigger cannot read Google Sheets",
                    description="Give it a row with --input, or choose a data table as its source.",
                )
            return [context.items]
        if given and ROWS_LEFT not in given:
            for item in context.items:
                item.json.setdefault("row_id", item.json.get("id"))
            return [context.items]

        visit, settings = Visit(context), await self._settings.for_item(context)
        previous = given if given.get(ROWS_LEFT) else {}
        return [[Item(await _next_row(visit, settings, previous), 0)]]


async def _next_row(visit: Visit, settings: _Settings, previous: JsonObject) -> JsonObject:
    table = visit.tables.get(settings.data_table_id)
    last_id, last_number = previous.get("row_id"), previous.get("row_number")
    number = last_number + 1 if is_number(last_number) else 0
    allowed = (settings.max_rows if settings.limit_rows else USUAL_MAX_ROWS) - number
    later = condition(table.column("id"), "gt", last_id if is_number(last_id) else 0)
    matching = joined([await visit.filter(table, settings), later], needs_all=True)
    if not (left := table.rows(matching, limit=max(1, int(min(allowed, MAX_ROWS))))):
        raise NodeError(f"The data table {table.name!r} has no row to evaluate")
    place = {"row_number": number, "row_id": left[0]["id"]}
    return left[0] | place | {ROWS_LEFT: len(left) - 1}
