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
from ...sdk.values import is_nullish
from ..messages import ToolCall, ToolDefinition
from .tool import Described, InputSchema, Tool, response


class CodeTool(Tool):
    """Runs JavaScript with the model's input as `query`, and gives back what it returns."""

    title = "Code Tool"
    versions = (1, 1.1, 1.2, 1.3)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        raw = node.parameters
        if raw.get("language", "javaScript") != "javaScript":
            raise UnsupportedError("a Code Tool in Python is not supported")
        self._source = source_from(raw.get("jsCode", "return query.toUpperCase()"))
        self._input = Parameters(InputSchema, raw)
        name = raw.get("name") if node.version < 1.2 else None
        self._described = Described(node, "description", "", name)

    def needs(self) -> Iterable[Need]:
        return needs_of_source(self._source)

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        schema = (await self._input.for_item(context, index)).arguments(self.node.version >= 1.3)
        return await self._described.definitions(context, index, schema)

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        query = (await self._input.for_item(context)).query(call)
        returned = await run_code(context, self._source, {"query": query})
        if is_nullish(returned):
            raise NodeError("The code returned nothing")
        return response(json_text(returned))
