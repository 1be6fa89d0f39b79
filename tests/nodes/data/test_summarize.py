import pytest

from support import node, run_node
from support.inputs import lineage


def summarized(items, aggregation, split="", version=1.1, kind="summarize", **options):
    parameters = {
        "operation": "summarize",
        "fieldsToSummarize": {"values": [{"field": "v"} | aggregation]},
        "fieldsToSplitBy": split,
        "options": options,
    }
    return run_node(node("Sum", kind, version, parameters), items)


MIXED = [{"v": 4}, {"v": "3"}, {"v": None}, {"v": ""}, {}, {"v": 4}, {"v": 1}]


@pytest.mark.parametrize(
    ("aggregation", "result"),
    [
        ({}, {"count_v": 4}),
        ({"includeEmpty": True}, {"count_v": 7}),
        ({"aggregation": "countUnique"}, {"unique_count_v": 3}),
        ({"aggregation": "sum"}, {"sum_v": 9}),
        ({"aggregation": "average"}, {"average_v": 3}),
        ({"aggregation": "average", "field": "a.b c"}, {"average_a_b_c": None}),
        ({"aggregation": "min"}, {"min_v": 1}),
        ({"aggregation": "max"}, {"max_v": 4}),
        ({"aggregation": "append"}, {"appended_v": [4, "3", 4, 1]}),
        (
            {"aggregation": "concatenate", "separateBy": "other", "customSeparator": "|"},
            {"concatenated_v": "4|3|4|1"},
        ),
    ],
)
def test_aggregations(aggregation, result):
    assert summarized(MIXED, aggregation).json() == [result]


GROUPED = [{"g": 2, "v": 1}, {"g": 1, "v": 1}, {"g": 2, "v": 1}, {"g": None, "v": 1}]


@pytest.mark.parametrize(
    ("settings", "groups"),
    [
        ({}, [(2, 2), (1, 1), (None, 1)]),
        ({"skipEmptySplitFields": True}, [(2, 2), (1, 1)]),
        ({"version": 1}, [("2", 2), ("1", 1), ("null", 1)]),
        ({"kind": "itemLists", "version": 3}, [("1", 1), ("2", 2), ("null", 1)]),
    ],
)
def test_groups(settings, groups):
    rows = summarized(GROUPED, {}, "g", **settings).json()
    assert rows == [{"g": value, "count_v": count} for value, count in groups]


def test_a_group_descends_from_its_items():
    assert lineage(summarized(GROUPED, {}, "g").items()[0]) == [(0, 0), (0, 2)]


def test_one_nested_item():
    finished = summarized(GROUPED[:3], {}, "v, g", outputFormat="singleItem")
    assert finished.json() == [{"1": {"1": {"count_v": 1}, "2": {"count_v": 2}}}]


def test_version_1_needs_the_field_unless_told_otherwise():
    assert "'v'" in summarized([{}], {}, version=1).error
    assert summarized([{}], {}, version=1, continueIfFieldNotFound=True).json() == [{"count_v": 0}]
