"""Any node as a tool. n8n gives it the node's type with `Tool` added."""

from collections.abc import Sequence

from msgspec import structs

from ....engine.workflow import Node
from ...catalog import TOOL_SUFFIX
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.values import is_object, to_text
from ..messages import ToolCall
from .excerpts import Excerpting
from .from_ai import arguments_schema
from .tool import CALL_FIELD, SingleTool
from .wrapper import Wrapper


class NodeAsTool(SingleTool, Wrapper):
    """Runs the node once for each call. The model fills in what its `$fromAI` ask for."""

    title = "Node as a Tool"

    def __init__(self, node: Node) -> None:
        plain = structs.replace(node, type=node.type.removesuffix(TOOL_SUFFIX))
        super().__init__(node, node.parameters.get("toolDescription") or _usual_description(plain))
        self._wrap(plain)
        self._schema = arguments_schema(node.parameters)
        self._excerpting = Excerpting(node.parameters)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        items = await self._run_wrapped(context)
        for item in items:
            if is_object(item.json):
                item.json.pop(CALL_FIELD, None)
        return await self._excerpting.of_items(context, items)


def _usual_description(node: Node) -> str:
    action = [to_text(node.parameters.get(name, "")) for name in ("resource", "operation")]
    return " ".join(filter(None, [f"{node.name}:", node.type.rpartition(".")[2], *action]))
