"""Which rows an operation is about. Empty cells compare as NULL does in SQL."""

import operator
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from ...sdk.errors import NodeError
from ...sdk.values import MAX_SAFE_INTEGER, UNDEFINED, is_nullish
from .columns import Cell, Column, Row
from .pages import Page

T = TypeVar("T")

Comparison = Literal[
    "eq",
    "neq",
    "gt",
    "gte",
    "lt",
    "lte",
    "like",
    "ilike",
    "isEmpty",
    "isNotEmpty",
    "isTrue",
    "isFalse",
]

_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Condition:
    """`value` is of the column's type, or None, or `UNDEFINED`, which equals nothing."""

    def __init__(self, column: Column, comparison: Comparison, value: Cell) -> None:
        self._name = column.name
        self._is_equality = comparison in ("eq", "isTrue", "isFalse")
        self._value = value
        self._test = _test(column, "eq" if self._is_equality else comparison, value)

    def holds(self, row: Row) -> bool:
        return self._test(row.get(self._name))

    def may_hold_in(self, page: Page) -> bool:
        if not self._is_equality:
            return True
        cells = page.cells(self._name)
        return self._value in cells or (_is_long(self._value) and float(self._value) in cells)


class Filter:
    """With no conditions, it takes every row."""

    def __init__(self, conditions: Sequence[Condition] = (), *, needs_all: bool = True) -> None:
        self.holds = _joined([each.holds for each in conditions], needs_all)
        self.may_hold_in = _joined([each.may_hold_in for each in conditions], needs_all)


def _joined(tests: Sequence[Callable[[T], bool]], needs_all: bool) -> Callable[[T], bool]:
    if len(tests) == 1:
        return tests[0]
    enough = all if needs_all or not tests else any
    return lambda subject: enough(test(subject) for test in tests)


def _test(column: Column, comparison: Comparison, value: Cell) -> Callable[[Cell], bool]:
    match comparison:
        case "isEmpty":
            return lambda cell: cell is None or cell == ""
        case "isNotEmpty":
            return lambda cell: cell is not None and cell != ""
        case "eq" | "neq" if _is_long(value):
            # A cell that was stored rounded stands for every whole number that rounds to it.
            wanted, rounded = comparison == "eq", float(value)
            return lambda cell: (cell == (rounded if type(cell) is float else value)) is wanted
        case "eq":
            return lambda cell: cell == value
        case "neq" if value is UNDEFINED:
            return lambda cell: cell is None
        case "neq":
            return lambda cell: cell != value
        case _ if is_nullish(value):
            raise NodeError(f"The condition on the column {column.name!r} has no value")
        case "like" | "ilike":
            if not isinstance(value, str) or column.type != "string":
                raise NodeError(f"The column {column.name!r} holds no text to search in")
            cased = str.lower if comparison == "ilike" else str
            parts = cased(value if "%" in value else f"%{value}%").split("%")
            return lambda cell: cell is not None and _is_like(cased(cell), parts)
        case _:
            in_order = _ORDERS[comparison]
            return lambda cell: cell is not None and in_order(cell, value)


def _is_long(value: Cell) -> bool:
    return type(value) is int and abs(value) > MAX_SAFE_INTEGER


def _is_like(text: str, parts: list[str]) -> bool:
    """`parts` are what stands around each `%`. A regular expression could backtrack for ever."""
    first, *middle, last = parts
    position = len(first)
    for part in middle:
        if (found := text.find(part, position)) < 0:
            return False
        position = found + len(part)
    return text.startswith(first) and text.endswith(last, position)
