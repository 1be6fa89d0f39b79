from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import NodeType


class NoOp(NodeType):
    """Passes its items on unchanged."""

    title = "No Operation"
    versions = (1,)
    needs_items = False

    async def run(self, context: Context) -> Outputs:
        return [await context.unopened()]
