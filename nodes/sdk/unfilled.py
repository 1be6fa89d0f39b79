"""Fields that a workflow's author has left for its user to fill in, as templates often do.

Each is a need of the kind `field`. A node that cannot even be built without the field raises
`UnfilledError`, and then no run may start that could reach it. Any other node names the field in
`required_fields`, and fails when a run reaches it. So a run that takes another branch can do
without it.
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
    return [field for field in fields if _is_empty(_value_of(parameters, field))]


def require_filled(parameters: JsonObject, fields: Iterable[str]) -> None:
    """As in n8n, an empty expression will do. It is the way to ask for empty text on purpose."""
    for field in unfilled(parameters, fields):
        if _value_of(parameters, field) != "=":
            raise UnfilledError(field)


def _value_of(parameters: JsonObject, field: str) -> Value:
    value = get_field(parameters, field)
    is_from_a_list = is_object(value) and value.get("__rl")
    return value.get("value") if is_from_a_list else value


def _is_empty(value: Value) -> bool:
    return is_nullish(value) or value in ("", "=", [])
