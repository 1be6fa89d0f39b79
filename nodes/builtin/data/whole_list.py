"""What the nodes that work on all of their items at once have in common."""

from collections.abc import Sequence

from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Options
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, JsonObject, Value


class PathOptions(Options, frozen=True):
    disable_dot_notation: bool = False

    @property
    def dotted(self) -> bool:
        return not self.disable_dot_notation


def without_hidden(raw: JsonObject, choice: str, **shown_for: str) -> JsonObject:
    """Drops each parameter that belongs to another value of `choice`, as the editor hides it."""
    chosen = raw.get(choice)
    if isinstance(chosen, str) and chosen.startswith("="):
        return raw
    return {name: value for name, value in raw.items() if shown_for.get(name, chosen) == chosen}


def column(items: Sequence[Item], field: str, dotted: bool) -> list[Value]:
    """Each item's value of the field."""
    return [get_field(item.json, field, dotted) for item in items]


def require_field(field: str, values: Sequence[Value]) -> None:
    if all(value is UNDEFINED for value in values):
        raise NodeError(f"No item has the field {field!r}")
