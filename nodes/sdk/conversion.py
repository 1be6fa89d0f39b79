"""Turns a value into the type that a user chose for it."""

import math
import re
from collections.abc import Callable
from datetime import datetime

from ..secrets.cutting import cut
from .errors import NodeError
from .json_input import json_or
from .moments import to_millis
from .values import (
    UNDEFINED,
    Moment,
    Value,
    is_array,
    is_nullish,
    is_number,
    is_object,
    stringify,
    to_number,
    to_text,
)

MAX_SHOWN = 80

_CYCLE_YEARS = 400
_CYCLE_MS = 146_097 * 86_400_000

_KEYWORDS = ("true", "false", "null")
_LITERAL_TOKEN = re.compile(
    r""" "(?:[^"\\]|\\.)*+"? | '(?:[^'\\]|\\.)*+'? | //[^\n]* | /\*.*?(?:\*/|\Z)
    | (?P<word>[\w$.]++) (?P<colon>\s*+:)?""",
    re.VERBOSE | re.DOTALL,
)


def parse_literal(text: str) -> Value:
    """A JavaScript literal, which is JSON5 once its bare words are taken as text."""
    import pyjson5

    def quote_word(token: re.Match[str]) -> str:
        word, colon = token["word"], token["colon"] or ""
        if not word or (not colon and (word[0] in ".0123456789" or word in _KEYWORDS)):
            return token[0]
        return f'"{word}"{colon}'

    try:
        return pyjson5.decode(_LITERAL_TOKEN.sub(quote_word, text))
    except pyjson5.Json5Exception:
        return UNDEFINED


def plain(value: Value) -> Value:
    """A DateTime reaches a node as its ISO text."""
    return to_text(value) if type(value) is Moment and value.kind == "DateTime" else value


def number_of(value: Value) -> int | float:
    """`Number(value)`, which for a Date is its milliseconds."""
    if type(value) is Moment and value.kind == "Date" and value.iso:
        # A Date has years that Python lacks, and the calendar repeats itself.
        year, month, rest = value.iso.rsplit("-", 2)
        cycles, year = divmod(int(year) - 2000, _CYCLE_YEARS)
        moment = datetime.fromisoformat(f"{2000 + year}-{month}-{rest}")
        return to_millis(moment) + cycles * _CYCLE_MS
    return to_number(value)


def json_text(value: Value) -> str:
    """Objects and arrays as JSON, and anything else as JavaScript prints it."""
    return stringify(value) if isinstance(value, dict | list | Moment) else to_text(value)


def _as_number(value: Value) -> Value:
    number = number_of(value)
    return UNDEFINED if isinstance(number, float) and math.isnan(number) else number


def _as_boolean(value: Value) -> Value:
    if isinstance(value, str):
        if value.lower() in ("true", "false"):
            return value.lower() == "true"
        if not value.strip():
            return UNDEFINED
    number = number_of(value)
    return number == 1 if number in (0, 1) else UNDEFINED


def _as_array(value: Value) -> Value:
    if is_array(value):
        return value
    text = to_text(value)
    if (parsed := json_or(text)) is UNDEFINED:
        parsed = json_or(text.replace("'", '"'))
    return parsed if is_array(parsed) else UNDEFINED


def _as_object(value: Value) -> Value:
    if isinstance(value, Moment) or is_object(value):
        return value
    text = to_text(value)
    if (parsed := json_or(text)) is UNDEFINED:
        parsed = parse_literal(text)
    return parsed if parsed is None or is_object(parsed) else UNDEFINED


_TYPES: dict[str, tuple[str, tuple[type, ...], Callable[[Value], Value]]] = {
    "string": ("text", (str,), json_text),
    "number": ("a number", (int, float), _as_number),
    "boolean": ("a boolean", (bool,), _as_boolean),
    "array": ("an array", (list,), _as_array),
    "object": ("an object", (dict, Moment), _as_object),
}
"""Each type's name in messages, the values that have it already, and how others get it."""

AS_THEY_ARE = {("string", str), ("number", int), ("boolean", bool), ("array", list)}


def describe(value: Value) -> str:
    """A value as an error message names it."""
    if isinstance(value, str):
        return f"the text {cut(value, MAX_SHOWN)!r}{'...' if len(value) > MAX_SHOWN else ''}"
    if is_number(value):
        return f"the number {to_text(value)}"
    if is_array(value):
        return "an array"
    return "an object" if is_object(value) else to_text(value)


def convert(value: Value, kind: str, subject: str, *, strict: bool = False) -> Value:
    """The value as a string, number, boolean, array or object, or a `NodeError` about `subject`.

    Null and undefined stay as they are, and so does a value of any other kind. A strict
    conversion only checks.
    """
    if (kind, type(value)) in AS_THEY_ARE:
        return value
    value = plain(value)
    if kind not in _TYPES or is_nullish(value):
        return value
    name, types, converter = _TYPES[kind]
    if strict and type(value) not in types:
        raise NodeError(
            f"{subject} must be {name}, but is {describe(value)}",
            description="Choose another type, or let the node convert types.",
        )
    if (converted := converter(value)) is UNDEFINED:
        raise NodeError(f"{subject} is {describe(value)}, which cannot be read as {name}")
    return converted
