"""A sub-workflow as a tool. It may wait for a person's approval, while the agent's run rests."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal

from ....engine.workflow import Node
from ...builtin.flow.callees import PARAMETERS, find_callee, needs_of
from ...builtin.flow.workflow_inputs import WorkflowInputs
from ...sdk.context import Context
from ...sdk.conversion import convert
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.node_type import Need
from ...sdk.parameters import Fields, Inside, Parameters
from ...sdk.paths import get_field, set_field
from ...sdk.values import UNDEFINED, JsonObject, Value, is_object, stringify, to_json
from ..messages import ToolCall
from .from_ai import arguments_schema
from .tool import CALL_FIELD, InputSchema, SingleTool, response, text_schema


class _WorkflowChoice(Fields, frozen=True):
    source: Literal["database", "parameter"] = "database"


class _WorkflowTool(SingleTool):
    title = "Call n8n Workflow Tool"

    def __init__(self, node: Node) -> None:
        raw = node.parameters
        name = raw.get("name") if node.version < 2.2 else None
        super().__init__(node, raw.get("description") or "", name)
        self._source = Parameters(_WorkflowChoice, raw).fixed()
        callee = raw.get(PARAMETERS[self._source.source])
        self.required_fields = (PARAMETERS[self._source.source],)
        is_by_id = self._source.source == "database"
        self._named = callee.get("value") if is_by_id and is_object(callee) else callee
        self._callee = Parameters[Value](Value, self._named)

    def needs(self) -> Iterable[Need]:
        yield from needs_of(self._source.source, self._named)
        yield from super().needs()

    async def _execute(self, context: Context, fields: JsonObject) -> list[Item]:
        given = await self._callee.for_item(context)
        callee = await find_callee(context, 0, self._source.source, given)
        outputs = await context.host.step.call_workflow(0, callee, [Item(to_json(fields))])
        items = next((items for items in outputs if items), None)
        if items is None:
            raise NodeError("The workflow gave no items")
        return [Item(item.json, 0, item.binary) for item in items]


class WorkflowTool(_WorkflowTool):
    """Runs another workflow with the inputs that the model fills in, and gives back its items.

    That workflow may wait for days: the agent's run rests until it ends.
    """

    versions = (2, 2.1, 2.2)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        inputs = get_field(node.parameters, "workflowInputs.value")
        inputs = inputs if is_object(inputs) and self._source.source == "database" else {}
        declared: Value = get_field(node.parameters, "workflowInputs.schema") or []
        mapping = {"value": inputs, "schema": declared, "attemptToConvertTypes": True}
        self._inputs = Parameters(WorkflowInputs, mapping)
        asked = arguments_schema(inputs)
        self._takes_text = not asked["properties"]
        self._schema = text_schema() if self._takes_text else asked

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        inputs = await self._inputs.for_item(context)
        items = await self._execute(context, inputs.added_to(self._beside_inputs(context, call)))
        return items[:1] if self.node.version == 2 else items

    def _beside_inputs(self, context: Context, call: ToolCall) -> JsonObject:
        """An agent of version 3 passes its item on, where the earlier ones pass a `query`."""
        if self._takes_text:
            return {"query": call.arguments["input"]}
        asker = context.host.step.asker
        if asker is None or context.run.workflow.nodes[asker.node].version < 3:
            return {"query": call.arguments}
        fields = {name: each for name, each in context.items[0].json.items() if name != CALL_FIELD}
        return fields | {"toolCallId": call.id}


class _Extra(Fields, frozen=True):
    name: str = ""
    type: Literal["stringValue", "numberValue", "booleanValue", "arrayValue", "objectValue"] = (
        "stringValue"
    )
    string_value: Value = ""
    number_value: Value = ""
    boolean_value: Value = "true"
    array_value: Value = ""
    object_value: Value = "{}"

    def value(self) -> Value:
        kind = self.type.removesuffix("Value")
        return convert(getattr(self, f"{kind}_value"), kind, f"The value {self.name!r}")


class _Early(Fields, frozen=True):
    fields: Annotated[list[_Extra], Inside("values")] = []
    response_property_name: str = "response"


class EarlyWorkflowTool(_WorkflowTool):
    """Runs another workflow with the model's input as `query`, and gives back its first item."""

    versions = (1, 1.1, 1.2, 1.3)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._input = Parameters(InputSchema, node.parameters)
        self._early = Parameters(_Early, node.parameters)

    async def schema(self, context: Context, index: int) -> JsonObject:
        return (await self._input.for_item(context, index)).arguments(all_required=False)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        early = await self._early.for_item(context)
        fields: JsonObject = {"query": (await self._input.for_item(context)).query(call)}
        for extra in early.fields:
            set_field(fields, extra.name, extra.value())
        answer = (await self._execute(context, fields))[0].json
        if self.node.version < 1.3:
            answer = get_field(answer, early.response_property_name)
        if answer is UNDEFINED:
            raise NodeError(f"The workflow's item has no field {early.response_property_name!r}")
        return response(answer if isinstance(answer, str) else stringify(answer, 2))
