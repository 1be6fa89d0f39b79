"""The fields of an item: paths such as `a.b[0].c`, and equality as JavaScript has it."""

import re
from collections.abc import Hashable, Iterator
from functools import lru_cache

from .errors import NodeError
from .values import UNDEFINED, JsonObject, Value, is_array, is_object, to_text

MAX_ARRAY_GAP = 10_000
"""How far past the end of an array a path may write. The gap is filled with nulls."""

MAX_PATH_DEPTH = 100

_ONE_KEY = re.compile(r"\w*", re.ASCII)
_HAS_STEPS = re.compile(r"""\.|\[(?:[^\[\]]*|(["'])(?:(?!\1)[^\\]|\\.)*?\1)\]""")
_SEGMENT = re.compile(
    r"""[^.\[\]]+
    | \[ (?: (?P<number>-?\d+(?:\.\d+)?) | (?P<quote>["']) (?P<quoted>(?:(?!(?P=quote))[^\\]|\\.)*?)
             (?P=quote) ) \]
    | (?= (?:\.|\[\]) (?:\.|\[\]|\Z) )""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(r"\\(\\)?")
_INDEX = re.compile(r"0|[1-9]\d{0,14}", re.ASCII)
_MAX_ORDERED_KEY = 2**32 - 2


@lru_cache(maxsize=1024)
def _steps(path: str) -> tuple[str, ...]:
    if _ONE_KEY.fullmatch(path) or not _HAS_STEPS.search(path):
        return (path,)
    segments = [""] if path.startswith(".") else []
    for match in _SEGMENT.finditer(path):
        if match["quote"]:
            segments.append(_ESCAPE.sub(r"\1", match["quoted"]))
        else:
            segments.append(match["number"] or match[0])
    return tuple(segments) or (path,)


def _route(data: Value, path: str, dotted: bool) -> tuple[str, ...]:
    """A field whose name is the whole path wins over a nested one."""
    return (path,) if not dotted or (is_object(data) and path in data) else _steps(path)


def _index(segment: str) -> int | None:
    return int(segment) if _INDEX.fullmatch(segment) else None


def _child(parent: Value, segment: str) -> Value:
    if is_object(parent):
        return parent.get(segment, UNDEFINED)
    if not (is_array(parent) or isinstance(parent, str)):
        return UNDEFINED
    if segment == "length":
        return len(parent)
    index = _index(segment)
    return parent[index] if index is not None and index < len(parent) else UNDEFINED


def _put(parent: Value, segment: str, value: Value) -> None:
    if is_object(parent):
        parent[segment] = value
    elif (index := _index(segment)) is not None:
        if index > len(parent) + MAX_ARRAY_GAP:
            raise NodeError(
                f"The index {index} is more than {MAX_ARRAY_GAP:,} past the end of its array",
                description="To use a number as the name of a field, turn dot notation off.",
            )
        parent.extend([None] * (index + 1 - len(parent)))
        parent[index] = value


def _container_for(segment: str) -> Value:
    return {} if _index(segment) is None else []


def get_field(data: Value, path: str, dotted: bool = True) -> Value:
    """The value at the path, or `UNDEFINED`."""
    if is_object(data) and path in data:
        return data[path]
    for segment in _route(data, path, dotted):
        data = _child(data, segment)
    return data


def set_field(data: JsonObject, path: str, value: Value, dotted: bool = True) -> None:
    """Makes what is missing on the way: an array before an index, or else an object."""
    if path.isidentifier():
        data[path] = value
        return
    segments = _route(data, path, dotted)
    if len(segments) > MAX_PATH_DEPTH:
        raise NodeError(f"The path of a field has more than {MAX_PATH_DEPTH} parts")
    parent: Value = data
    for at in range(len(segments) - 1):
        child = _child(parent, segments[at])
        if not (is_object(child) or is_array(child)):
            child = _container_for(segments[at + 1])
            _put(parent, segments[at], child)
        parent = child
    _put(parent, segments[-1], value)


def remove_field(data: JsonObject, path: str, dotted: bool = True) -> None:
    """An element of an array leaves a null behind, so that the others keep their places."""
    *parents, last = _route(data, path, dotted)
    parent: Value = data
    for segment in parents:
        parent = _child(parent, segment)
    if is_object(parent):
        parent.pop(last, None)
    elif is_array(parent) and (index := _index(last)) is not None and index < len(parent):
        parent[index] = None


def texts_in(value: Value, name: str = "") -> Iterator[tuple[str, str]]:
    """Each with the name of its field, however deep."""
    if is_object(value):
        for key, each in value.items():
            yield from texts_in(each, key)
    elif is_array(value):
        for each in value:
            yield from texts_in(each, name)
    elif isinstance(value, str):
        yield name, value


def field_names(value: Value) -> list[str]:
    """The names in a list, or in text that separates them with commas."""
    if is_array(value):
        return [to_text(name) for name in value]
    if not isinstance(value, str):
        raise NodeError("Name the fields in text, separated by commas, or in an array")
    return [name for part in value.split(",") if (name := part.strip())]


def value_key(value: Value) -> Hashable:
    """Equal for deeply equal values, whatever the order of their keys. True is not 1."""
    if isinstance(value, str):
        return value
    if is_object(value):
        return frozenset((key, value_key(each)) for key, each in value.items())
    if is_array(value):
        return tuple(value_key(each) for each in value)
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return value if value == value else b"NaN"


def same_value(a: Value, b: Value) -> bool:
    return value_key(a) == value_key(b)


def js_key_order(data: JsonObject) -> JsonObject:
    """JavaScript lists the keys that are whole numbers first, in rising order."""
    numbered = [
        key
        for key in data
        if key.isdigit() and (index := _index(key)) is not None and index <= _MAX_ORDERED_KEY
    ]
    if not numbered:
        return data
    return {key: data[key] for key in sorted(numbered, key=int)} | data
