"""What flow nodes do when something is wrong."""

from collections.abc import Container
from typing import NoReturn

from ..context import Context
from ..errors import NodeError
from ..items import Item, Outputs
from ..values import JsonObject, to_text


def fail_node(index: int, item: Item, error: NodeError) -> NoReturn:
    """For versions of nodes in which one bad item fails them all, whatever `onError` says."""
    raise error


def unknown_choice(raw: JsonObject, **choices: Container[str]) -> str | None:
    """The first of those parameters that is fixed to none of its choices, with its value."""
    for name, known in choices.items():
        if name in raw and (value := to_text(raw[name])) not in known and value[:1] != "=":
            return f"{name} {value!r}"
    return None


def pass_nothing(context: Context, unknown: str) -> Outputs:
    """What n8n's Switch and Merge do with a mode that they lack, though not in silence."""
    context.console.append(f"No item is passed on, since this version has no {unknown}")
    return [[]]
