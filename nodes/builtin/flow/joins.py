"""What Merge and Compare Datasets share: a node that makes its outputs from whole inputs."""

import asyncio
import math

from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters
from .failures import pass_nothing

Inputs = list[list[Item]]

MAX_PAIRS_ON_LOOP = 2500
"""Larger joins run in a thread, so that other runs go on meanwhile."""


class Joining(Fields, frozen=True):
    """The parameters of one way to join, and the join itself."""

    def is_quick(self, inputs: Inputs) -> bool:
        return math.prod(len(items) or 1 for items in inputs) <= MAX_PAIRS_ON_LOOP

    def join(self, inputs: Inputs, version: float) -> Outputs:
        raise NotImplementedError


class Join(NodeType):
    joining: Parameters[Joining]
    unknown: str | None = None
    """A choice that the node's version lacks. There is then no `joining`."""

    async def run(self, context: Context) -> Outputs:
        if self.unknown:
            return pass_nothing(context, self.unknown)
        inputs = [context.input(index) for index in range(self.ports(self.node).inputs)]
        joining = await self.joining.for_item(context)
        if joining.is_quick(inputs):
            return joining.join(inputs, self.node.version)
        return await asyncio.to_thread(joining.join, inputs, self.node.version)
