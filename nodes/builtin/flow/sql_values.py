"""JSON values inside SQLite, and the functions that give them JavaScript's meaning there."""

import math
import operator
import sqlite3
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from ...sdk.limits import check_pairs
from ...sdk.values import (
    UNDEFINED,
    Value,
    in_order,
    is_nullish,
    is_number,
    plain_number,
    stringify,
    to_number,
    to_text,
)

Cell = str | int | float | bytes | None

TRUE, FALSE = b"1", b"0"
"""As blobs, booleans work in a condition and yet stay apart from numbers."""


def to_cell(value: Value) -> Cell:
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if is_number(value):
        if isinstance(value, float) or -(2**63) <= value < 2**63:
            return value
        return str(value).encode()  # SQLite has no such integer, and would round it
    if is_nullish(value):
        return None
    return value if isinstance(value, str) else stringify(value).encode()


def from_cell(cell: Cell) -> Value:
    if isinstance(cell, bytes):
        return cell == TRUE if cell in (TRUE, FALSE) else msgspec.json.decode(cell)
    if isinstance(cell, float):
        return plain_number(cell) if math.isfinite(cell) else None
    return UNDEFINED if cell is None else cell


def _add(a: Value, b: Value) -> Value:
    if isinstance(a, str) or isinstance(b, str):
        return to_text(a) + to_text(b)
    return to_number(a) + to_number(b)


def _in_order(order: Callable[[Value, Value], bool], a: Value, b: Value) -> int:
    return int(in_order(order, a, b))


def _between(value: Value, low: Value, high: Value) -> int:
    return _in_order(operator.ge, value, low) and _in_order(operator.le, value, high)


def _power(base: Value, exponent: Value) -> float:
    return math.pow(to_number(base), to_number(exponent))


def _date_part(part: str, value: Value) -> int:
    moment = datetime.fromisoformat(to_text(value))
    return getattr(moment.astimezone() if moment.tzinfo else moment, part)


def _round(value: Value, digits: Value = 0) -> float:
    scale = 10.0 ** to_number(digits)
    return math.floor(to_number(value) * scale + 0.5) / scale


def _applied(
    function: Callable[..., Value], converter: Callable[..., Value], value: Value
) -> Value:
    return function(converter(value))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "js_add": _add,
    "js_gt": partial(_in_order, operator.gt),
    "js_gte": partial(_in_order, operator.ge),
    "js_lt": partial(_in_order, operator.lt),
    "js_lte": partial(_in_order, operator.le),
    "js_between": _between,
    "js_text": to_text,
    "upper": partial(_applied, str.upper, to_text),
    "lower": partial(_applied, str.lower, to_text),
    "len": partial(_applied, len, to_text),
    "round": _round,
    "floor": partial(_applied, math.floor, to_number),
    "ceil": partial(_applied, math.ceil, to_number),
    "ceiling": partial(_applied, math.ceil, to_number),
    "sqrt": partial(_applied, math.sqrt, to_number),
    "power": _power,
    **{part: partial(_date_part, part) for part in ("year", "month", "day", "hour", "minute")},
    "greatest": max,
    "least": min,
}
"""Each gives NULL if any of its arguments is."""


def _call(function: Callable[..., Value], *cells: Cell) -> Cell:
    return None if None in cells else to_cell(function(*map(from_cell, cells)))


def _concat(*cells: Cell) -> str:
    return "".join(to_text(from_cell(cell)) for cell in cells if cell is not None)


class _Array:
    def __init__(self) -> None:
        self.cells: list[Cell] = []

    def step(self, cell: Cell, /) -> None:
        self.cells.append(cell)
        check_pairs(len(self.cells))

    def finalize(self) -> Cell:
        return to_cell([*map(from_cell, self.cells)])


class _First(_Array):
    def finalize(self) -> Cell:
        return self.cells[0]


class _Last(_Array):
    def finalize(self) -> Cell:
        return self.cells[-1]


_AGGREGATES: dict[str, Callable[[], Any]] = {"array": _Array, "first": _First, "last": _Last}

AGGREGATES = frozenset(("count", "sum", "avg", "min", "max", "group_concat", *_AGGREGATES))

_BUILT_IN = "abs coalesce ifnull iif instr length like ltrim nullif replace rtrim substr substring"
ALLOWED = frozenset((*_FUNCTIONS, *AGGREGATES, *_BUILT_IN.split(), "trim", "concat"))
"""Those that give the same result each time, and mean the same as in n8n."""


def define_functions(database: sqlite3.Connection) -> None:
    for name, function in _FUNCTIONS.items():
        database.create_function(name, -1, partial(_call, function), deterministic=True)
    database.create_function("concat", -1, _concat, deterministic=True)
    for name, aggregate in _AGGREGATES.items():
        database.create_aggregate(name, 1, aggregate)
