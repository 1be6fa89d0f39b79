"""What flow nodes do when something is wrong."""

from collections.abc import Container

from ...sdk.context import Context
from ...sdk.items import Outputs
from ...sdk.values import JsonObject, to_text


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
