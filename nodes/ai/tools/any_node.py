"""Any node as a tool. n8n gives it the node's type with `Tool` added."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import structs

from ....engine.workflow import Node
from ...builtin.triggers.trigger import Route
from ...builtin.web.listening import Listener, Response, Taken, WebRequest
from ...catalog import TOOL_SUFFIX, class_for
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.node_type import Need
from ...sdk.values import is_object, to_text
from ..messages import ToolCall
from .excerpts import Excerpting
from .from_ai import arguments_schema
from .tool import CALL_FIELD, SingleTool


class NodeAsTool(SingleTool, Listener):
    """Runs the node once for each call. The model fills in what its `$fromAI` ask for."""

    title = "Node as a Tool"
    versions = ()

    def __init__(self, node: Node) -> None:
        plain = structs.replace(node, type=node.type.removesuffix(TOOL_SUFFIX))
        super().__init__(node, node.parameters.get("toolDescription") or _usual_description(plain))
        kind = class_for(plain)
        self._plain = structs.replace(plain, ports=kind.ports(plain), on_error="stopWorkflow")
        self._behaviour = kind(self._plain)
        self.is_hosted = self._behaviour.is_hosted
        self.reads_state = self._behaviour.reads_state
        self.changes_state = self._behaviour.changes_state
        self._schema = arguments_schema(node.parameters)
        self._excerpting = Excerpting(node.parameters)

    def needs(self) -> Iterable[Need]:
        return self._behaviour.needs()

    def callback_routes(self) -> Sequence[Route]:
        """A tool may wait for a request, as Send and Wait for Response does."""
        return self._behaviour.callback_routes() if isinstance(self._behaviour, Listener) else ()

    def link_queries(self) -> Mapping[str, str]:
        return self._behaviour.link_queries() if isinstance(self._behaviour, Listener) else {}

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        assert isinstance(self._behaviour, Listener)
        context.node = self._plain
        return await self._behaviour.take(context, request, details)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        context.node = self._plain
        items = [item for output in await self._behaviour.run(context) or () for item in output]
        for item in items:
            if is_object(item.json):
                item.json.pop(CALL_FIELD, None)
        return await self._excerpting.of_items(context, items)


def _usual_description(node: Node) -> str:
    action = [to_text(node.parameters.get(name, "")) for name in ("resource", "operation")]
    return " ".join(filter(None, [f"{node.name}:", node.type.rpartition(".")[2], *action]))
