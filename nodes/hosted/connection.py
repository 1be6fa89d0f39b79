"""A hosted trigger that keeps a connection open."""

from ...engine.workflow import Node
from ..builtin.triggers.connected import Connected, Outlet
from ..sdk.context import Context
from ..sdk.errors import UnsupportedError
from .catalog import permissions_for
from .choices import HostedTrigger
from .relay import relay


class ConnectionTrigger(HostedTrigger, Connected):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        if self._choices.description.outputs != 1:
            raise UnsupportedError("a trigger that keeps a connection open must have one output")

    async def listen(self, context: Context, outlet: Outlet) -> None:
        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)
        await relay(context, self._choices.credential_types, outlet)
