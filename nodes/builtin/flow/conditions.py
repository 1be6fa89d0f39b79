"""The typed conditions of If 2, Filter 2 and Switch 3."""

import math
import operator
from collections.abc import Callable, Iterable
from contextlib import suppress

from ...sdk.conversion import convert
from ...sdk.errors import NodeError
from ...sdk.parameters import Fields
from ...sdk.values import (
    UNDEFINED,
    Value,
    is_array,
    is_nullish,
    is_object,
    is_truthy,
    to_number,
    to_text,
)
from .comparisons import identical
from .questions import Questions

Test = Callable[[Value, Value], bool]


def _exists(value: Value, _: Value = None) -> bool:
    return not is_nullish(value) and not (isinstance(value, float) and math.isnan(value))


def _negated(test: Test) -> Test:
    return lambda left, right: not test(left, right)


def _numeric(test: Test) -> Test:
    return lambda left, right: test(to_number(left), to_number(right))


def _of_length(test: Test) -> Test:
    return lambda left, right: test(len(left or ()), right)


def _of_dates(test: Test) -> Test:
    return lambda left, right: _exists(left) and _exists(right) and test(left, right)


def _filled(left: Value, _: Value) -> bool:
    return bool(left) if is_object(left) or is_array(left) or isinstance(left, str) else False


def _is_true(left: Value, _: Value) -> bool:
    return left is True


def _has_element(left: Value, right: Value) -> bool:
    return any(identical(element, right) for element in left or ())


def _both_ways(**tests: Test) -> dict[str, Test]:
    """Each test, and its opposite under a name such as `notContains`."""
    opposites = {f"not{name[0].upper()}{name[1:]}": _negated(test) for name, test in tests.items()}
    return tests | opposites


_ORDER: dict[str, Test] = {
    "gt": _numeric(operator.gt),
    "lt": _numeric(operator.lt),
    "gte": _numeric(operator.ge),
    "lte": _numeric(operator.le),
}
_PRESENT = {"empty": _negated(_exists), "notEmpty": _exists}
_FILLED = {"empty": _negated(_filled), "notEmpty": _filled}

TESTS: dict[str, dict[str, Test]] = {
    "string": _FILLED
    | _both_ways(
        equals=operator.eq,
        contains=operator.contains,
        startsWith=str.startswith,
        endsWith=str.endswith,
    ),
    "number": _PRESENT | _ORDER | _both_ways(equals=identical),
    "boolean": _PRESENT
    | _both_ways(equals=identical)
    | {"true": _is_true, "false": _negated(_is_true)},
    "dateTime": _PRESENT
    | {
        "equals": _of_dates(operator.eq),
        "notEquals": _of_dates(operator.ne),
        "after": _of_dates(operator.gt),
        "before": _of_dates(operator.lt),
        "afterOrEquals": _of_dates(operator.ge),
        "beforeOrEquals": _of_dates(operator.le),
    },
    "array": _FILLED
    | _both_ways(contains=_has_element)
    | {f"length{name.title()}": _of_length(test) for name, test in _ORDER.items()}
    | {"lengthEquals": _of_length(identical), "lengthNotEquals": _of_length(_negated(identical))},
    "object": _FILLED,
}

_OWN_TYPES = {"string": (str,), "number": (int, float), "boolean": (bool,), "array": (list,)}
_REGEX = ("regex", "notRegex")
_COMBINATORS = ("and", "or")


class Operator(Fields, frozen=True):
    type: str = ""
    operation: str = ""
    right_type: str | None = None
    single_value: bool = False


class Strictness(Fields, frozen=True):
    """The editor copies the node's options into each set of conditions, and only these count."""

    case_sensitive: bool = True
    type_validation: str = "strict"
    version: Value = 1

    def typed(self, value: Value, kind: str, subject: str, questions: Questions) -> Value:
        if type(value) in _OWN_TYPES.get(kind, ()) or is_nullish(value):
            return value
        strict = self.type_validation == "strict"
        if kind == "dateTime":
            return questions.date_time(to_text(value))
        if kind == "number":
            blank = value == [] or (isinstance(value, str) and not value.strip())
            if blank and to_number(self.version) >= 3:
                return None
        if kind == "boolean" and not strict:
            with suppress(NodeError):
                if to_number(self.version) >= 2:
                    return convert(value, kind, subject)
            return is_truthy(value)
        return convert(value, kind, subject, strict=strict)


class Condition(Fields, frozen=True):
    left_value: Value = UNDEFINED
    right_value: Value = UNDEFINED
    operator: Operator | None = None

    def holds(self, strictness: Strictness, questions: Questions) -> bool:
        if self.operator is None:
            raise NodeError("A condition has no operator")
        kind, operation = self.operator.type, self.operator.operation
        left = strictness.typed(self.left_value, kind, "The first value of a condition", questions)
        right = UNDEFINED
        if not self.operator.single_value:
            right_kind = self.operator.right_type or kind
            subject = "The second value of a condition"
            right = strictness.typed(self.right_value, right_kind, subject, questions)

        if operation in ("exists", "notExists"):
            return _exists(left) == (operation == "exists")
        if kind == "string":
            left, right = _text(left), _text(right)
            if operation in _REGEX:
                found = questions.matches(left, right, not strictness.case_sensitive)
                return found == (operation == "regex")
        if not strictness.case_sensitive:
            left, right = _lowered(left), _lowered(right)
        # As in n8n, an operation that the type lacks is one that no item passes.
        test = TESTS[kind].get(operation) if kind in TESTS else None
        return test is not None and test(left, right)


def _text(value: Value) -> str:
    return "" if is_nullish(value) else to_text(value)


def _lowered(value: Value) -> Value:
    if is_array(value):
        return [each.lower() if isinstance(each, str) else each for each in value]
    return value.lower() if isinstance(value, str) else value


class Conditions(Fields, frozen=True):
    conditions: list[Condition] | None = None
    combinator: str = "and"
    options: Strictness = Strictness()

    def hold(self, questions: Questions) -> bool:
        if self.conditions is None:
            return True
        if len(self.conditions) == 1 and self.combinator in _COMBINATORS:
            return self.conditions[0].holds(self.options, questions)
        results = (condition.holds(self.options, questions) for condition in self.conditions)
        return combined(results, self.combinator, _COMBINATORS)


def combined(results: Iterable[bool], word: str, words: tuple[str, str]) -> bool:
    """`words` are the node's for all and any. As in n8n, no item passes by another word."""
    return all(results) if word == words[0] else word == words[1] and any(results)
