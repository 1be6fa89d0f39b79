"""The base of node types whose parameters all have one shape."""

from typing import Generic

from ...engine.workflow import Node
from ..sdk.node_type import NodeType
from ..sdk.parameters import F, Parameters
from ..sdk.values import JsonObject


class Configured(NodeType, Generic[F]):
    shape: type[F]

    def __init__(self, node: Node, raw: JsonObject | None = None) -> None:
        """`raw` takes the place of the node's parameters, as for a version with other names."""
        super().__init__(node)
        self.parameters = Parameters(self.shape, raw or node.parameters)
