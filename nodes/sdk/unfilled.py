"""Fields that a workflow's author has left for its user to fill in, as templates often do.

Each is a need of the kind `field`. A node that cannot even be built without the field raises
`UnfilledError`, and then no run may start that could reach it. Any other node names the field in
`required_fields`, and a run that takes another branch can do without it.
"""

from collections.abc import Iterable

from .errors import NodeError, UnsupportedError
from .paths import get_field
from .values import JsonObject, Value, is_nullish, is_object


class UnfilledError(UnsupportedError, NodeError):
    """`Program` turns it into a need. If a run does reach the node, the node fails with it."""

    is_final = True

    def __init__(self, field: str) -> None:
        NodeError.__init__(self, f"The field {field!r} is not filled in")
        self.field = field


def unfilled(parameters: JsonObject, fields: Iterable[str]) -> list[str]:
    """Those of the fields that are empty. A field inside another is named as `outer.inner`."""
    return [field for field in fields if _is_empty(get_field(parameters, field))]


def _is_empty(value: Value) -> bool:
    if is_object(value) and value.get("__rl"):  # n8n's way to choose something from a list
        value = value.get("value")
    return is_nullish(value) or value in ("", "=", [])
