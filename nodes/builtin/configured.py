"""The base of node types whose parameters all have one shape."""

from typing import Generic

from ...engine.workflow import Node
from ..sdk.node_type import NodeType
from ..sdk.parameters import F, Parameters


class Configured(NodeType, Generic[F]):
    shape: type[F]

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self.parameters = Parameters(self.shape, node.parameters)
