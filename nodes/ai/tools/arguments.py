"""Makes what a model wrote into the arguments that a tool's schema asks for.

Models send null for what they mean to leave out, and put numbers in quotes. A value that fits is
never changed, and one that has no clear reading is left for the schema to refuse.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal, InvalidOperation

from ...sdk.json_input import json_or
from ...sdk.values import JsonObject, Value, is_array, is_number, is_object, to_number, to_text
from ..schemas import pointed_at

MAX_REFERENCES = 20
"""A schema may refer to itself."""

_TYPES: dict[type, str] = {str: "string", bool: "boolean", dict: "object", list: "array"}


def converted(arguments: Value, schema: JsonObject) -> Value:
    return _Converter(schema).convert(arguments, schema)


class _Converter:
    def __init__(self, root: JsonObject) -> None:
        self._root = root

    def convert(self, value: Value, schema: Value) -> Value:
        forms = [*self._forms(schema)]
        if not any(_admits(form, value) for form in forms):
            readings = (each for each in _readings(value) if any(_admits(f, each) for f in forms))
            value = next(readings, value)
        fitting = [form for form in forms if _admits(form, value)]
        if len(fitting) != 1:  # or which of them is meant would be a guess
            return value
        (form,) = fitting
        if is_array(value):
            return [self.convert(each, form.get("items")) for each in value]
        if not (is_object(value) and is_object(properties := form.get("properties"))):
            return value
        required = names if is_array(names := form.get("required")) else []
        return {
            name: self.convert(each, properties.get(name))
            for name, each in value.items()
            if each is not None or name in required or self._is_nullable(properties.get(name))
        }

    def _is_nullable(self, schema: Value) -> bool:
        return any(_admits(form, None) for form in self._forms(schema))

    def _forms(self, schema: Value, followed: tuple[str, ...] = ()) -> Iterator[JsonObject]:
        """The alternatives that it allows."""
        if not is_object(schema):
            yield {}
        elif isinstance(target := schema.get("$ref"), str):
            if target not in followed and len(followed) < MAX_REFERENCES:
                yield from self._forms(pointed_at(self._root, target), (*followed, target))
        elif "type" not in schema and is_array(either := schema.get("anyOf", schema.get("oneOf"))):
            for each in either:
                yield from self._forms(each, followed)
        else:
            yield schema


def _readings(value: Value) -> Iterator[Value]:
    """What else the model may have meant by it."""
    if isinstance(value, bool) or is_number(value):
        yield to_text(value)
    elif isinstance(value, str) and (text := value.strip()):
        if text.lower() in ("true", "false"):
            yield text.lower() == "true"
        elif text[0] in "[{":
            yield json_or(text, value)
        elif (number := _number_in(text)) is not None:
            yield number


def _number_in(text: str) -> int | float | None:
    """None if it is no number, or a digit of it would be lost."""
    if not math.isfinite(number := to_number(text)):
        return None
    with suppress(InvalidOperation):  # from an exponent that is too long
        written = int(text, 0) if text[1:2].lower() in ("x", "o", "b") else Decimal(text)
        return number if Decimal(str(number)) == written else None


def _admits(form: JsonObject, value: Value) -> bool:
    """By its type alone, or else by the values that it lists."""
    if (named := form.get("type")) is None:
        return value in listed if is_array(listed := form.get("enum")) else True
    return any(kind in (named if is_array(named) else [named]) for kind in _types_of(value))


def _types_of(value: Value) -> tuple[str, ...]:
    if is_number(value):
        return ("number", "integer") if value % 1 == 0 else ("number",)
    return (next((name for kind, name in _TYPES.items() if isinstance(value, kind)), "null"),)
