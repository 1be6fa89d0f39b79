"""The operators of plain expressions, for the operands on which Python agrees with JavaScript."""

import math
import operator
from collections.abc import Callable

from ..sdk.values import MAX_SAFE_INTEGER, Value, to_text

Operate = Callable[[Value, Value], Value]

_NUMBERS = (int, float)


class DoubtError(Exception):
    """Only V8 can tell."""


def _as_text(value: Value) -> str:
    if type(value) is str:
        return value
    if type(value) in _NUMBERS and abs(value) <= MAX_SAFE_INTEGER:
        return to_text(value)
    raise DoubtError


def _of_numbers(operate: Operate, otherwise: Operate | None = None) -> Operate:
    """Operands and results must be numbers that a double holds exactly."""

    def result(left: Value, right: Value) -> Value:
        if type(left) not in _NUMBERS or type(right) not in _NUMBERS:
            if otherwise is None:
                raise DoubtError
            return otherwise(left, right)
        if abs(left) > MAX_SAFE_INTEGER or abs(right) > MAX_SAFE_INTEGER:
            raise DoubtError
        try:
            value = operate(left, right)
        except (ZeroDivisionError, ValueError):
            raise DoubtError from None
        if abs(value) > MAX_SAFE_INTEGER:
            raise DoubtError
        return int(value) if type(value) is float and value.is_integer() else value

    return result


def _joined(left: Value, right: Value) -> str:
    return _as_text(left) + _as_text(right)


def _is_same_text(left: Value, right: Value) -> bool:
    return _as_text(left) == _as_text(right) and type(left) is type(right)


OPERATORS: dict[str, tuple[int, Operate]] = {
    "===": (1, _of_numbers(operator.eq, _is_same_text)),
    "!==": (1, _of_numbers(operator.ne, lambda left, right: not _is_same_text(left, right))),
    "<": (2, _of_numbers(operator.lt)),
    "<=": (2, _of_numbers(operator.le)),
    ">": (2, _of_numbers(operator.gt)),
    ">=": (2, _of_numbers(operator.ge)),
    "+": (3, _of_numbers(operator.add, _joined)),
    "-": (3, _of_numbers(operator.sub)),
    "*": (4, _of_numbers(operator.mul)),
    "/": (4, _of_numbers(lambda left, right: left / right)),
    "%": (4, _of_numbers(math.fmod)),
}
"""Each with its precedence."""
