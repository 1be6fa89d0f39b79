from collections.abc import Iterable, Sequence

from ....engine.workflow import Node
from ...builtin.code.code import source_from
from ...builtin.code.user_code import needs_of_source, run_code
from ...sdk.context import Context
from ...sdk.conversion import json_text
from ...sdk.errors import NodeError, UnsupportedError
from ...sdk.items import Item
from ...sdk.node_type import Need
from ...sdk.parameters import Parameters
from ...sdk.values import JsonObject, is_nullish
from ..messages import ToolCall
from .tool import InputSchema, SingleTool, response


class CodeTool(SingleTool):
    """Runs JavaScript with the model's input as `query`, and gives back what it returns."""

    title = "Code Tool"
    versions = (1, 1.1, 1.2, 1.3)

    def __init__(self, node: Node) -> None:
        raw = node.parameters
        name = raw.get("name") if node.version < 1.2 else None
        super().__init__(node, raw.get("description") or "", name)
        if raw.get("language", "javaScript") != "javaScript":
            raise UnsupportedError("a Code Tool in Python is not supported")
        self._source = source_from(raw.get("jsCode", "return query.toUpperCase()"))
        self._input = Parameters(InputSchema, raw)

    def needs(self) -> Iterable[Need]:
        return needs_of_source(self._source)

    async def schema(self, context: Context, index: int) -> JsonObject:
        return (await self._input.for_item(context, index)).arguments(self.node.version >= 1.3)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        query = (await self._input.for_item(context)).query(call)
        returned = await run_code(context, self._source, {"query": query})
        if is_nullish(returned):
            raise NodeError("The code returned nothing")
        return response(json_text(returned))
