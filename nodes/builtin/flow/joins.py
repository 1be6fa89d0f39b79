"""What Merge and Compare Datasets share: a node that makes its outputs from whole inputs."""

from typing import ClassVar

from ...sdk.context import Context
from ...sdk.items import Item, Outputs
from ...sdk.node_type import NodeType
from ...sdk.parameters import Fields, Parameters
from ...sdk.threads import in_thread_if
from .failures import pass_nothing

Inputs = list[list[Item]]


class Joining(Fields, frozen=True):
    """The parameters of one way to join, and the join itself."""

    only_passes_on: ClassVar[bool] = False
    may_be_slow: ClassVar[bool] = False
    """However few items it is given."""

    def join(self, inputs: Inputs, version: float) -> Outputs:
        raise NotImplementedError


class Join(NodeType):
    only_computes = True
    joining: Parameters[Joining]
    unknown: str | None = None
    """A choice that the node's version lacks. There is then no `joining`."""

    async def run(self, context: Context) -> Outputs:
        if self.unknown:
            return pass_nothing(context, self.unknown)
        joining = await self.joining.for_item(context)
        inputs = [
            await context.unopened(index) if joining.only_passes_on else context.input(index)
            for index in range(self.ports(self.node).inputs)
        ]
        return await in_thread_if(joining.may_be_slow, joining.join, inputs, self.node.version)
