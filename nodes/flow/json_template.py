"""A JSON object written as text, with expressions in it."""

import re

from ..conversion import describe, json_text, parse_json
from ..errors import NodeError
from ..parameters import Fields, Verbatim
from ..values import UNDEFINED, JsonObject, Value, is_object

_EXPRESSION = re.compile(r"(\{\{.*?(?:\}\}|\Z))", re.DOTALL)


def split(raw: Value) -> JsonObject:
    """A parameter as the fields of a `Spliced`."""
    if not (isinstance(raw, str) and raw.startswith("=")):
        return {"texts": [], "values": [raw]}
    parts = _EXPRESSION.split(raw.lstrip("="))
    return {"texts": parts[::2], "values": [f"={part}" for part in parts[1::2]]}


class Spliced(Fields, frozen=True):
    """Text with the value of each expression put in its place: an object as its JSON.

    An ordinary template would write `[object Object]` there.
    """

    texts: Verbatim = ()
    values: list[Value] = []

    def whole(self) -> Value:
        if not self.texts:
            return self.values[0]
        written = [*map(json_text, self.values), ""]
        return "".join(text + value for text, value in zip(self.texts, written, strict=True))


def read_object(given: Value, subject: str) -> JsonObject | None:
    """Small slips in the text, such as a trailing comma or missing quotes, are forgiven."""
    parsed = parse_json(given) if isinstance(given, str) else given
    if parsed is UNDEFINED:
        from json_repair import loads

        parsed = loads(given)
    if parsed is None or is_object(parsed):
        return parsed
    raise NodeError(f"{subject} is not a JSON object", description=f"It is {describe(given)}")
