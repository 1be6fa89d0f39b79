import pytest

from support import chain, code, node, run, run_node
from support.inputs import lineage, run_on, with_files

ORDER = {"id": 7, "lines": [{"sku": "a"}, "b"], "meta": {"tags": [1], "by": "x"}}


@pytest.mark.parametrize(
    ("field", "parameters", "items"),
    [
        ("lines", {}, [{"sku": "a"}, {"lines": "b"}]),
        ("$json.meta", {}, [{"0": 1}, {"meta": "x"}]),
        ("id", {}, [{"id": 7}]),
        ("missing", {}, []),
        ("meta.tags", {"options": {"disableDotNotation": True}}, []),
        ("meta.tags", {"options": {"destinationFieldName": "tag"}}, [{"tag": 1}]),
        ("lines, meta.tags", {}, [{"lines": {"sku": "a"}, "meta.tags": 1}, {"lines": "b"}]),
        ("lines", {"include": "="}, [{"lines": {"sku": "a"}}, {"lines": "b"}]),
        (
            "meta.tags",
            {"include": "allOtherFields"},
            [ORDER | {"meta": {"by": "x"}, "meta.tags": 1}],
        ),
        (
            "meta.tags",
            {"include": "selectedOtherFields", "fieldsToInclude": "id, missing"},
            [{"meta.tags": 1, "id": 7}],
        ),
    ],
)
def test_split_out(field, parameters, items):
    tested = node("Split", "splitOut", 1, {"fieldToSplitOut": field} | parameters)
    assert run_node(tested, [ORDER]).json() == items


def test_split_out_gives_each_file_an_item():
    tested = node("Split", "splitOut", 1, {"fieldToSplitOut": "$binary"})
    items = run_on(tested, [{}, with_files({}, a="1", b="2")]).items()
    assert [(*item["binary"], *lineage(item)) for item in items] == [("a", (0, 1)), ("b", (0, 1))]


def aggregating(*fields, **options):
    listed = [each if isinstance(each, dict) else {"fieldToAggregate": each} for each in fields]
    return {"fieldsToAggregate": {"fieldToAggregate": listed}, "options": options}


ROWS = [{"a": {"v": [1, None]}, "b": 1}, {"a": {"v": 2}}, {"b": None}]
WHOLE = {"aggregate": "aggregateAllItemData"}
RENAMED = {"fieldToAggregate": "b", "renameField": True, "outputFieldName": "x.y"}


@pytest.mark.parametrize(
    ("parameters", "result"),
    [
        (aggregating("a.v", "b"), {"v": [[1], 2], "b": [1]}),
        (aggregating("a.v", mergeLists=True), {"v": [1, 2]}),
        (aggregating("b", keepMissing=True), {"b": [1, None, None]}),
        (aggregating(RENAMED), {"x": {"y": [1]}}),
        (WHOLE | {"destinationFieldName": "all", "fieldsToExclude": "a"}, {"all": ROWS}),
        (
            WHOLE | {"include": "specifiedFields", "fieldsToInclude": "b"},
            {"data": [{"b": 1}, {"b": None}]},
        ),
    ],
)
def test_aggregate(parameters, result):
    assert run_node(node("All", "aggregate", 1, parameters), ROWS).json() == [result]


def test_two_aggregated_fields_with_one_name_are_an_error():
    tested = node("All", "aggregate", 1, aggregating("a.id", "b.id"))
    assert "both be named 'id'" in run_node(tested, [{"a": {"id": 1}, "b": {"id": 2}}]).error


def test_aggregate_numbers_files_of_one_name():
    tested = node("All", "aggregate", 1, WHOLE | {"options": {"includeBinaries": True}})
    (item,) = run_on(tested, [with_files({}, data=text) for text in "abc"]).items()
    assert list(item["binary"]) == ["data", "data_1", "data_2"]


def values_after(kind, parameters, values, version=1):
    finished = run_node(node("N", kind, version, parameters), [{"v": v} for v in values])
    return [item["v"] for item in finished.json()]


@pytest.mark.parametrize(
    ("parameters", "kept"),
    [
        ({}, [1]),
        ({"maxItems": 0}, []),
        ({"maxItems": "2", "keep": "lastItems"}, [2, 3]),
        ({"maxItems": 9, "keep": "lastItems"}, [1, 2, 3]),
    ],
)
def test_limit(parameters, kept):
    assert values_after("limit", parameters, [1, 2, 3]) == kept


def by(*fields, order="ascending"):
    return {"sortFieldsUi": {"sortField": [{"fieldName": name, "order": order} for name in fields]}}


