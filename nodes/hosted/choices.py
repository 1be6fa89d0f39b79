"""The checks of a hosted node that need only the index."""

from collections.abc import Iterable

from ...engine.workflow import Node
from ..builtin.triggers.trigger import Trigger
from ..sdk.errors import UnsupportedError
from ..sdk.node_type import Need
from ..sdk.unfilled import unfilled
from ..sdk.values import is_expression, to_text
from .catalog import described_credential, description_of, permissions_for


class Choices:
    """The operation, the credentials and the permissions that a node's parameters come to."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.description = description_of(node)
        self.values = self.description.chosen(node.parameters)
        for name in ("resource", "operation"):
            self._check(name)
        for kind in self.credential_types:
            described_credential(kind)  # it may be another package's

    def _check(self, name: str) -> None:
        value = self.values.get(name)
        lists = [each for each in self.description.choices if each.name == name]
        shown = [each for each in lists if each.applies(self.values)]
        if not shown or is_expression(value) or any(each.options is None for each in shown):
            return
        if not any(value == each.default or value in (each.options or ()) for each in shown):
            raise UnsupportedError(f"{name} {to_text(value)!r} is not supported")

    @property
    def credential_types(self) -> list[str]:
        """Those that it must have, and those that it may do without but names."""
        return [
            use.name
            for use in self.description.credentials
            if use.applies(self.values) and (use.required or use.name in self._node.credentials)
        ]

    def needs(self) -> Iterable[Need]:
        yield from (Need("credential", kind) for kind in self.credential_types)
        required = (each.name for each in self.description.required if each.applies(self.values))
        yield from (Need("field", name) for name in unfilled(self._node.parameters, required))
        yield from (Need("permission", name) for name in permissions_for(self._node))


class HostedTrigger(Trigger):
    is_hosted = True

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._choices = Choices(node)

    def listening_needs(self) -> Iterable[Need]:
        return self._choices.needs()
