"""What every tool provides. Each call of one is a step of its own."""

import re
from abc import abstractmethod
from collections.abc import Sequence

import msgspec
from msgspec import Struct, structs

from ...context import Context
from ...errors import NodeError
from ...items import Item, Outputs
from ...node_type import NodeType
from ...values import JsonObject, Value, is_object

CALL_FIELD = "toolCall"
"""Where a tool's input item has its call, beside the fields of the item that it is made for."""

MAX_NAME_LENGTH = 64
"""OpenAI's limit."""


class ToolDefinition(Struct, frozen=True, omit_defaults=True):
    name: str
    """What the model calls it. `tool_name` makes one that every vendor accepts."""
    description: str
    schema: JsonObject
    """Of the arguments, which are an object. A call that does not fit never reaches the tool."""
    own_name: str = ""
    """What the tool is told in place of `name`, such as an MCP server's name for it."""


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: JsonObject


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


def response(value: Value) -> list[Item]:
    """The result of a tool that gives one value, and not items."""
    return [Item({"response": value})]


def tool_name(text: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]+", "_", text)[:MAX_NAME_LENGTH]