@pytest.mark.parametrize(
    ("parameters", "values", "ordered"),
    [
        (by("v"), [10, 9, -1.5], [-1.5, 9, 10]),
        (by("v"), ["b", "9", "A", "a", "10"], ["10", "9", "A", "a", "b"]),
        (by("v", order="descending"), ["A", "b", "a"], ["b", "A", "a"]),
        (by("v"), [2, None, "1"], [None, "1", 2]),
        (by("v[0]", "v[1]"), [[2, 1], [1, 2], [1, 1]], [[1, 1], [1, 2], [2, 1]]),
        ({"type": "code", "code": "return b.json.v - a.json.v"}, [1, 3, 2], [3, 2, 1]),
    ],
)
def test_sort(parameters, values, ordered):
    assert values_after("sort", parameters, values) == ordered


def test_a_random_order_keeps_every_item():
    values = list(range(600))
    shuffled = values_after("sort", {"type": "random"}, values)
    assert shuffled != values
    assert sorted(shuffled) == values


def renaming(*pairs):
    return {"keys": {"key": [{"currentKey": old, "newKey": new} for old, new in pairs]}}


def replacing(search, replacement, **options):
    pattern = {"searchRegex": search, "replaceRegex": replacement, "options": options}
    return {"additionalOptions": {"regexReplacement": {"replacements": [pattern]}}}


@pytest.mark.parametrize(
    ("parameters", "result"),
    [
        (renaming(("a", "x.y"), ("gone", "z")), {"x": {"y": 1}, "b": {"a": 2}}),
        (renaming(("b.a", "c")), {"a": 1, "b": {}, "c": 2}),
        (replacing("(A)", "$1$1", caseInsensitive=True), {"aa": 1, "b": {"aa": 2}}),
        (replacing("a", "x", depth=0), {"x": 1, "b": {"a": 2}}),
    ],
)
def test_rename_keys(parameters, result):
    tested = node("Rename", "renameKeys", 1, parameters)
    assert run_node(tested, [{"a": 1, "b": {"a": 2}}]).json() == [result]


@pytest.mark.parametrize(
    ("kind", "version", "parameters", "cause"),
    [
        ("splitOut", 1, {}, "'fieldToSplitOut' is not filled in"),
        ("aggregate", 1, aggregating(), "Name a field"),
        ("sort", 1, by("missing"), "'missing'"),
        ("sort", 1, {"type": "code", "code": "a - b"}, "no return"),
        ("renameKeys", 1, replacing("(", ""), "regular expression"),
        ("itemLists", 1, {"fieldToSplitOut": "id"}, "not a list"),
        ("itemLists", 2, {"fieldToSplitOut": "$binary"}, "no field"),
        ("itemLists", 2, {"operation": "aggregateItems"} | aggregating("missing"), "'missing'"),
    ],
)
def test_errors_name_their_cause(kind, version, parameters, cause):
    assert cause in run_node(node("N", kind, version, parameters), [ORDER]).error


@pytest.mark.parametrize(
    ("version", "parameters", "values"),
    [
        (3.1, {"fieldToSplitOut": "v"}, [2, 1, 2]),
        (3.1, {"operation": "concatenateItems"} | aggregating("v"), [[2, 1, 2]]),
        (1, {"operation": "aggregateItems"} | aggregating("v"), [[2, 1, 2]]),
        (2.2, {"operation": "limit", "options": {"mergeLists": True}}, [2]),
        (3, {"operation": "sort"} | by("v"), [1, 2, 2]),
        (
            2,
            {"operation": "removeDuplicates", "compare": "selectedFields"}
            | {"fieldsToCompare": {"fields": [{"fieldName": "v"}]}},
            [2, 1],
        ),
    ],
)
def test_item_lists(version, parameters, values):
    assert values_after("itemLists", parameters, [2, 1, 2], version) == values


def test_execution_data_labels_the_run_and_says_what_it_could_not_save():
    labels = [{"key": "order", "value": "={{ $json.id }}"}, {"key": "a b", "value": "x"}]
    labels.append({"key": "long", "value": "x" * 600})
    save = node("Save", "executionData", 1.1, {"dataToSave": {"values": labels}})
    finished = run(chain(save, code("Read", "return [$execution.customData.getAll()]")), [ORDER])
    assert finished.json("Save") == [ORDER]
    assert finished.json() == [{"order": "7", "long": "x" * 512}]
    assert "Did not save 'a b'" in str(finished.tasks["Save"])
