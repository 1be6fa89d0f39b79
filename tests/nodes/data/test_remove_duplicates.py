import pytest

from support import node, run_node

SELECTED = {"compare": "selectedFields", "fieldsToCompare": "v"}
A, B, C = {"v": "a", "o": {"n": 1}}, {"v": "a", "o": {"n": 2}}, {"v": None, "o": {"n": 1}}


def remover(parameters, version=2, name="Remove"):
    return node(name, "removeDuplicates", version, parameters)


@pytest.mark.parametrize(
    ("parameters", "kept"),
    [
        ({}, [A, C, B]),
        (SELECTED, [A, C]),
        ({"compare": "allFieldsExcept", "fieldsToExclude": "v"}, [A, B]),
        (SELECTED | {"options": {"removeOtherFields": True}}, [{"v": "a"}, {"v": None}]),
    ],
)
def test_duplicates_go_also_among_nulls(parameters, kept):
    assert run_node(remover(parameters), [A, C, B, A, C]).json() == kept


@pytest.mark.parametrize(
    ("version", "other", "cause"),
    [(2, {}, "no field 'v'"), (2, {"v": 1}, "several types"), (1, C, "several types")],
)
def test_compared_fields_must_be_alike(version, other, cause):
    assert cause in run_node(remover(SELECTED, version), [A, other]).error


VALUE = "={{ $json.v }}"
SEEN = {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": VALUE}
HIGHER = SEEN | {"logic": "removeItemsUpToStoredIncrementalKey", "incrementalDedupeValue": VALUE}
LATER = SEEN | {"logic": "removeItemsUpToStoredDate", "dateDedupeValue": VALUE}


@pytest.fixture
def again(tmp_path):
    """Runs on one database. Gives the values that were kept, or the error."""

    def run(parameters, *values, name="Remove"):
        items = [{"v": value} for value in values]
        finished = run_node(remover(parameters, name=name), items, db=tmp_path / "runs.db")
        return finished.error or [item["v"] for item in finished.json()]

    return run


@pytest.mark.parametrize(
    ("parameters", "first", "second", "kept"),
    [
        (SEEN, ["a", "b"], ["b", "c"], ["c"]),
        (SEEN, [{"a": 1}], [{"a": 1}, {"a": 2}], [{"a": 2}]),
        (HIGHER, [2, 9], [1, 9, "10"], ["10"]),
        (LATER, ["2024-03-02"], ["2024-03-01", "March 3, 2024"], ["March 3, 2024"]),
    ],
)
def test_a_later_run_keeps_only_what_is_new(again, parameters, first, second, kept):
    assert again(parameters, *first) == first
    assert again(parameters, *second) == kept
    assert again(parameters, *second) == []


@pytest.mark.parametrize(("scope", "kept"), [("node", ["a"]), ("workflow", [])])
def test_scope(again, scope, kept):
    parameters = SEEN | {"options": {"scope": scope}}
    again(parameters, "a")
    assert again(parameters, "a", name="Other") == kept


def test_the_history_can_be_cleared(again):
    again(SEEN, "a")
    assert "another way" in again(HIGHER, 1)
    again({"operation": "clearDeduplicationHistory"}, "x")
    assert again(SEEN, "a") == ["a"]


def test_a_full_history_fails_and_forgets_nothing(again):
    parameters = SEEN | {"options": {"historySize": 2}}
    again(parameters, "a")
    assert "History" in again(parameters, "b", "c").title()
    assert again(parameters, "a", "b") == ["b"]
