from typing import Annotated, Literal

import pytest

from stepfold.nodes.sdk.errors import UnsupportedError
from stepfold.nodes.sdk.parameters import (
    Except,
    Fields,
    Inside,
    Options,
    Parameters,
    Verbatim,
    When,
)
from support import node, run_node, setter


class Extras(Options, frozen=True):
    ignored = frozenset({"notice"})

    loud: bool = False


class Shape(Fields, frozen=True):
    full_name: str = "nobody"
    size: int = 1
    mode: Literal["a", "b"] = "a"
    limit: float | None = 5
    tags: list[str] = []
    code: Verbatim = ""
    sizes: Annotated[list[int], Inside("values")] = []
    options: Extras = Extras()


@pytest.mark.parametrize(
    ("raw", "read"),
    [
        ({"stale": "={{ 1 }}"}, Shape()),
        ({"fullName": 7, "size": "3.9"}, Shape(full_name="7", size=3)),
        ({"limit": None, "tags": [1, None]}, Shape(limit=None, tags=["1", ""])),
        ({"sizes": {"values": ["3"]}}, Shape(sizes=[3])),
        ({"sizes": {}}, Shape()),
        ({"code": "={{ 1 }}"}, Shape(code="={{ 1 }}")),
        ({"options": {"loud": 1, "notice": ""}}, Shape(options=Extras(True))),
    ],
)
def test_a_fields_type_says_how_it_is_read(raw, read):
    assert Parameters(Shape, raw).fixed() == read


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ({"mode": "c"}, "mode 'c'"),
        ({"options": {"quiet": True}}, "options.quiet"),
        ({"size": "many"}, "size must be a number"),
        ({"sizes": "a"}, "sizes must be an object"),
        ({"sizes": {"values": 3}}, "sizes.values must be a list"),
        ({"tags": "a"}, "tags must be a list"),
        ({"size": "={{ 1 }}"}, "an expression"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(raw, cause):
    with pytest.raises(UnsupportedError, match=cause):
        Parameters(Shape, raw).fixed()


def test_a_choice_from_an_expression_is_checked_when_the_node_runs():
    sort = node("Sort", "sort", 1, {"type": "={{ $json.how }}"})
    assert run_node(sort, [{"how": "random"}]).status == "success"
    assert "type 'best'" in run_node(sort, [{"how": "best"}]).error


class Choosing(Fields, frozen=True):
    mode: str = "plain"
    is_on: Annotated[bool, When(mode=Except("plain"))] = False
    sizes: Annotated[list[int], Inside("values"), When(is_on=True), When(mode=("x", "y"))] = []


STALE = "={{ nothing.there }}"


@pytest.mark.parametrize(
    ("raw", "read"),
    [
        ({"isOn": True, "sizes": STALE}, Choosing()),
        ({"sizes": STALE, "mode": "other"}, Choosing("other")),
        ({"sizes": {"values": [1]}, "isOn": 1, "mode": "other"}, Choosing("other", True, [1])),
        ({"sizes": {"values": [1]}, "mode": "y"}, Choosing("y", False, [1])),
    ],
)
def test_a_field_counts_only_in_the_cases_in_which_it_is_shown(raw, read):
    assert Parameters(Choosing, raw).fixed() == read


def test_expressions_are_evaluated_in_the_order_of_the_file():
    raw = {"sizes": "={{ 1 }}", "isOn": "={{ 2 }}", "mode": "x", "last": "={{ 3 }}"}

    class Longer(Choosing, frozen=True):
        first: str = ""
        last: str = ""

    sources = Parameters(Longer, {"first": "={{ 0 }}"} | raw).sources
    assert sources == ["{{ 0 }}", "{{ 2 }}", "{{ 1 }}", "{{ 3 }}"]  # a choice before its field


def test_a_field_that_an_expression_has_not_chosen_cannot_fail_its_node():
    parameters = {"type": "={{ $json.how }}", "sortFieldsUi": "={{ $json.fields }}"}
    sort = node("Sort", "sort", 1, parameters)
    assert run_node(sort, [{"how": "random", "fields": 3}]).status == "success"
    assert "must be an object" in run_node(sort, [{"how": "simple", "fields": 3}]).error


NUMBERS = [{"n": "1"}, {"n": "two"}, {"n": "3"}]


def _converted(on_error):
    return run_node(setter("Set", {"n": "={{ $json.n }}"}, "number", onError=on_error), NUMBERS)


def test_a_bad_item_stops_the_node_and_is_named():
    finished = _converted("stopWorkflow")
    assert "'two'" in finished.error
    assert finished.tasks["Set"][0]["error"]["itemIndex"] == 1


def test_an_error_takes_the_place_of_its_item():
    assert [list(item) for item in _converted("continueRegularOutput").json()] == [
        ["n"],
        ["error"],
        ["n"],
    ]


def test_the_error_output_gets_the_bad_item_with_its_fields():
    finished = _converted("continueErrorOutput")
    assert finished.json() == [{"n": 1}, {"n": 3}]
    assert [(item["n"], "error" in item) for item in finished.json(output=1)] == [("two", True)]
