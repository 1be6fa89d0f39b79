"""What the nodes that work on all of their items at once have in common."""

from collections.abc import Sequence

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Options
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, Value


class PathOptions(Options, frozen=True):
    disable_dot_notation: bool = False

    @property
    def dotted(self) -> bool:
        return not self.disable_dot_notation


def column(items: Sequence[Item], field: str, dotted: bool) -> list[Value]:
    """Each item's value of the field."""
    return [get_field(item.json, field, dotted) for item in items]


def require_field(field: str, values: Sequence[Value]) -> None:
    if all(value is UNDEFINED for value in values):
        raise NodeError(f"No item has the field {field!r}")
