"""The bases of node types whose parameters all have one shape."""

from abc import abstractmethod
from functools import partial
from typing import Generic

from ...engine.workflow import Node
from ..sdk.context import Context
from ..sdk.each_item import each_item, error_item
from ..sdk.items import Item, Outputs
from ..sdk.node_type import NodeType
from ..sdk.parameters import F, Parameters
from ..sdk.values import JsonObject


class Configured(NodeType, Generic[F]):
    shape: type[F]

    def __init__(self, node: Node, raw: JsonObject | None = None) -> None:
        """`raw` takes the place of the node's parameters, as for a version with other names."""
        super().__init__(node)
        self.parameters = Parameters(self.shape, node.parameters if raw is None else raw)


class ItemByItem(Configured[F]):
    """Makes the items of its one output from each of its items in turn."""

    failed = staticmethod(error_item)

    @abstractmethod
    async def handle(self, context: Context, index: int, item: Item, given: F) -> list[Item]: ...

    async def run(self, context: Context) -> Outputs:
        handle = partial(self.handle, context)
        return [await each_item(context, self.parameters, handle, self.failed)]
