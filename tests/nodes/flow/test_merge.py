import pytest

from support import node
from support.inputs import lineage, run_on, with_files

A1, A2 = {"id": 1, "a": "x"}, {"id": 2, "a": "y"}
B1, B1_AGAIN, B3 = {"id": 1, "b": "p"}, {"id": 1, "b": "q"}, {"id": 3, "b": "r"}
MATCHED = [A1 | B1, A1 | B1_AGAIN]

BY_ID = {"mode": "combine", "fieldsToMatchString": "id"}
BY_POSITION = {"mode": "combine", "combineBy": "combineByPosition"}
ALL = {"mode": "combine", "combineBy": "combineAll"}
KEYS = {"propertyName1": "id", "propertyName2": "id"}
ID_PAIR = {"mergeByFields": {"values": [{"field1": "id", "field2": "id"}]}}


def merge(parameters, version=3.2):
    return node("Merge", "merge", version, parameters)


def clashes(**values):
    return {"options": {"clashHandling": {"values": values}}}


@pytest.mark.parametrize(
    ("version", "parameters", "merged"),
    [
        (3.2, {}, [A1, A2, B1, B1_AGAIN, B3]),
        (3.2, BY_ID, MATCHED),
        (3.2, BY_ID | {"options": {"multipleMatches": "first"}}, MATCHED[:1]),
        (3.2, BY_ID | {"outputDataFrom": "input2"}, [B1, B1_AGAIN]),
        (3.2, BY_ID | {"joinMode": "keepEverything"}, [*MATCHED, A2, B3]),
        (3.2, BY_ID | {"joinMode": "enrichInput1"}, [*MATCHED, A2]),
        (3.2, BY_ID | {"joinMode": "enrichInput2"}, [*MATCHED, B3]),
        (
            3.2,
            BY_ID | {"joinMode": "keepNonMatches"},
            [A2 | {"_source": "input1"}, B3 | {"_source": "input2"}],
        ),
        (3.2, BY_POSITION, [A1 | B1, A2 | B1_AGAIN]),
        (3.2, BY_POSITION | {"options": {"includeUnpaired": True}}, [A1 | B1, A2 | B1_AGAIN, B3]),
        (3.2, ALL, [a | b for a in (A1, A2) for b in (B1, B1_AGAIN, B3)]),
        (3.2, {"mode": "combineAll"}, [a | b for a in (A1, A2) for b in (B1, B1_AGAIN, B3)]),
        (
            3.2,
            {"mode": "combineByPosition", "numberInputs": 3, "options": {"includeUnpaired": True}},
            [A1 | B1, A2 | B1_AGAIN],
        ),
        (3.2, {"mode": "chooseBranch", "useDataOfInput": 2}, [B1, B1_AGAIN, B3]),
        (3.2, {"mode": "chooseBranch", "output": "empty"}, [{}]),
        (2.1, {"mode": "combine"} | ID_PAIR, MATCHED),
        (2.1, {"mode": "combine", "combinationMode": "mergeByPosition"}, [A1 | B1, A2 | B1_AGAIN]),
        (2.1, {"mode": "chooseBranch"}, [A1, A2]),
        (1, {"mode": "mergeByIndex", "join": "outer"}, [A1 | B1, A2 | B1_AGAIN, B3]),
        (1, {"mode": "mergeByKey"} | KEYS, [A1 | B1_AGAIN, A2]),
        (1, {"mode": "keepKeyMatches"} | KEYS, [A1]),
        (1, {"mode": "removeKeyMatches"} | KEYS, [A2]),
        (1, {"mode": "passThrough", "output": "input2"}, [B1, B1_AGAIN, B3]),
        (1, {"mode": "wait"}, [{}]),
    ],
)
def test_modes(version, parameters, merged):
    assert run_on(merge(parameters, version), [A1, A2], [B1, B1_AGAIN, B3]).json() == merged


