"""JavaScript's values and conversions, for nodes that are written in Python."""

import enum
import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Literal, TypeGuard

import msgspec
from msgspec import Struct

Value = Any
"""JSON, or what only an expression can give: `UNDEFINED`, NaN, an infinity or a `Moment`."""

JsonObject = dict[str, Any]

MAX_SAFE_INTEGER = 2**53 - 1


class Undefined(enum.Enum):
    UNDEFINED = "undefined"

    def __bool__(self) -> bool:
        return False


UNDEFINED = Undefined.UNDEFINED


class Moment(Struct, frozen=True):
    """A Luxon DateTime or a JavaScript Date that an expression gave."""

    kind: Literal["DateTime", "Date"]
    iso: str | None
    """What its `toJSON()` gives: None for an invalid one."""
    zone: str = "UTC"


def is_object(value: Value) -> TypeGuard[JsonObject]:
    return isinstance(value, dict)


def is_array(value: Value) -> TypeGuard[list[Value]]:
    return isinstance(value, list)


def is_number(value: Value) -> TypeGuard[int | float]:
    return type(value) in (int, float)


def is_expression(parameter: Value) -> TypeGuard[str]:
    return isinstance(parameter, str) and parameter.startswith("=")


def is_nullish(value: Value) -> bool:
    return value is None or value is UNDEFINED


def is_truthy(value: Value) -> bool:
    if type(value) in (dict, list):
        return True
    return bool(value) and value == value


def plain_number(number: float) -> int | float:
    """A whole number as an int, so that it is written `1` and not `1.0`."""
    return int(number) if abs(number) <= MAX_SAFE_INTEGER and number == int(number) else number


WHITESPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
"""What JavaScript trims."""

_DECIMAL = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?|Infinity)", re.ASCII)
_WHOLE = re.compile(r"[+-]?\d{1,308}", re.ASCII)
_PREFIXED = re.compile(r"0([xX][0-9a-fA-F]{1,255}|[oO][0-7]{1,255}|[bB][01]{1,255})")


def to_number(value: Value) -> int | float:
    """`Number(value)`, except that a whole number keeps every digit."""
    if type(value) in (int, float):
        return value
    if value is None or isinstance(value, bool):
        return int(bool(value))
    text = to_text(value).strip(WHITESPACE)
    if not text:
        return 0
    if _WHOLE.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return plain_number(float(text))
    return plain_number(float(int(text, 0))) if _PREFIXED.fullmatch(text) else math.nan


def to_text(value: Value) -> str:
    """`String(value)`."""
    if isinstance(value, str):
        return value
    if value is None:
        return "null"
    if value is UNDEFINED:
        return "undefined"
    if isinstance(value, bool):
        return "true" if value else "false"
    if is_number(value):
        return _number_text(value)
    if isinstance(value, Moment):
        return value.iso or f"Invalid {value.kind}"
    if is_array(value):
        return ",".join("" if is_nullish(each) else to_text(each) for each in value)
    return "[object Object]"


def _number_text(number: float) -> str:
    if isinstance(number, int):
        return str(number)
    if math.isnan(number):
        return "NaN"
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if isinstance(whole := plain_number(number), int):
        return str(whole)
    if 1e-4 <= abs(number) <= MAX_SAFE_INTEGER:  # where Python writes it the same way
        return repr(number)
    shortest = Decimal(repr(float(number))).normalize()
    return format(shortest, "f" if 1e-6 <= abs(number) < 1e21 else "e")


def text_order(text: str) -> bytes:
    """JavaScript orders text by its UTF-16 code units, and Python by code points."""
    return text.encode("utf-16-be")


def in_order(order: Callable[[Value, Value], bool], a: Value, b: Value) -> bool:
    """`a < b` and the like. Two texts compare as text, and all else as numbers."""
    if isinstance(a, str) and isinstance(b, str):
        return order(text_order(a), text_order(b))
    return order(to_number(a), to_number(b))


def to_json(value: Value, finite: Callable[[float], Any] = plain_number) -> Any:
    """What is left of a value after `JSON.stringify` and `JSON.parse`."""
    if type(value) in (str, int, bool):
        return value
    if is_object(value):
        return {key: to_json(each, finite) for key, each in value.items() if each is not UNDEFINED}
    if is_array(value):
        return [to_json(each, finite) for each in value]
    if isinstance(value, float):
        return finite(value) if math.isfinite(value) else None
    if isinstance(value, Moment):
        return value.iso
    return None if value is UNDEFINED else value


def stringify(value: Value, indent: int = 0) -> str:
    """`JSON.stringify(value, null, indent)`."""
    compact = msgspec.json.encode(to_json(value, _spelled)).decode()
    return msgspec.json.format(compact, indent=indent) if indent else compact


def _spelled(number: float) -> msgspec.Raw:
    return msgspec.Raw(_number_text(number))
