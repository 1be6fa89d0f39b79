from collections.abc import Sequence

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item
from ..messages import ToolCall, ToolDefinition
from .tool import Described, Tool, response, text_schema

DESCRIPTION = "Think something over before you go on. It only notes the thought and gives it back."


class Think(Tool):
    """Gives the model's thought back to it, so that it can reason between calls."""

    title = "Think Tool"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        name = "thinking_tool" if node.version == 1 else None
        self._described = Described(node, "description", DESCRIPTION, name)

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        return await self._described.definitions(context, index, text_schema())

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        return response(call.arguments["input"])
