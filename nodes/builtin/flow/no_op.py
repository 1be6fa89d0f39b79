from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import NodeType


class NoOp(NodeType):
    """Passes its items on unchanged."""

    title = "No Operation"
    versions = (1,)
    only_computes = True

    async def run(self, context: Context) -> Outputs:
        return [context.items]
