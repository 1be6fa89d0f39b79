"""The ways in which Summarize makes one value of many."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Literal

from ...sdk.conversion import json_text
from ...sdk.parameters import Fields
from ...sdk.paths import value_key
from ...sdk.values import UNDEFINED, Value, in_order, is_number, stringify, to_json, to_text

_EMPTY = (None, UNDEFINED, "")
_PREFIXES = {"append": "appended", "concatenate": "concatenated", "countUnique": "unique_count"}


class Aggregation(Fields, frozen=True):
    aggregation: Literal[
        "append", "average", "concatenate", "count", "countUnique", "max", "min", "sum"
    ] = "count"
    field: str = ""
    include_empty: bool = False
    separate_by: str = ","
    custom_separator: str = ""

    @property
    def name(self) -> str:
        return f"{_PREFIXES.get(self.aggregation, self.aggregation)}_{self.field}"

    def of(self, values: list[Value]) -> Value:
        match self.aggregation:
            case "sum":
                return to_json(_sum(numbers_among(values)))
            case "average":
                numbers = numbers_among(values)
                return to_json(_sum(numbers) / len(numbers)) if numbers else None
            case "min" | "max":
                return _foremost(operator.lt if self.aggregation == "min" else operator.gt, values)
            case "count":
                return len(self._taken(values))
            case "countUnique":
                return len({_identity(value) for value in self._taken(values)})
            case "append":
                return [None if value is UNDEFINED else value for value in self._taken(values)]
            case "concatenate":
                between = self.custom_separator if self.separate_by == "other" else self.separate_by
                return between.join(map(json_text, self._taken(values)))

    def _taken(self, values: list[Value]) -> list[Value]:
        return values if self.include_empty else _filled(values)


def as_scalar(value: Value) -> Value:
    """An object or an array becomes its JSON text."""
    return stringify(value) if _is_compound(value) else value


def numbers_among(values: list[Value]) -> list[Value]:
    return [value for value in values if is_number(value)]


def _is_compound(value: Value) -> bool:
    return type(value) in (dict, list)


def _filled(values: list[Value]) -> list[Value]:
    return [value for value in values if value not in _EMPTY]


def _sum(numbers: list[Value]) -> float:
    # Python's `sum` corrects for rounding since 3.12, and JavaScript does not.
    return reduce(operator.add, numbers, 0.0)


def _identity(value: Value) -> object:
    """As in a JavaScript `Set`, no two objects are the same."""
    return object() if _is_compound(value) else value_key(value)


def _foremost(order: Callable[[Value, Value], bool], values: list[Value]) -> Value:
    best = best_rank = None
    for value in _filled(values):
        rank = to_text(value) if _is_compound(value) else value
        if best is None or in_order(order, rank, best_rank):
            best, best_rank = value, rank
    return best
