"""The tools that are attached to a node, and calling them as steps.

toolbox = await Toolbox.of(context, index)
results = await toolbox.call([ToolCall("1", toolbox.definitions[0].name, {"city": "Oslo"})])
"""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ....engine.data import Task
from ....engine.workflow import NodeName
from ...sdk.context import Context
from ...sdk.errors import Failure, NodeError
from ...sdk.items import Item, Link
from ...sdk.values import JsonObject, Value, is_object, stringify
from ..attached import all_attached
from ..messages import ToolCall, ToolDefinition
from ..schemas import faults_of, trimmed
from .tool import CALL_FIELD, Tool


class ToolResult(Struct, frozen=True):
    values: list[Value] = []
    """The `json` of each of the tool's items."""
    error: str | None = None

    @property
    def text(self) -> str:
        """The error, a tool's one `response`, or else its items as JSON."""
        if self.error is not None:
            return f"Error: {self.error}"
        value: Value = self.values
        if len(self.values) == 1 and is_object(only := self.values[0]) and [*only] == ["response"]:
            value = only["response"]
        return value if isinstance(value, str) else stringify(value)


class Toolbox:
    def __init__(self, context: Context, index: int) -> None:
        self._context = context
        self._index = index
        self._offered: dict[str, tuple[NodeName, ToolDefinition]] = {}
        """By name in lower case, which small models do not always keep."""

    @classmethod
    async def of(cls, context: Context, index: int) -> "Toolbox":
        """For one item of the node."""
        toolbox = cls(context, index)
        for tool in all_attached(context, "ai_tool", Tool):
            for definition in await tool.behaviour.definitions(tool.context, index):
                toolbox._offer(tool.context.node.name, definition)
        return toolbox

    def _offer(self, node: NodeName, definition: ToolDefinition) -> None:
        if taken := self._offered.get(definition.name.lower()):
            raise NodeError(
                f"{taken[0]!r} and {node!r} both offer a tool named {definition.name!r}. Rename one"
            )
        self._offered[definition.name.lower()] = node, definition

    @property
    def definitions(self) -> list[ToolDefinition]:
        return [definition for _, definition in self._offered.values()]

    async def call(self, calls: Sequence[ToolCall]) -> list[ToolResult]:
        """One after another. A call of an unknown tool, or with wrong arguments, takes no step."""
        prepared = [self._prepare(call) for call in calls]
        questions = [each for each in prepared if not isinstance(each, ToolResult)]
        tasks = iter(await self._context.host.step.ask(questions))
        return [
            each if isinstance(each, ToolResult) else self._result(next(tasks)) for each in prepared
        ]

    def _prepare(self, call: ToolCall) -> tuple[NodeName, int, list[Item]] | ToolResult:
        if call.name.lower() not in self._offered:
            known = ", ".join(each.name for each in self.definitions) or "none"
            return ToolResult(error=f"There is no tool named {call.name!r}. The tools are: {known}")
        node, definition = self._offered[call.name.lower()]
        if not is_object(call.arguments):
            return ToolResult(error="The arguments are not a JSON object")
        arguments = trimmed(call.arguments, definition.schema)
        if faults := faults_of(arguments, definition.schema):
            return ToolResult(error=f"The arguments do not fit the tool's schema: {faults}")
        call = ToolCall(call.id, definition.own_name or definition.name, arguments)
        return node, self._index, [self._item_for(call)]

    def _item_for(self, call: ToolCall) -> Item:
        """The asker's own item with the call in it. No argument replaces one of its fields."""
        context, index = self._context, self._index
        given = context.run.payloads.items(context.fed[0].items) if context.fed else ()
        item = given[index] if index < len(given) else Item({})
        fields: JsonObject = item.json if is_object(item.json) else {}
        source = context.source()
        return Item(
            call.arguments | fields | {CALL_FIELD: msgspec.to_builtins(call)},
            [Link(index, source=source)] if source else item.paired,
            item.binary,
        )

    def _result(self, task: Task | None) -> ToolResult:
        payloads = self._context.run.payloads
        if task is None:
            return ToolResult()
        if task.error:
            failure = msgspec.json.decode(payloads.read(task.error), type=Failure)
            return ToolResult(error=": ".join(filter(None, (failure.message, failure.description))))
        return ToolResult([item.json for item in payloads.items(task.output(0))])
