"""Decodes `flatted`, the form in which n8n stores an execution's data.

The text is a JSON list of every string, list and object in the value, with the value itself first.
Within a list or an object, a string is the position of a member in that list.
"""

from typing import Any, cast

from ....engine.errors import Refusal
from ....nodes.sdk.json_input import parse_json


def unflatten(text: str) -> Any:
    """What was one object in n8n is one object here. An object within itself becomes null."""
    table = cast(list[Any], parse_json(text))
    done: dict[int, Any] = {}

    def member(value: Any) -> Any:
        return at(int(value)) if isinstance(value, str) else value

    def at(position: int) -> Any:
        if position not in done:
            done[position] = None
            entry: Any = table[position]
            if isinstance(entry, list):
                entry = [member(each) for each in cast(list[Any], entry)]
            elif isinstance(entry, dict):
                entry = {name: member(each) for name, each in cast(dict[str, Any], entry).items()}
            done[position] = entry
        return done[position]

    try:
        return at(0)
    except (LookupError, TypeError, ValueError, RecursionError):
        raise Refusal("it is not in the encoding that n8n uses") from None
