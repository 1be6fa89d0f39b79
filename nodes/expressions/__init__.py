"""Expressions: the `{{ ... }}` parts of a parameter that begins with `=`."""

from collections.abc import Iterable, Mapping, Sequence

from ...engine.workflow import Node
from ..context import Context
from ..node_type import Need
from ..values import Value


class Template:
    """A parameter's text after its `=`. Building one never fails and never starts V8."""

    def __init__(self, source: str) -> None:
        self.source = source


async def evaluate(
    context: Context,
    templates: Sequence[Template],
    indexes: Sequence[int],
    variables: Mapping[str, Value] | None = None,
) -> Sequence[Sequence[Value]]:
    """A row for each item index, holding each template's value or the `NodeError` that it gave."""
    raise NotImplementedError


def needs_of(node: Node) -> Iterable[Need]:
    """The variables and permissions that the node's expressions read."""
    return ()
