import math
import operator

import pytest

from stepfold.nodes.sdk.conversion import convert
from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.values import (
    UNDEFINED,
    Moment,
    in_order,
    is_truthy,
    stringify,
    to_number,
    to_text,
)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.0, "1"),
        (1e21, "1e+21"),
        (1e-7, "1e-7"),
        (0.000001, "0.000001"),
        (-math.inf, "-Infinity"),
        ([1, None, [2, True]], "1,,2,true"),
        ({"a": 1}, "[object Object]"),
        (UNDEFINED, "undefined"),
    ],
)
def test_values_are_printed_as_in_javascript(value, text):
    assert to_text(value) == text


@pytest.mark.parametrize(
    ("value", "number"),
    [(" 12 ", 12), ("", 0), ("0x1f", 31), (".5e1", 5), (None, 0), (True, 1), ([], 0), (["7"], 7)],
)
def test_numbers_are_read_as_in_javascript(value, number):
    assert to_number(value) == number


@pytest.mark.parametrize("value", ["1_000", "1,5", "nan", "inf", "٣", UNDEFINED, {}, [1, 2]])
def test_what_only_python_reads_is_no_number(value):
    assert math.isnan(to_number(value))


def test_empty_containers_are_true_and_nan_is_not():
    assert [*map(is_truthy, ([], {}, "0", math.nan, UNDEFINED))] == [True] * 3 + [False] * 2


@pytest.mark.parametrize(
    ("a", "b", "less"),
    [("10", "9", True), ("10", 9, False), ("😀", "\uffff", True), ("a", 1, False)],
)
def test_order_is_javascripts(a, b, less):
    assert in_order(operator.lt, a, b) is less


def test_json_drops_what_it_cannot_hold():
    value = {"a": UNDEFINED, "b": [UNDEFINED, math.nan, 2.0], "c": Moment("Date", None)}
    assert stringify(value) == '{"b":[null,null,2],"c":null}'


@pytest.mark.parametrize(
    ("value", "kind", "converted"),
    [
        ({"a": [1]}, "string", '{"a":[1]}'),
        ("1.5", "number", 1.5),
        (Moment("Date", "1970-01-01T00:00:01.000Z"), "number", 1000),
        ("TRUE", "boolean", True),
        (0, "boolean", False),
        ("['a']", "array", ["a"]),
        ("{a: 'b', c: d,}", "object", {"a": "b", "c": "d"}),
        (None, "number", None),
    ],
)
def test_conversion(value, kind, converted):
    result = convert(value, kind, "It")
    assert (result, type(result)) == (converted, type(converted))


@pytest.mark.parametrize(
    ("value", "kind", "strict"),
    [
        ("x", "number", False),
        (math.nan, "number", False),
        (2, "boolean", False),
        ("", "boolean", False),
        ("{}", "array", False),
        ([], "object", False),
        ("1", "number", True),
        (True, "number", True),
    ],
)
def test_a_failed_conversion_names_its_subject(value, kind, strict):
    with pytest.raises(NodeError, match=r"^The price "):
        convert(value, kind, "The price", strict=strict)


@pytest.mark.parametrize(
    ("iso", "millis"),
    [
        ("+275760-09-13T00:00:00.000Z", 864 * 10**13),
        ("-271821-04-20T00:00:00.000Z", -864 * 10**13),
    ],
)
def test_the_first_and_last_dates_of_javascript_are_numbers(iso, millis):
    assert convert(Moment("Date", iso), "number", "It") == millis
