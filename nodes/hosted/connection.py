"""A hosted trigger that keeps a connection open."""

from collections.abc import Iterable

from ...engine.workflow import Node
from ..builtin.triggers.connected import Connected, Outlet
from ..sdk.context import Context
from ..sdk.errors import UnsupportedError
from ..sdk.node_type import Need
from .catalog import permissions_for
from .choices import Choices


class ConnectionTrigger(Connected):
    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._choices = Choices(node)
        if self._choices.description.outputs != 1:
            raise UnsupportedError("a trigger that keeps a connection open must have one output")

    def listening_needs(self) -> Iterable[Need]:
        return self._choices.needs()

    async def listen(self, context: Context, outlet: Outlet) -> None:
        from .relay import relay

        for permission in permissions_for(self.node):
            context.host.permissions.require(permission)
        await relay(context, self._choices.credential_types, outlet)