@pytest.mark.parametrize(
    ("values", "merged"),
    [
        ({}, {"id": 1, "v": "", "o": {"l": [3, 2], "a": 1}}),
        ({"mergeMode": "shallowMerge"}, {"id": 1, "v": "", "o": {"l": [3]}}),
        ({"overrideEmpty": True}, {"id": 1, "v": "x", "o": {"l": [3, 2], "a": 1}}),
        ({"resolveClash": "preferInput1"}, {"id": 1, "v": "x", "o": {"l": [1, 2], "a": 1}}),
    ],
)
def test_clashes(values, merged):
    first = {"id": 1, "v": "x", "o": {"l": [1, 2], "a": 1}}
    second = {"id": 1, "v": "", "o": {"l": [3]}}
    assert run_on(merge(BY_ID | clashes(**values)), [first], [second]).json() == [merged]


def test_an_object_does_not_replace_an_array_in_a_deep_merge():
    finished = run_on(merge(ALL), [{"v": [1, 2]}], [{"v": {"1": 3, "a": 4}}])
    assert finished.json() == [{"v": [1, 3]}]


def test_suffixes_keep_both_values():
    tested = merge(BY_ID | clashes(resolveClash="addSuffix"))
    assert run_on(tested, [A1], [B1]).json() == [{"id_1": 1, "a_1": "x", "id_2": 1, "b_2": "p"}]


def test_one_merged_items_fields_never_leak_into_anothers():
    tested = merge(BY_ID | clashes(resolveClash="preferLast", overrideEmpty=True))
    first = {"id": 1, "info": {"tags": ["a"]}}
    partners = [{"id": 1, "info": {"tags": ["z"], "cat": True}}, {"id": 1}]
    assert run_on(tested, [first], partners).json() == [partners[0], first]


@pytest.mark.parametrize(("fuzzy", "matched"), [(False, [1]), (True, ["1", 1, True])])
def test_only_fuzzy_matching_crosses_types(fuzzy, matched):
    tested = merge(BY_ID | {"options": {"fuzzyCompare": fuzzy}})
    finished = run_on(tested, [{"id": 1}, {}], [{"id": each} for each in ("1", 1, True, 2)] + [{}])
    assert repr([item["id"] for item in finished.json()]) == repr(matched)


@pytest.mark.parametrize(("join_mode", "merged"), [("keepMatches", []), ("enrichInput1", [A1])])
def test_an_empty_input(join_mode, merged):
    assert run_on(merge(BY_ID | {"joinMode": join_mode}), [A1], []).json("Merge") == merged


def test_more_than_two_inputs():
    tested = merge(BY_POSITION | {"numberInputs": 3})
    assert run_on(tested, [{"a": 1}], [{"b": 2}], [{"c": 3}]).json() == [{"a": 1, "b": 2, "c": 3}]


def test_a_merged_item_has_the_files_and_the_lineage_of_both():
    (item,) = run_on(merge(BY_ID), [A2, with_files(A1, a="a")], [with_files(B1, b="b")]).items()
    assert (list(item["binary"]), lineage(item)) == (["a", "b"], [(0, 1), (1, 0)])


@pytest.mark.parametrize("parameters", [ALL, BY_ID])
def test_too_many_combinations_are_refused(parameters):
    assert "more than 1,000,000" in run_on(merge(parameters), [A1] * 1001, [B1] * 1000).error


def compared(first, second, version=2.3, **parameters):
    finished = run_on(node("C", "compareDatasets", version, ID_PAIR | parameters), first, second)
    return [finished.json(output=at) for at in range(4)]


def test_compare_datasets_sorts_items_into_four_outputs():
    first, second = [A1, A2, {"id": 4}], [{"id": 2, "a": "z"}, A1, B3]
    report = {"keys": {"id": 2}, "same": {"id": 2}}
    report["different"] = {"a": {"inputA": "y", "inputB": "z"}}
    assert compared(first, second) == [[{"id": 4}], [A1], [report], [B3]]


OLD, NEW = {"id": 1, "a": 1, "b": 2}, {"id": 1, "a": "1", "b": "2"}


@pytest.mark.parametrize(
    ("parameters", "same", "different"),
    [
        ({"resolve": "preferInput1"}, [], [OLD]),
        ({"version": 1}, [], [NEW]),
        ({"resolve": "mix", "exceptWhenMix": "b"}, [], [OLD | {"b": "2"}]),
        ({"fuzzyCompare": True}, [OLD], []),
        ({"options": {"skipFields": "a, b"}}, [OLD], []),
    ],
)
def test_compare_datasets_resolves_differences(parameters, same, different):
    assert compared([OLD], [NEW], **parameters) == [[], same, different, []]
