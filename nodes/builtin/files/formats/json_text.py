"""Items' JSON as `JSON.stringify` writes it, in pieces."""

import re
from collections.abc import Iterator
from itertools import islice

import msgspec

from ....sdk.values import Value, is_array, is_object, stringify
from .text import AT_ONCE

_LONG = 1000
"""A list or an object with so many members is written a few at a time."""
_SEARCHED_DEPTH = 3
"""A long one is looked for down to here, as in `{"data": {"rows": [...]}}`."""

_EXPONENT = re.compile(rb"e[-+]?\d+[,\]}]")
_POINT_ZERO = re.compile(rb"\.0[,\]}]")

_encode = msgspec.json.Encoder().encode


def json_pieces(value: Value, indent: int = 0, depth: int = 0) -> Iterator[str]:
    """`value` must be plain JSON, and not what only an expression can give."""
    margin = "\n" + " " * indent * depth if indent else ""
    if not _is_long(value, _SEARCHED_DEPTH - depth):
        yield _text(value, indent).replace("\n", margin)
        return
    separator = "{" if is_object(value) else "["
    if len(value) < _LONG and is_object(value):
        for key, each in value.items():
            yield f"{separator}{margin}{' ' * indent}{stringify(key)}:{' ' if indent else ''}"
            yield from json_pieces(each, indent, depth + 1)
            separator = ","
    else:
        for group in _groups(value):
            yield separator + _text(group, indent)[1 : -2 if indent else -1].replace("\n", margin)
            separator = ","
    yield margin + ("}" if is_object(value) else "]")


def _is_long(value: Value, depth: int) -> bool:
    if is_array(value):
        # The list of all items may be short, and its members huge.
        return len(value) >= (_LONG if depth < _SEARCHED_DEPTH else 2)
    if not is_object(value):
        return False
    return len(value) >= _LONG or (
        depth > 0 and any(_is_long(each, depth - 1) for each in value.values())
    )


def _groups(value: Value) -> Iterator[Value]:
    """Members may be of any size, so each group is made as large as the last suggests."""
    members, count = iter(value.items() if is_object(value) else value), 1
    while group := [*islice(members, count)]:
        yield dict(group) if is_object(value) else group
        count = max(1, min(_LONG, AT_ONCE // len(_encode(group[-1]))))


def _text(value: Value, indent: int) -> str:
    """msgspec spells only such numbers as `1.0` and `1e21` otherwise than JavaScript does."""
    data = _encode(value)
    if type(value) is float or _EXPONENT.search(data) or _POINT_ZERO.search(data):
        return stringify(value, indent)
    return (msgspec.json.format(data, indent=indent) if indent else data).decode()
