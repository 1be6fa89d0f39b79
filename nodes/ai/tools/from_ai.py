"""Finds the arguments that a node's parameters ask of the model with `$fromAI`."""

import re
from collections.abc import Collection, Iterator

from ...sdk.errors import UnsupportedError
from ...sdk.paths import texts_in
from ...sdk.values import UNDEFINED, JsonObject, Value
from ..schemas import object_schema

_CALL = re.compile(r"\$from(?:AI|Ai|ai)\s*\(")
_TOKEN = re.compile(r"""(['"`])(?:(?!\1)[^\\]|\\.)*+\1|.""", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_KEY = re.compile(r"[\w-]{1,64}", re.ASCII)

_TYPES: dict[str, JsonObject] = {
    "string": {"type": "string"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "json": {"anyOf": [{"type": "object"}, {"type": "array", "items": {}}]},
}


def arguments_schema(parameters: JsonObject, without: Collection[str] = ()) -> JsonObject:
    """One property for each key. Those without a default are required."""
    properties: dict[str, JsonObject] = {}
    optional: set[str] = set()
    for expression in (text for _, text in texts_in(parameters) if text.startswith("=")):
        for call in _CALL.finditer(expression):
            given = [*map(_literal, _arguments(expression, call.end())), *[UNDEFINED] * 4]
            key, described = _property(*given[:3])
            if given[3] is not UNDEFINED:
                optional.add(key)
            # A key may be described in one place, and only named in the others.
            if key not in without and len(described) > len(properties.get(key, ())):
                properties[key] = described
    return object_schema(properties, [key for key in properties if key not in optional])


def _arguments(code: str, start: int) -> Iterator[str]:
    depth = 0
    for token in _TOKEN.finditer(code, start):
        if depth == 0 and token[0] in (",", ")"):
            yield code[start : token.start()].strip()
            if token[0] == ")":
                return
            start = token.end()
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))


def _literal(code: str) -> Value:
    """The text of a string, and None for other code, which is evaluated when the tool runs."""
    if code in ("", "undefined"):
        return UNDEFINED
    if (token := _TOKEN.fullmatch(code)) and token[1]:
        return _ESCAPE.sub(lambda found: {"n": "\n", "t": "\t"}.get(found[1], found[1]), code[1:-1])
    return None


def _property(key: Value, description: Value, kind: Value) -> tuple[str, JsonObject]:
    if not (isinstance(key, str) and _KEY.fullmatch(key)):
        raise UnsupportedError("$fromAI needs a fixed key of 1 to 64 letters, digits, _ or -")
    kind = kind.lower() if isinstance(kind, str) and kind else "string"
    if kind not in _TYPES:
        raise UnsupportedError(f"the type of $fromAI({key!r}) must be one of {', '.join(_TYPES)}")
    described = dict(_TYPES[kind])
    if description and isinstance(description, str):
        described["description"] = description
    return key, described
