import pytest

from stepfold.nodes.sdk.errors import NodeError
from stepfold.nodes.sdk.paths import get_field, js_key_order, remove_field, same_value, set_field
from stepfold.nodes.sdk.values import UNDEFINED

DATA = {"a": {"b": [{"c": 1}], "x.y": 2, "n": None}, "a.n": 3}


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("a.b[0].c", 1),
        ("a.b.0.c", 1),
        ('a["x.y"]', 2),
        ("a.n", 3),
        ("a.b.length", 1),
        ("a.b[1]", UNDEFINED),
        ("a.b[-1]", UNDEFINED),
        ("a.n.deeper", UNDEFINED),
    ],
)
def test_reading(path, value):
    assert get_field(DATA, path) == value


def test_without_dot_notation_a_path_is_a_name():
    assert get_field(DATA, "a.b", dotted=False) is UNDEFINED


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ({}, "a.b", {"a": {"b": 1}}),
        ({}, "a[1].b", {"a": [None, {"b": 1}]}),
        ({"a": "text"}, "a.b", {"a": {"b": 1}}),
        ({"a.b": 0}, "a.b", {"a.b": 1}),
        ({}, "first name", {"first name": 1}),
    ],
)
def test_writing(before, path, after):
    set_field(before, path, 1)
    assert before == after


@pytest.mark.parametrize("path", ["a.4000000000", "a." * 200 + "b"])
def test_a_path_cannot_build_a_huge_value(path):
    with pytest.raises(NodeError, match="more than"):
        set_field({}, path, 1)


def test_removing_an_element_keeps_the_places_of_the_others():
    data = {"a": [1, 2], "b": {"c": 3}}
    for path in ("a[0]", "b.c", "no.such"):
        remove_field(data, path)
    assert data == {"a": [None, 2], "b": {}}


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1.0}, True),
        (True, 1, False),
        ([], {}, False),
        (None, UNDEFINED, False),
    ],
)
def test_equality(a, b, same):
    assert same_value(a, b) is same


def test_numbered_keys_come_first():
    assert list(js_key_order(dict.fromkeys(["b", "10", "02", "9"]))) == ["9", "10", "b", "02"]
