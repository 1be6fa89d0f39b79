"""Answers plain paths, such as `$json.a[0]` or `$('Node').item.json.b`, without V8, and
also sums and comparisons of them.

The answer must be the one that V8 would give. Wherever that is in doubt, V8 is asked.
"""

import re
from collections.abc import Callable
from typing import cast

from msgspec import Struct

from ..sdk.items import Item
from ..sdk.values import (
    MAX_SAFE_INTEGER,
    UNDEFINED,
    JsonObject,
    Value,
    is_array,
    is_object,
    is_truthy,
    plain_number,
    to_text,
)
from .lineage import Break, Place
from .operators import OPERATORS, DoubtError
from .run_data import RunData

_QUOTED = r"""(?:'[^'\\\n\r]*'|"[^"\\\n\r]*")"""
_SEGMENT = re.compile(
    rf"\??\.(?P<name>[A-Za-z_$][A-Za-z0-9_$]*)"
    rf"|(?:\?\.)?\[(?:(?P<quoted>{_QUOTED})|(?P<index>0|[1-9][0-9]{{0,8}}))\]"
)
_ROOT = re.compile(
    rf"\$json|\$input\.item\.json|\$\((?P<node>{_QUOTED})\)\.(?P<pick>item|first\(\)|last\(\))\.json"
    r"|(?P<variable>\$response|\$pageCount)"
)
_LITERAL = re.compile(rf"{_QUOTED}|(?:0|[1-9][0-9]{{0,14}})(?:\.[0-9]+)?")
_OPERATOR = re.compile("|".join(map(re.escape, sorted(OPERATORS, key=len, reverse=True))))
_SPACE = re.compile(r"[ \t\r\n]*")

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
            if isinstance(value, dict):
                value = cast("JsonObject", value).get(key, UNDEFINED)
            elif value is None or value is UNDEFINED:
                return UNDEFINED
            elif is_array(value) and key == "length":
                value = len(value)
            elif is_array(value) and _INDEX.fullmatch(key):
                value = value[int(key)] if int(key) < len(value) else UNDEFINED
            else:
                raise DoubtError
        return value if type(value) in (str, int) else _as_javascript_has_it(value)


_INDEX = re.compile(r"0|[1-9][0-9]{0,9}")

PlainTemplate = Callable[[RunData, int], Value]
"""Gives the value for an input item. Raises `NodeError` or `DoubtError`."""


def plain_template(parts: list[str]) -> PlainTemplate | None:
    try:
        codes = [_Parser(code).whole() for code in parts[1::2]]
    except (DoubtError, RecursionError):
        return None
    if len(parts) == 2 and not parts[0]:
        return codes[0]
    first, pairs = parts[0], list(zip(codes, [*parts[2::2], ""], strict=False))

    def render(data: RunData, index: int) -> str:
        return first + "".join([_shown(code(data, index)) + text for code, text in pairs])

    return render


class _Parser:
    """It raises `DoubtError` at anything but paths, literals, parentheses, `!` and `OPERATORS`."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._at = 0

    def whole(self) -> PlainTemplate:
        parsed = self._expression(0)
        if self._at < len(self._code):
            raise DoubtError
        return parsed

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._code, self._at):
            self._at = found.end()
        return found

    def _take_mark(self, mark: str) -> bool:
        is_there = self._code.startswith(mark, self._at)
        self._at += is_there
        return is_there

    def _expression(self, above: int) -> PlainTemplate:
        """Of the operators whose precedence is above that."""
        self._take(_SPACE)
        left = self._operand()
        self._take(_SPACE)
        while (sign := _OPERATOR.match(self._code, self._at)) and OPERATORS[sign[0]][0] > above:
            self._at = sign.end()
            precedence, operate = OPERATORS[sign[0]]
            left = _operation(operate, left, self._expression(precedence))
        return left

    def _operand(self) -> PlainTemplate:
        if self._take_mark("("):
            inner = self._expression(0)
            if not self._take_mark(")"):
                raise DoubtError
            return inner
        if self._take_mark("!"):
            return _negation(self._operand())
        if literal := self._take(_LITERAL):
            text = literal[0]
            value = text[1:-1] if text[0] in "'\"" else plain_number(float(text))
            return lambda _data, _index: value
        return self._path().value

    def _path(self) -> Path:
        root = self._take(_ROOT)
        if not root or root["node"] in ("''", '""'):
            raise DoubtError
        keys: list[str] = []
        while segment := self._take(_SEGMENT):
            keys.append(segment["name"] or segment["index"] or segment["quoted"][1:-1])
        if any(_INHERITED.fullmatch(key) for key in keys):
            raise DoubtError
        if root["variable"]:
            return Path(_variable(root["variable"]), tuple(keys))
        if not root["node"]:
            return Path(RunData.input_item, tuple(keys))
        node, pick = root["node"][1:-1], root["pick"]
        item = _ancestor_in(node) if pick == "item" else _end_of(node, is_last=pick == "last()")
        return Path(item, tuple(keys))


def _operation(
    operate: Callable[[Value, Value], Value], left: PlainTemplate, right: PlainTemplate
) -> PlainTemplate:
    def result(data: RunData, index: int) -> Value:
        if (first := left(data, index)) is UNDEFINED:
            raise DoubtError  # it may stand for an error, after which nothing more is evaluated
        return operate(first, right(data, index))

    return result


def _negation(operand: PlainTemplate) -> PlainTemplate:
    def result(data: RunData, index: int) -> bool:
        if (value := operand(data, index)) is UNDEFINED:
            raise DoubtError  # it may stand for an error
        return not is_truthy(value)

    return result


def _variable(name: str) -> Root:
    def variable(data: RunData, _: int) -> Item:
        if name not in data.variables:
            raise DoubtError
        return Item(data.variables[name])

    return variable


def _ancestor_in(node: str) -> Root:
    def ancestor(data: RunData, index: int) -> Item | None:
        end = data.ancestor(node, index)
        if not isinstance(end, Break):
            return data.item_at(end)
        if end.quiet:
            return None
        raise end.error(node)

    return ancestor


def _end_of(node: str, *, is_last: bool) -> Root:
    def end(data: RunData, _: int) -> Item:
        source, batch = data.output(node, None, -1)
        if not batch.count:
            raise DoubtError
        return data.item_at(Place(source, batch.count - 1 if is_last else 0))

    return end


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
