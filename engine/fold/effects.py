"""The table of what each kind of event does to a state."""

from collections.abc import Callable
from typing import Any, get_type_hints

from ..events import BaseEvent
from ..state import RunState

Effect = Callable[[RunState, Any], None]

EFFECTS: dict[type[BaseEvent], Effect] = {}


def effect(apply: Effect) -> Effect:
    """Registers the function for the event, or the events, that it is annotated with."""
    kinds = get_type_hints(apply)["event"]
    EFFECTS.update(dict.fromkeys(getattr(kinds, "__args__", [kinds]), apply))
    return apply
