"""A hosted node that can be attached to another. A vector store can also be given items."""

from collections.abc import Sequence

from msgspec import structs

from ....engine.workflow import Node, Ports
from ...ai.attached import ManyRoles
from ...ai.messages import ToolCall, ToolDefinition
from ...ai.schemas import object_schema
from ...ai.tools.from_ai import arguments_schema
from ...ai.tools.tool import CALL_FIELD, Tool, response, tool_name
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.json_input import json_or
from ...sdk.node_type import NodeType
from ...sdk.values import is_object
from ..action import Action
from . import adapters, stores
from .model import HostedModel
from .uses import Use

TOOL = "ai_tool"

_ADAPTERS: dict[str, type[adapters.Adapter]] = {
    "ai_document": adapters.HostedSource,
    "ai_embedding": adapters.HostedEmbedder,
    "ai_languageModel": HostedModel,
    "ai_memory": adapters.HostedMemory,
    "ai_reranker": adapters.HostedReranker,
    "ai_retriever": adapters.HostedRetriever,
    "ai_textSplitter": adapters.HostedSplitter,
    "ai_vectorStore": adapters.HostedStore,
}


class Supplier(Action, ManyRoles):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._supplies = self._choices.description.supplies
        if "ai_memory" in self._supplies:
            self.changes_state = ("chat memory",)
        elif "ai_vectorStore" in self._supplies:
            self.reads_state = ("vector stores",)
            self.changes_state = () if stores.only_searches(node) else self.reads_state

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports()

    def in_role(self, kind: str) -> NodeType:
        if kind not in self._supplies:
            return self
        if kind == TOOL:
            stores.require_tool_mode(self.node)
            return HostedTool(self, self._choices.credential_types)
        adapter = _ADAPTERS.get(kind)
        return adapter(self.node, kind, self._choices.credential_types) if adapter else self

    async def run(self, context: Context) -> Outputs | None:
        if TOOL in self._supplies and context.host.step.asker:
            return await self.in_role(TOOL).run(context)
        if not self._choices.description.outputs:
            title = self._choices.description.title
            raise NodeError(f"{title} cannot run by itself: attach it to a node that uses it")
        return await super().run(context)


class HostedTool(Tool):
    """Its call is a step, so that is recorded as the work of any hosted node is."""

    def __init__(self, supplier: Supplier, credential_types: list[str]) -> None:
        super().__init__(supplier.node)
        self._supplier = supplier
        self._credential_types = credential_types

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        use = Use(context, index, TOOL, self._credential_types)
        return [self._offered(each) for each in await use.call("listTools", list[ToolDefinition])]

    def _offered(self, own: ToolDefinition) -> ToolDefinition:
        """One with no schema is an ordinary node, which its `$fromAI` make a tool."""
        schema = object_schema({}, []) | (own.schema or arguments_schema(self.node.parameters))
        return structs.replace(own, name=tool_name(own.name), schema=schema, own_name=own.name)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        made = await self._supplier.work(context, {"toolCall": call})
        items = [item for output in made.outputs or () for item in output]
        for item in items:
            if is_object(item.json):
                item.json.pop(CALL_FIELD, None)
        match items:
            case [Item(json={"response": str(text)})] if text.startswith(("[", "{")):
                # LangChain's tools give only text. The model would get its quotes escaped twice.
                return response(json_or(text, text))
            case _:
                return items
