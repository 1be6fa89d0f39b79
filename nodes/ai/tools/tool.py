"""What every tool provides. Each call of one is a step of its own."""

import re
from abc import abstractmethod
from collections.abc import Sequence

import msgspec
from msgspec import structs

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Parameters
from ...sdk.values import JsonObject, Value, is_object
from ..messages import ToolCall, ToolDefinition
from ..schemas import SchemaFields, object_schema

CALL_FIELD = "toolCall"
"""Where a tool's input item has its call, beside the fields of the item that it is made for."""

MAX_NAME_LENGTH = 64
"""OpenAI's limit."""


class Tool(NodeType):
    @abstractmethod
    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        """Asked within the root's step, for the root's item, and again if that is entered again.
        So what it learns from outside, it learns by a recorded call for `index`."""

    @abstractmethod
    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        """Runs in the tool's own step, whose one item is item 0. A `NodeError` goes back to the
        model, unless the node says `stopWorkflow`."""

    async def run(self, context: Context) -> Outputs:
        given = context.items[0].json if context.items else None
        try:
            call = msgspec.convert(given.get(CALL_FIELD) if is_object(given) else None, ToolCall)
        except msgspec.ValidationError:
            raise NodeError(
                "A tool runs only when a node to which it is attached calls it"
            ) from None
        # A failure is the step's own error, and never an item that stands in for a result.
        context.node = structs.replace(context.node, on_error="stopWorkflow")
        return [await self.call(context, call)]


class SingleTool(Tool):
    """A node that offers one tool, which its parameters describe."""

    def __init__(self, node: Node, description: Value, name: Value = None) -> None:
        """Both may be expressions. Without a `name`, it is the node's."""
        super().__init__(node)
        self._words = Parameters(list[str], [name, description])
        self._schema = text_schema()

    async def schema(self, context: Context, index: int) -> JsonObject:
        """Of its arguments. A node overrides this if expressions may decide them."""
        return self._schema

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        schema = await self.schema(context, index)
        name, description = await self._words.for_item(context, index)
        return [ToolDefinition(tool_name(name or context.node.name), description, schema)]


def response(value: Value) -> list[Item]:
    """The result of a tool that gives one value, and not items."""
    return [Item({"response": value})]


def tool_name(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]+", "_", text)[:MAX_NAME_LENGTH]


def text_schema() -> JsonObject:
    """For a tool that takes one piece of text, as `input`."""
    return object_schema({"input": {"type": "string"}}, ["input"])


class InputSchema(SchemaFields, frozen=True):
    """Of a tool that takes a `query`: text, unless the node specifies an object."""

    specify_input_schema: bool = False

    def arguments(self, all_required: bool) -> JsonObject:
        if not self.specify_input_schema:
            return text_schema()
        return self.schema(all_required, usual_example={"some_input": ""})

    def query(self, call: ToolCall) -> Value:
        return call.arguments if self.specify_input_schema else call.arguments["input"]
