"""A hosted trigger that keeps a connection open."""

from collections.abc import Iterable

from ...engine.workflow import Node
from ..builtin.triggers.connected import Connected, Outlet
from ..sdk.context import Context
from ..sdk.errors import UnsupportedError
from ..sdk.node_type import Need
from .catalog import description_of, permissions_for
from .choices import Choices


class ConnectionTrigger(Connected):
    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        description = description_of(node)
        if description.outputs != 1:
            raise UnsupportedError("a trigger that keeps a connection open must have one output")
        self._choices = Choices(node, description)
        self._permissions = permissions_for(node)

    def listening_needs(self) -> Iterable[Need]:
        yield from self._choices.needs()
        yield from (Need("permission", name) for name in self._permissions)

    async def listen(self, context: Context, outlet: Outlet) -> None:
        from .relay import relay

        for permission in self._permissions:
            context.host.permissions.require(permission)
        await relay(context, self._choices.credential_types, outlet)
