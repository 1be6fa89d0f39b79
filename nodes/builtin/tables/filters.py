"""Which rows an operation is about. Empty cells compare as NULL does in SQL."""

import operator
from collections.abc import Callable, Sequence
from typing import Literal

from ...sdk.errors import NodeError
from ...sdk.rows import Cell, Filter
from ...sdk.values import MAX_SAFE_INTEGER, UNDEFINED, is_nullish
from .columns import Column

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


def condition(column: Column, comparison: Comparison, value: Cell) -> Filter:
    """`value` is of the column's type, or None, or `UNDEFINED`, which equals nothing."""
    name, test = column.name, _test(column, comparison, value)
    is_lookup = comparison in ("eq", "isTrue", "isFalse") and not is_nullish(value)
    return Filter(lambda row: test(row[name]), [((name, value),)] if is_lookup else [])


def joined(filters: Sequence[Filter], *, needs_all: bool) -> Filter:
    """With no filters, it takes every row."""
    if len(filters) <= 1:
        return filters[0] if filters else Filter()
    if needs_all:
        lookups = [lookup for each in filters for lookup in each.lookups]
        return Filter(lambda row: all(each.holds(row) for each in filters), lookups)
    cells = tuple(cell for each in filters for lookup in each.lookups[:1] for cell in lookup)
    lookups = [cells] if all(each.lookups for each in filters) else []
    return Filter(lambda row: any(each.holds(row) for each in filters), lookups)


def _test(column: Column, comparison: Comparison, value: Cell) -> Callable[[Cell], bool]:
    match comparison:
        case "isEmpty":
            return lambda cell: cell is None or cell == ""
        case "isNotEmpty":
            return lambda cell: cell is not None and cell != ""
        case "eq" | "neq" if value is UNDEFINED:
            return lambda cell: cell is None and comparison == "neq"
        case "eq" | "isTrue" | "isFalse":
            return lambda cell: _equals(cell, value)
        case "neq":
            return lambda cell: not _equals(cell, value)
        case _ if is_nullish(value):
            raise NodeError(f"The condition on the column {column.name!r} has no value")
        case "like" | "ilike":
            if not isinstance(value, str) or column.type != "string":
                raise NodeError(f"The column {column.name!r} holds no text to search in")
            cased = str.lower if comparison == "ilike" else str
            parts = cased(value).split("%")
            if len(parts) == 1:
                return lambda cell: cell is not None and parts[0] in cased(cell)
            return lambda cell: cell is not None and _is_like(cased(cell), parts)
        case _:
            in_order = _ORDERS[comparison]
            return lambda cell: cell is not None and in_order(cell, value)


def _equals(cell: Cell, value: Cell) -> bool:
    """A cell that was stored rounded stands for every whole number that rounds to it."""
    is_rounded = type(cell) is float and type(value) is int and abs(value) > MAX_SAFE_INTEGER
    return cell == (float(value) if is_rounded else value)


def _is_like(text: str, parts: list[str]) -> bool:
    """`parts` are what stands around each `%`. A regular expression could backtrack for ever."""
    first, *middle, last = parts
    position = len(first)
    for part in middle:
        if (found := text.find(part, position)) < 0:
            return False
        position = found + len(part)
    return text.startswith(first) and text.endswith(last, position)
