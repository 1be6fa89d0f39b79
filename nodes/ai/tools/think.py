from collections.abc import Sequence

from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Item
from ..messages import ToolCall
from .tool import SingleTool, response

DESCRIPTION = "Think something over before you go on. It only notes the thought and gives it back."


class Think(SingleTool):
    """Gives the model's thought back to it, so that it can reason between calls."""

    title = "Think Tool"
    versions = (1, 1.1)

    def __init__(self, node: Node) -> None:
        name = "thinking_tool" if node.version == 1 else None
        super().__init__(node, node.parameters.get("description") or DESCRIPTION, name)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        return response(call.arguments["input"])
