from typing import Annotated

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.conversion import plain
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import DATA_TABLES, EXECUTION_DATA, NodeType
from ...sdk.parameters import Fields, Inside, Parameters, fixed_choice
from ...sdk.values import Moment, Value, is_array, is_number, is_object, stringify
from ..tables.columns import Column, ColumnType
from ..tables.filters import condition
from ..tables.locator import OnTable
from ..tables.visit import Visit
from . import EVALUATION_TRIGGER
from .metrics import Metrics


class _Input(Fields, frozen=True):
    input_value: Value = ""


class _SettingInputs(Fields, frozen=True):
    inputs: Annotated[list[_Input], Inside("values")] = []


class _Output(Fields, frozen=True):
    output_name: str = ""
    output_value: Value = ""


class _SettingOutputs(OnTable, frozen=True):
    outputs: Annotated[list[_Output], Inside("values")] = []


class Evaluation(NodeType):
    """Scores answers, or tells whether the run began at an Evaluation Trigger. In a run that did,
    Set Outputs writes to that row of a data table; in any other, it only passes its items on."""

    title = "Evaluation"
    versions = (4.6, 4.7, 4.8)
    changes_state = (DATA_TABLES, EXECUTION_DATA)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        others = ["setInputs", "setMetrics", "checkIfEvaluating"]
        self._operation = fixed_choice(raw, "operation", "setOutputs", others)
        self._metrics = Metrics(node) if self._operation == "setMetrics" else None
        self._inputs = Parameters(_SettingInputs, raw)
        self._outputs = Parameters(_SettingOutputs, raw)
        usual_source = "dataTable" if node.version >= 4.8 else "googleSheets"
        self._writes_table = raw.get("source", usual_source) == "dataTable"

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(outputs=2 if node.parameters.get("operation") == "checkIfEvaluating" else 1)

    async def run(self, context: Context) -> Outputs:
        if self._metrics:
            return [await self._metrics.score(context)]
        row = _evaluated_row(context)
        if self._operation == "checkIfEvaluating":
            return [[], context.items] if row is None else [context.items, []]
        if row is not None and self._operation == "setOutputs":
            await self._set_outputs(context, row)
        elif row is not None and not (await self._inputs.for_item(context)).inputs:
            raise NodeError("Add at least one input to set")
        return [context.items]

    async def _set_outputs(self, context: Context, row: Item) -> None:
        if not self._writes_table:
            raise NodeError(
                "Set Outputs cannot write to Google Sheets",
                description="Choose a data table as its source, or disable the node.",
            )
        settings = await self._outputs.for_item(context)
        values = {each.output_name: _storable(each.output_value) for each in settings.outputs}
        if not values:
            raise NodeError("Add at least one output to set")
        row_id = row.json.get("row_id")
        visit = Visit(context)
        await visit.take_turn(settings)
        table = visit.tables.get(settings.data_table_id)
        known = {column.name for column in table.head.columns}
        for name, value in values.items():
            if name not in known:
                table.add_column(Column(name, _type_for(value)))
        matching = condition(table.column("id"), "eq", row_id)
        if not (is_number(row_id) and table.update(matching, await visit.cells(table, values))):
            raise NodeError(
                f"The row that is being evaluated is not in the data table {table.name!r}",
                description="The Evaluation Trigger's item must have the row's id as row_id.",
            )
        visit.tables.save()


def _evaluated_row(context: Context) -> Item | None:
    """The first item of an Evaluation Trigger that leads here, if one has run."""
    run = context.run
    for name in run.workflow.ancestors(context.node.name):
        if run.workflow.nodes[name].type == EVALUATION_TRIGGER and (tasks := run.tasks(name)):
            return next(iter(run.payloads.items(tasks[-1].output(0))), Item({}))
    return None


def _storable(value: Value) -> Value:
    return stringify(value) if is_object(value) or is_array(value) else plain(value)


def _type_for(value: Value) -> ColumnType:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, Moment):
        return "date"
    return "number" if is_number(value) else "string"
