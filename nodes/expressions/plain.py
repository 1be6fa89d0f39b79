"""Answers plain paths, such as `$json.a[0]` or `$('Node').item.json.b`, without V8.

The answer must be the one that V8 would give. Wherever that is in doubt, V8 is asked.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from ..sdk.items import Item
from ..sdk.values import MAX_SAFE_INTEGER, UNDEFINED, Value, is_array, is_object, to_text
from .lineage import Break, item_at
from .run_data import RunData


class DoubtError(Exception):
    """Only V8 can tell."""


_QUOTED = r"""(?:'[^'\\\n\r]*'|"[^"\\\n\r]*")"""
_SEGMENT = re.compile(
    rf"\??\.(?P<name>[A-Za-z_$][A-Za-z0-9_$]*)"
    rf"|(?:\?\.)?\[(?:(?P<quoted>{_QUOTED})|(?P<index>0|[1-9][0-9]{{0,8}}))\]"
)
_ROOT = re.compile(
    rf"\$json|\$input\.item\.json|\$\((?P<node>{_QUOTED})\)\.(?P<pick>item|first\(\))\.json"
)

_INHERITED = re.compile(
    r"__.*|constructor|prototype|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|valueOf"
    r"|to(Locale)?String|[gs]etPrototypeOf|getOwnPropertyDescriptors?|definePropert(y|ies)"
)
"""Keys that every object has, or that an expression may not read."""

Root = Callable[[RunData, int], Item | None]


class Path(Struct, frozen=True):
    root: Root
    keys: tuple[str, ...]

    def value(self, data: RunData, index: int) -> Value:
        item = self.root(data, index)
        value: Value = UNDEFINED if item is None else item.json
        for key in self.keys:
            if is_object(value):
                value = value.get(key, UNDEFINED)
            elif value is None or value is UNDEFINED:
                return UNDEFINED
            elif is_array(value) and key == "length":
                value = len(value)
            elif is_array(value) and _INDEX.fullmatch(key):
                value = value[int(key)] if int(key) < len(value) else UNDEFINED
            else:
                raise DoubtError
        return _as_javascript_has_it(value)


_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")

PlainTemplate = Callable[[RunData, int], Value]
"""Gives the value for an input item. Raises `NodeError` or `DoubtError`."""


def plain_template(parts: list[str]) -> PlainTemplate | None:
    paths = [path for code in parts[1::2] if (path := _parse(code))]
    if len(paths) < len(parts) // 2:
        return None
    if len(parts) == 2 and not parts[0]:
        return paths[0].value
    first, pairs = parts[0], list(zip(paths, [*parts[2::2], ""], strict=False))

    def render(data: RunData, index: int) -> str:
        return first + "".join([_shown(path.value(data, index)) + text for path, text in pairs])

    return render


def _parse(code: str) -> Path | None:
    code = code.strip(" \t\r\n")
    root = _ROOT.match(code)
    if not root or root["node"] in ("''", '""'):
        return None
    keys: list[str] = []
    at = root.end()
    while at < len(code):
        segment = _SEGMENT.match(code, at)
        if not segment:
            return None
        keys.append(segment["name"] or segment["index"] or segment["quoted"][1:-1])
        at = segment.end()
    if any(_INHERITED.fullmatch(key) for key in keys):
        return None
    if not root["node"]:
        return Path(_input_item, tuple(keys))
    pick = _ancestor_in if root["pick"] == "item" else _first_of
    return Path(pick(root["node"][1:-1]), tuple(keys))


def _input_item(data: RunData, index: int) -> Item:
    if index >= data.count:
        raise DoubtError
    return data.context.peek(data.context.main_input)[index]


def _ancestor_in(node: str) -> Root:
    def ancestor(data: RunData, index: int) -> Item | None:
        end = data.ancestor(node, index)
        if not isinstance(end, Break):
            return item_at(data.context.run, end)
        if end.quiet:
            return None
        raise end.error(node)

    return ancestor


def _first_of(node: str) -> Root:
    def first(data: RunData, _: int) -> Item:
        batch = data.output(node, None, -1)[1]
        if not batch.count:
            raise DoubtError
        return data.context.run.payloads.items(batch)[0]

    return first


def _as_javascript_has_it(value: Value) -> Value:
    """A copy. JavaScript would put numbered keys first, and respell a large float."""
    if type(value) in (str, int):
        return value
    if is_object(value):
        if any(key.isdigit() for key in value):
            raise DoubtError
        return {key: _as_javascript_has_it(each) for key, each in value.items()}
    if is_array(value):
        return [_as_javascript_has_it(each) for each in value]
    if isinstance(value, float) and abs(value) > MAX_SAFE_INTEGER:
        raise DoubtError
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _shown(value: Value) -> str:
    if value is None or value is UNDEFINED:
        return ""
    if is_object(value) or is_array(value):
        raise DoubtError
    return to_text(value)
