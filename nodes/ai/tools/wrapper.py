"""What the tools have in common that run an ordinary node under another type."""

from collections.abc import Iterable

from msgspec import structs

from ....engine.workflow import Node
from ...builtin.web.listening import HasListener, listener_of
from ...catalog import class_for
from ...sdk.context import Context
from ...sdk.items import Item
from ...sdk.node_type import Need
from ...sdk.values import JsonObject
from .tool import Tool


class Wrapper(Tool, HasListener):
    """If the node waits for a request, as Send and Wait for Response does, then so does this."""

    versions = ()

    def _wrap(self, plain: Node) -> None:
        kind = class_for(plain)
        self._plain = structs.replace(plain, ports=kind.ports(plain), on_error="stopWorkflow")
        self.wrapped = kind(self._plain)
        self.listener = listener_of(self.wrapped)
        self.is_hosted = self.wrapped.is_hosted
        self.required_fields = self.wrapped.required_fields
        self.reads_state = self.wrapped.reads_state
        self.changes_state = self.wrapped.changes_state

    async def _run_wrapped(self, context: Context, changed: JsonObject | None = None) -> list[Item]:
        """`changed` are parameters that it has for this once."""
        context.node, wrapped = self._plain, self.wrapped
        if changed:
            context.node = structs.replace(self._plain, parameters=self._plain.parameters | changed)
            wrapped = type(wrapped)(context.node)
        return [item for output in await wrapped.run(context) or () for item in output]

    def needs(self) -> Iterable[Need]:
        return self.wrapped.needs()
