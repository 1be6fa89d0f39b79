import pytest

from support import node, run_node
from support.inputs import run_on, with_files

ITEM = {"n": 2, "who": {"name": "Ada", "age": 36}}


def assigning(*fields, version=3.4, **parameters):
    assignments = [dict(zip(("name", "type", "value"), field, strict=True)) for field in fields]
    return node("Set", "set", version, {"assignments": {"assignments": assignments}} | parameters)


def others(include, **parameters):
    return assigning(includeOtherFields=True, include=include, **parameters)


def raw(text):
    return node("Set", "set", 3.4, {"mode": "raw", "jsonOutput": text})


def listed(version, *fields):
    return node("Set", "set", version, {"include": "none", "fields": {"values": list(fields)}})


def old(version, keep_only_set=True, **values):
    return node("Set", "set", version, {"keepOnlySet": keep_only_set, "values": values})


MISSING = {"name": "a", "stringValue": "={{ $json.missing }}"}
CASES = {
    "converts": (
        assigning(("a", "string", "={{ $json.n }}"), ("b", "array", "[1]"), ("c", "boolean", "1")),
        {"a": "2", "b": [1], "c": True},
    ),
    "missing is null": (assigning(("a", "string", "={{ $json.missing }}")), {"a": None}),
    "nests": (assigning(("a.b[1]", "number", 1)), {"a": {"b": [None, 1]}}),
    "no dots": (assigning(("a.b", "number", 1), options={"dotNotation": False}), {"a.b": 1}),
    "ignores errors": (
        assigning(("a", "number", "x"), options={"ignoreConversionErrors": True}),
        {"a": "x"},
    ),
    "reads the item as it came": (
        assigning(("n", "number", 9), ("m", "number", "={{ $json.n }}"), includeOtherFields=True),
        ITEM | {"n": 9, "m": 2},
    ),
    "selected": (others("selected", includeFields="who.name, gone"), {"name": "Ada"}),
    "except": (others("except", excludeFields="n,who.age"), {"who": {"name": "Ada"}}),
    "hidden expression": (others("all", includeFields="={{ $('Gone').item }}"), ITEM),
    "raw splices JSON": (raw('={"w": {{ $json.who }}}'), {"w": ITEM["who"]}),
    "raw is repaired": (raw("{a: 'b',}"), {"a": "b"}),
    "3.0 prints undefined": (listed(3, MISSING), {"a": "undefined"}),
    "3.2 has null": (listed(3.2, MISSING), {"a": None}),
    "3.2 defaults": (listed(3.2, {"name": "a", "type": "booleanValue"}), {"a": True}),
    "1 keeps text": (old(1, number=[{"name": "a", "value": "1"}]), {"a": "1"}),
    "2 reads numbers": (old(2, number=[{"name": "a", "value": "1"}]), {"a": 1}),
    "1 sets text last": (
        old(1, string=[{"name": "a", "value": "s"}], boolean=[{"name": "a"}]),
        {"a": "s"},
    ),
    "undefined removes": (
        old(2, False, string=[{"name": "who", "value": "={{ $json.missing }}"}]),
        {"n": 2},
    ),
}


@pytest.mark.parametrize(("tested", "result"), CASES.values(), ids=CASES)
def test_fields(tested, result):
    assert run_node(tested, [ITEM]).json() == [result]


@pytest.mark.parametrize(
    ("tested", "cause"),
    [
        (assigning(("price", "number", "x")), "'price'"),
        (raw("[1]"), "not a JSON object"),
        (listed(3.1, MISSING), "must be text"),
    ],
)
def test_errors(tested, cause):
    assert cause in run_node(tested, [ITEM]).error


@pytest.mark.parametrize(
    ("tested", "files"),
    [
        (assigning(), []),
        (others("all"), ["data"]),
        (others("all", options={"stripBinary": True}), []),
        (others("all", version=3.3), []),
        (assigning(version=3.3, options={"includeBinary": True}), ["data"]),
        (assigning(("copy", "binary", "data")), ["copy"]),
        (old(1, False), ["data"]),
    ],
)
def test_files(tested, files):
    (item,) = run_on(tested, [with_files(ITEM, data="text")]).items()
    assert list(item.get("binary", {})) == files


def test_a_file_from_an_expression_keeps_its_labels_and_needs_no_padding():
    labels = {"mimeType": "text/csv", "fileName": "a", "fileExtension": "tsv", "directory": "/in"}
    tested = assigning(("copy", "binary", "={{ $json }}"))
    (item,) = run_node(tested, [labels | {"data": "aG\nk"}]).items()
    assert item["binary"]["copy"].items() >= (labels | {"data": "aGk="}).items()
    assert "gave no file" in run_node(tested, [labels]).error
