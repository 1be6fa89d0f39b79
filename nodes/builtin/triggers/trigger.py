"""Triggers. What starts a run gives the trigger its items, so its step only passes them on."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ....engine.workflow import Node, Ports
from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.node_type import Need, NodeType


class Route(Struct, frozen=True):
    """Where a trigger listens."""

    method: str
    path: str
    """From the server's root, such as `/webhook/orders/:id`."""


class Trigger(NodeType):
    """Stands for a trigger of any type when a run is started by hand."""

    title = "Trigger"
    needs_items = False
    callers_credential_type: str | None = None
    """That of the credential against which it checks its callers."""

    @classmethod
    def ports(cls, node: Node) -> Ports:
        return Ports(inputs=0)

    def routes(self, workflow_id: str) -> Sequence[Route]:
        return ()

    def listening_needs(self) -> Iterable[Need]:
        """What it needs to fire by itself, and not when it is given its items by hand."""
        if self.callers_credential_type:
            yield Need("credential", self.callers_credential_type)

    async def run(self, context: Context) -> Outputs:
        return [await context.unopened()]


class ManualTrigger(Trigger):
    """Starts a run by hand, with the items of `--input` or with one empty item."""

    title = "Manual Trigger"
    versions = (1,)
