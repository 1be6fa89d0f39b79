"""Reads all JSON that stepfold has not written itself: files, bodies, replies and parameters."""

import gc
import json
import sys
from typing import Any, NoReturn

import msgspec

from ...engine.errors import Refusal
from .errors import NodeError
from .items import Item
from .large_json import decode_large
from .text import BYTE_ORDER_MARK, decode_value
from .values import UNDEFINED, Value, is_array, is_object, to_json

MAX_JSON_BYTES = 128 * 1024 * 1024
MAX_DEPTH = 200

_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_HUGE_INTEGER = b"0" * sys.float_info.max_10_exp
"""One with so many digits may be too large for JavaScript. A pattern would find it slowly."""

_CAUSES = {
    ("```",): "it has a Markdown fence",
    ("//", "/*", "#"): "it has a comment",
    ("'", "\u201c", "\u201d"): "text must stand in straight double quotes",
    ("<",): "it looks like HTML or XML",
}
"""By how the text goes on where it stops being JSON."""


def parse_json(data: bytes | str) -> Value:
    """Raises `Refusal`, with a cause that begins with "it"."""
    if len(data) > MAX_JSON_BYTES:
        raise Refusal(f"it is larger than the limit of {MAX_JSON_BYTES >> 20} MB")
    text = data.removeprefix(BYTE_ORDER_MARK) if isinstance(data, str) else _text_of(data)
    try:
        value = _value_of(text)
    except RecursionError:
        _refuse_depth()
    except json.JSONDecodeError as error:
        raise Refusal(_complaint(error)) from None
    if text.count("[") + text.count("{") > MAX_DEPTH and depth_of(value) > MAX_DEPTH:
        _refuse_depth()
    return value


def json_or(data: bytes | str, otherwise: Value = UNDEFINED) -> Value:
    """For what need not be JSON."""
    try:
        return parse_json(data)
    except Refusal:
        return otherwise


def json_from(data: bytes | str, subject: str) -> Value:
    """For a node, which fails if it is not JSON."""
    try:
        return parse_json(data)
    except Refusal as refusal:
        raise NodeError(f"{subject} cannot be read: {refusal}") from None


def _text_of(data: bytes) -> str:
    """JSON has its own way to show UTF-16 and UTF-32, even without a byte-order mark."""
    if (encoding := json.detect_encoding(data)) == "utf-8":
        try:
            return data.decode()
        except UnicodeDecodeError:
            return decode_value(data)
    try:
        return data.decode(encoding, "surrogatepass")
    except UnicodeDecodeError as error:
        raise Refusal(f"it is not {error.encoding.upper()} text (byte {error.start})") from None


def _value_of(text: str) -> Value:
    """msgspec is ten times as quick. `json` reads what that cannot, and says where a fault is."""
    try:
        data = text.encode()
        if _HUGE_INTEGER not in data.translate(_DIGITS_AS_ZEROS):
            return decode_large(data, _decode_quickly)
    except (ValueError, msgspec.DecodeError):
        pass
    return storable(
        json.loads(text, parse_float=_number, parse_int=_integer, parse_constant=_refuse_constant)
    )


def _complaint(error: json.JSONDecodeError) -> str:
    """It quotes none of the text, which may hold a secret."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not before and not rest:
        return "it is empty"
    cause = next((cause for start, cause in _CAUSES.items() if rest.startswith(start)), error.msg)
    if not rest:
        cause = "it ends too early"
    elif (before.endswith(",") and rest[0] in "]}") or "trailing comma" in error.msg:
        cause = "a comma stands before the closing bracket"
    elif error.msg == "Extra data" and rest[0] in "[{":
        cause = "a second value follows the first, and both belong in one list"
    return f"it is not JSON: {cause} (line {error.lineno}, column {error.colno})"


def _number(text: str) -> float | None:
    return to_json(float(text))


def _integer(text: str) -> float | None:
    """With all its digits, unless it is too large for JavaScript to hold at all."""
    return int(text) if len(text) <= sys.float_info.max_10_exp else _number(text)


def storable(value: Any) -> Any:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot store. It becomes U+FFFD."""
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        text = json.dumps(value, ensure_ascii=False)
        return json.loads(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    return value


def depth_of(value: Any) -> int:
    """The garbage collector lists the members of lists and objects much faster than Python can."""
    depth, level = 0, [value]
    while members := gc.get_referents(*level):
        depth, level = depth + 1, members
    return depth + (not {dict, list}.isdisjoint(map(type, level)))  # those are empty


def items_from(value: Any) -> list[Item]:
    """One item for an object, and one for each object of a list."""
    objects = value if is_array(value) else [value]
    for position, each in enumerate(objects):
        if not is_object(each):
            where = f"element {position} of the list" if is_array(value) else "it"
            raise Refusal(f"{where} is not an object: give an object or a list of objects")
    return [Item(each) for each in objects]


def callback_from(value: Any) -> list[Item]:
    """One item that holds the object or the list, so that a list of one stays a list."""
    items_from(value)
    return [Item(value)]


def _refuse_constant(name: str) -> NoReturn:
    raise Refusal(f"it is not JSON: {name} is not a JSON value")


def _refuse_depth() -> NoReturn:
    raise Refusal(f"it is nested deeper than the limit of {MAX_DEPTH} levels")


_decode_quickly = msgspec.json.Decoder(float_hook=_number).decode
