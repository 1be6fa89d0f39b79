"""The operators of plain expressions, for the operands on which Python agrees with JavaScript."""

import math
import operator
from collections.abc import Callable

from ..sdk.values import MAX_SAFE_INTEGER, Value, to_text

Operate = Callable[[Value, Value], Value]


class DoubtError(Exception):
    """Only V8 can tell."""


def as_operand(value: Value) -> Value:
    """Text, or a number that a double holds exactly.

    Nothing else will do. Even a missing value may stand for an error, which ends the expression.
    """
    if type(value) is str or (type(value) in (int, float) and abs(value) <= MAX_SAFE_INTEGER):
        return value
    raise DoubtError


def _of_numbers(operate: Operate) -> Operate:
    def result(left: Value, right: Value) -> Value:
        if type(left) is str or type(right) is str:
            raise DoubtError
        try:
            value = operate(left, right)
        except (ZeroDivisionError, ValueError):
            raise DoubtError from None
        if abs(value) > MAX_SAFE_INTEGER:
            raise DoubtError
        return int(value) if type(value) is float and value.is_integer() else value

    return result


_sum = _of_numbers(operator.add)


def _add(left: Value, right: Value) -> Value:
    if type(left) is str or type(right) is str:
        return to_text(left) + to_text(right)
    return _sum(left, right)


OPERATORS: dict[str, tuple[int, Operate]] = {
    "===": (1, operator.eq),
    "!==": (1, operator.ne),
    "<": (2, _of_numbers(operator.lt)),
    "<=": (2, _of_numbers(operator.le)),
    ">": (2, _of_numbers(operator.gt)),
    ">=": (2, _of_numbers(operator.ge)),
    "+": (3, _add),
    "-": (3, _of_numbers(operator.sub)),
    "*": (4, _of_numbers(operator.mul)),
    "/": (4, _of_numbers(lambda left, right: left / right)),
    "%": (4, _of_numbers(math.fmod)),
}
"""Each with its precedence."""
