"""The comparisons of If 1, Filter 1 and Switch 1 and 2, which follow JavaScript's operators."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Annotated, ClassVar

from ...sdk.conversion import describe, number_of, plain
from ...sdk.errors import NodeError
from ...sdk.parameters import Except, Fields, When
from ...sdk.values import (
    Moment,
    Value,
    in_order,
    is_array,
    is_nullish,
    is_number,
    is_object,
    is_truthy,
    to_text,
)
from .questions import Questions

_OPPOSITES = {
    "notEqual": "equal",
    "notContains": "contains",
    "notStartsWith": "startsWith",
    "notEndsWith": "endsWith",
    "notRegex": "regex",
    "isNotEmpty": "isEmpty",
}


def identical(left: Value, right: Value) -> bool:
    """`left === right`. Two objects are never the same one."""
    if isinstance(left, dict | list | Moment):
        return False
    return isinstance(right, bool) == isinstance(left, bool) and left == right


def _primitive(value: Value) -> str | float:
    if not is_truthy(value):
        return 0
    if isinstance(value, str) or is_array(value) or is_object(value):
        return to_text(value)
    return number_of(value)


def _in_order(order: Callable[[Value, Value], bool], left: Value, right: Value) -> bool:
    return in_order(order, _primitive(left), _primitive(right))


def _text(value: Value) -> str:
    return to_text(value) if is_truthy(value) else ""


def _at_edge(test: Callable[[str, str], bool], left: Value, right: Value) -> bool:
    if not isinstance(left, str):
        raise NodeError(f"The first value of a condition must be text, but is {describe(left)}")
    return test(left, to_text(right))


def _is_empty(value: Value, _: Value) -> bool:
    if isinstance(value, Moment):
        return value.iso is None
    return is_nullish(value) or value in ("", [], {}) or (is_number(value) and math.isnan(value))


_TESTS: dict[str, Callable[[Value, Value], bool]] = {
    "equal": identical,
    "after": partial(_in_order, operator.gt),
    "before": partial(_in_order, operator.lt),
    "larger": partial(_in_order, operator.gt),
    "largerEqual": partial(_in_order, operator.ge),
    "smaller": partial(_in_order, operator.lt),
    "smallerEqual": partial(_in_order, operator.le),
    "contains": lambda left, right: _text(right) in _text(left),
    "startsWith": partial(_at_edge, str.startswith),
    "endsWith": partial(_at_edge, str.endswith),
    "isEmpty": _is_empty,
}


def _millis(value: Value, questions: Questions) -> float:
    if isinstance(value, str | Moment):
        return questions.date(to_text(value))
    if is_number(value) and not math.isnan(value):
        return value
    raise NodeError(f"A condition needs a date, but got {describe(value)}")


SecondValue = Annotated[Value, When(operation=Except("isEmpty", "isNotEmpty"))]


class Comparison(Fields, frozen=True):
    """Each data type has a subclass, for its defaults."""

    of_dates: ClassVar[bool] = False

    value1: Value = ""
    operation: str = "equal"
    value2: SecondValue = ""
    output: Value = 0
    """Where Switch 1 sends an item that passes."""

    def holds(self, questions: Questions) -> bool:
        left, right = plain(self.value1), plain(self.value2)
        if self.of_dates:
            left, right = _millis(left, questions), _millis(right, questions)
        name = _OPPOSITES.get(self.operation, self.operation)
        if name == "regex":
            result = questions.matches(_text(left), _text(right))
        elif name in _TESTS:
            result = _TESTS[name](left, right)
        else:
            raise NodeError(f"A condition has the unknown operation {name!r}")
        return result == (name == self.operation)


class OfBooleans(Comparison, frozen=True):
    value1: Value = False
    value2: SecondValue = False


class OfDates(Comparison, frozen=True):
    of_dates = True

    operation: str = "after"


class OfNumbers(Comparison, frozen=True):
    value1: Value = 0
    operation: str = "smaller"
    value2: SecondValue = 0


class Comparisons(Fields, frozen=True):
    boolean: list[OfBooleans] = []
    date_time: list[OfDates] = []
    number: list[OfNumbers] = []
    string: list[Comparison] = []

    def in_order(self) -> list[Comparison]:
        return [*self.boolean, *self.date_time, *self.number, *self.string]
