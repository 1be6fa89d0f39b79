import pytest

from support import node, run_node

VALUE = "={{ $json.v }}"


def condition(kind, operation, right="", left=VALUE):
    operator = {"type": kind, "operation": operation, "singleValue": right is None}
    if kind == "array":
        operator["rightType"] = "number" if operation.startswith("length") else "any"
    return {"leftValue": left, "rightValue": right, "operator": operator}


def conditions(*each, combinator="and", **options):
    listed = {"conditions": list(each), "combinator": combinator, "options": options}
    return {"conditions": listed}


def routed(kind, version, parameters, values, outputs=2, **settings):
    """The values that leave by each output."""
    finished = run_node(
        node("N", kind, version, parameters, **settings), [{"v": v} for v in values]
    )
    return [[item.get("v") for item in finished.json(output=at)] for at in range(outputs)]


LOOSE = {"typeValidation": "loose", "version": 2}
ANY_CASE = {"caseSensitive": False}


@pytest.mark.parametrize(
    ("test", "options", "passing", "failing"),
    [
        (("string", "equals", "a"), {}, ["a"], ["A", None]),
        (("string", "notContains", "B"), ANY_CASE, ["x", None], ["abc"]),
        (("string", "empty", None), {}, ["", None], [" "]),
        (("string", "exists", None), {}, [""], [None]),
        (("string", "regex", "/^a.c$/s"), {}, ["a\nc"], ["abcd"]),
        (("string", "regex", r"^[A-Z]+-\d+$"), ANY_CASE, ["AB-12", "ab-12"], ["AB"]),
        (("string", "notRegex", r"^\D$"), ANY_CASE, ["1"], ["A"]),
        (("number", "gt", 5), {}, [5.5], [5, None]),
        (("number", "equals", 1), LOOSE, ["1", True], ["2"]),
        (("number", "empty", None), LOOSE | {"version": 3}, ["", None], [0]),
        (("boolean", "true", None), LOOSE, ["true", "yes", 1], ["false", 0, None]),
        (("boolean", "true", None), LOOSE | {"version": 1}, ["false"], [""]),
        (
            ("dateTime", "after", "2024-03-01T12:00:00+02:00"),
            {},
            ["2024-03-01T10:00:01Z", "March 3, 2024"],
            ["2024-03-01 10:00:00", None],
        ),
        (("array", "contains", "a"), ANY_CASE, [[1, "A"]], [["ab"], None]),
        (("array", "lengthGte", 2), {}, [[1, 2]], [[1]]),
        (("object", "notEmpty", None), {}, [{"a": None}], [{}, None]),
    ],
)
def test_typed_conditions(test, options, passing, failing):
    parameters = conditions(condition(*test), **options)
    assert routed("if", 2.2, parameters, failing + passing) == [passing, failing]


@pytest.mark.parametrize(
    ("combinator", "passing"), [("and", ["ab"]), ("or", ["ab", "a", "b"]), ("xor", [])]
)
def test_conditions_that_ask_the_sandbox_are_combined(combinator, passing):
    tests = condition("string", "regex", "a"), condition("string", "regex", "b")
    parameters = conditions(*tests, combinator=combinator)
    assert routed("filter", 2.2, parameters, ["ab", "a", "b", "c"], 1) == [passing]


def test_a_condition_that_is_not_reached_cannot_fail():
    tests = condition("string", "regex", "a"), condition("number", "gt", 1)
    assert routed("if", 2.2, conditions(*tests, combinator="or"), ["a"]) == [["a"], []]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        (("number", "gt", 5), "must be a number"),
        (("string", "regex", "("), "regular expression"),
        (("dateTime", "after", "2024-01-01"), "needs a date"),
    ],
)
def test_a_bad_comparison_fails_the_node(test, cause):
    assert cause in run_node(node("If", "if", 2, conditions(condition(*test))), [{"v": "x"}]).error


@pytest.mark.parametrize(
    ("kind", "on_error", "outputs"),
    [
        ("if", "continueErrorOutput", [[9], [1], ["nine"]]),
        ("if", "continueRegularOutput", [[9], ["nine", 1]]),
        ("filter", "continueErrorOutput", [[9], ["nine"]]),
    ],
)
def test_an_item_of_the_wrong_type_is_not_lost(kind, on_error, outputs):
    parameters = conditions(condition("number", "gt", 5))
    assert routed(kind, 2.2, parameters, [9, "nine", 1], len(outputs), onError=on_error) == outputs


@pytest.mark.parametrize(
    ("kind", "comparison", "passing", "failing"),
    [
        ("number", {"value2": 10}, [9, "9", None], [10, "x"]),
        ("number", {"operation": "equal", "value2": 1}, [1], ["1", True]),
        (
            "string",
            {"operation": "isEmpty", "value2": "={{ $('Gone').item }}"},
            ["", None, [], {}],
            [0, False],
        ),
        ("string", {"operation": "regex", "value2": "/^a/i"}, ["Ab"], ["ba", None]),
        ("boolean", {}, [False], [0, None]),
        ("dateTime", {"value2": "2024-01-01"}, ["Jan 2, 2024"], [0]),
    ],
)
def test_comparisons_of_version_1(kind, comparison, passing, failing):
    parameters = {"conditions": {kind: [{"value1": VALUE} | comparison]}}
    assert routed("if", 1, parameters, failing + passing) == [passing, failing]


@pytest.mark.parametrize(
    ("kind", "combine", "passing"),
    [
        ("if", {}, [1]),
        ("if", {"combineOperation": "any"}, [1, 2]),
        ("filter", {}, [1]),
        ("filter", {"combineConditions": "OR"}, [1, 2]),
    ],
)
def test_version_1_combines(kind, combine, passing):
    below = [{"value1": VALUE, "value2": limit} for limit in (2, 3)]
    assert routed(kind, 1, {"conditions": {"number": below}} | combine, [1, 2, 3], 1) == [passing]


RULES = {"rules": {"values": [conditions(condition("number", "lt", limit)) for limit in (1, 2)]}}
OLD_RULES = {"value1": VALUE, "rules": {"rules": [{"value2": 1, "output": 2}, {"value2": 2}]}}


@pytest.mark.parametrize(
    ("version", "parameters", "outputs"),
    [
        (3.2, RULES, [[0], [1], []]),
        (3.2, RULES | {"options": {"fallbackOutput": "extra"}}, [[0], [1], [2]]),
        (3.2, RULES | {"options": {"fallbackOutput": 0}}, [[0, 2], [1], []]),
        (3.2, RULES | {"options": {"allMatchingOutputs": True}}, [[0], [0, 1], []]),
        (3.2, {"mode": "expression", "output": VALUE}, [[0], [1], [2]]),
        (2, OLD_RULES | {"fallbackOutput": 1}, [[0], [1, 2], []]),
        (1, OLD_RULES, [[1], [], [0]]),
    ],
)
def test_switch(version, parameters, outputs):
    assert routed("switch", version, parameters, [0, 1, 2], 3) == outputs


def test_switch_names_an_output_that_it_lacks():
    switch = node("Switch", "switch", 3, {"mode": "expression", "output": 4})
    assert "no output 4" in run_node(switch).error


@pytest.mark.parametrize(("kind", "version"), [("switch", 1), ("merge", 1), ("merge", 2)])
def test_an_unknown_mode_passes_nothing_and_says_so(kind, version):
    finished = run_node(node("N", kind, version, {"mode": "json"}))
    assert finished.json() == []
    assert "mode 'json'" in str(finished.tasks["N"])
