"""A JSON object written as text, with expressions in it."""

import re
from collections.abc import Callable
from pathlib import Path

from ...sandbox import call_trusted
from ...sdk.context import Context
from ...sdk.conversion import describe, json_text
from ...sdk.errors import NodeError
from ...sdk.json_input import json_or
from ...sdk.parameters import Fields, Verbatim
from ...sdk.values import UNDEFINED, JsonObject, Value, is_expression, is_object

SCRIPT = Path(__file__).with_suffix(".js")

_EXPRESSION = re.compile(r"(\{\{.*?(?:\}\}|\Z))", re.DOTALL)


def split(raw: Value) -> JsonObject:
    """A parameter as the fields of a `Spliced`."""
    if not is_expression(raw):
        return {"texts": [], "values": [raw]}
    return split_text(raw.lstrip("="))


def split_text(text: str) -> JsonObject:
    """The same for text whose expressions need no `=` before it."""
    parts = _EXPRESSION.split(text)
    return {"texts": parts[::2], "values": [f"={part}" for part in parts[1::2]]}


class Spliced(Fields, frozen=True):
    """Text with the value of each expression put in its place: an object as its JSON.

    An ordinary template would write `[object Object]` there.
    """

    texts: Verbatim = ()
    values: list[Value] = []

    def whole(self, write: Callable[[Value], str] = json_text) -> Value:
        if not self.texts:
            return self.values[0]
        written = [*map(write, self.values), ""]
        return "".join(text + value for text, value in zip(self.texts, written, strict=True))


async def read_object(context: Context, given: Value, subject: str) -> JsonObject | None:
    """Slips in the text, such as a trailing comma or missing quotes, are repaired as in n8n."""
    parsed = json_or(given) if isinstance(given, str) else given
    if parsed is UNDEFINED and isinstance(given, str):
        parsed = json_or(await call_trusted(context, SCRIPT, "repair", given))
    if parsed is None or is_object(parsed):
        return parsed
    raise NodeError(f"{subject} is not a JSON object", description=f"It is {describe(given)}")
