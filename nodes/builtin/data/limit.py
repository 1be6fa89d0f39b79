from ....engine.workflow import Node
from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import UNDEFINED, Value, to_number


class Settings(Fields, frozen=True):
    max_items: Value = 1
    keep: str = "firstItems"


class Limit(NodeType):
    """Keeps the first or the last so many items, in their order. With fewer, it keeps all."""

    title = "Limit"
    versions = (1,)
    only_computes = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._settings = Parameters(Settings, node.parameters)

    async def run(self, context: Context) -> Outputs:
        settings = await self._settings.for_item(context)
        items = context.items
        if settings.max_items is UNDEFINED:
            return [items]
        count = to_number(settings.max_items)
        if count != count:
            return [[] if settings.keep == "firstItems" else items]
        count = max(-len(items), min(count, len(items)))
        if settings.keep == "firstItems":
            return [items[: int(count)]]
        return [items[int(len(items) - count) :]]
