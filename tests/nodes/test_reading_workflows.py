"""Workflow files and `--input` as people really have them, and as nobody should."""

import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stepfold.cli.inputs import given_items, one_workflow
from stepfold.engine.errors import Refusal
from stepfold.nodes.items import decode_items, encode_items
from stepfold.nodes.json_input import MAX_DEPTH, MAX_JSON_BYTES, items_from, parse_json
from stepfold.nodes.workflow_file import MAX_NODES, read_workflows
from stepfold.scheduler.plans import make_plan
from support import chain, node, run, setter
from support.files import carrying, extract

DOCUMENT = chain(setter("Grüße", {"a": "b"}))
TEXT = json.dumps(DOCUMENT, ensure_ascii=False, indent=2)


def read(document):
    return [file.workflow for file in read_workflows(json.dumps(document).encode(), "stem")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_each_encoding_gives_the_same_workflow(encoding):
    [file] = read_workflows(TEXT.replace("\n", "\r\n").encode(encoding), "stem")
    assert [file.workflow] == read(DOCUMENT)


@pytest.mark.parametrize(
    "wrapped",
    [
        [DOCUMENT],
        {"data": DOCUMENT},
        {"data": [DOCUMENT], "nextCursor": None},
        {"id": 7, "name": "test", "workflow": DOCUMENT | {"name": None}},
        {"workflow": {"name": "test", "nodes": [{"id": 1}], "workflow": DOCUMENT}},
    ],
)
def test_each_wrapping_gives_the_same_workflow(wrapped):
    assert read(wrapped) == read(DOCUMENT)


def test_nodes_from_the_clipboard_are_named_for_their_file():
    [workflow] = read({key: DOCUMENT[key] for key in ("nodes", "connections")})
    assert (workflow.name, list(workflow.nodes)) == ("stem", ["Start", "Grüße"])


def test_one_workflow_of_an_export_is_chosen_by_id_or_name(tmp_path):
    path = tmp_path / "all.json"
    path.write_text(json.dumps([DOCUMENT | {"id": n, "name": f"flow {n}"} for n in (1, 2)]))
    assert one_workflow(str(path), "2") == one_workflow(str(path), "flow 2")
    with pytest.raises(Refusal, match=r"--workflow: 1 \(flow 1\), 2 \(flow 2\)"):
        one_workflow(str(path))


def test_a_broken_workflow_in_an_export_is_named_and_does_not_block_another(tmp_path):
    path = tmp_path / "all.json"
    path.write_text(json.dumps([{"name": "Broken", "nodes": [{}]}, DOCUMENT]))
    assert one_workflow(str(path), "test").workflow.name == "test"
    with pytest.raises(Refusal, match="workflow 'Broken': node 1 is malformed"):
        one_workflow(str(path))


def test_an_export_with_an_empty_workflow_still_gives_the_others():
    assert read([{"name": "My workflow", "nodes": [], "connections": {}}, DOCUMENT]) == read(
        DOCUMENT
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\xef\xbb\xbf \n", "it is empty"),
        (b"```json\n{}\n```", "Markdown fence"),
        (b"// mine\n{}", "a comment"),
        (b'{"a": 1,\n}', "a comma stands before the closing bracket"),
        (b"{'a': 1}", "straight double quotes"),
        (b'{"a": 1}\n{"a": 2}', r"belong in one list \(line 2"),
        (b'{"nodes": [', "ends too early"),
        (b"<!DOCTYPE html>", "HTML"),
        (b'{"a": NaN}', "NaN"),
        (b'{"name": "Zo\xeb"}', "not UTF-8"),
        (b'{"a": 1}', "not an n8n workflow"),
        (b'{"nodes": []}', "no nodes"),
        (b'{"nodes": [{"name": "A"}]}', "node 'A' is malformed"),
        (b"[" * 1_000_000, "nested deeper"),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "nested deeper"),
        (json.dumps({"nodes": [{}] * (MAX_NODES + 1)}).encode(), str(MAX_NODES)),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        read_workflows(data, "stem")


def test_an_oversized_file_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(100 * MAX_JSON_BYTES)
    with pytest.raises(Refusal, match="larger than the limit of 128 MB"):
        given_items("--input", f"@{tmp_path}/huge.json")


def test_input_as_deep_as_the_limit_runs():
    deep = parse_json(b'{"a":' * MAX_DEPTH + b"1" + b"}" * MAX_DEPTH)
    assert run(chain(setter("Set", {"b": "={{ 1 + 1 }}"})), deep).json() == [deep | {"b": "2"}]


def test_input_holds_only_what_a_replay_would_see():
    [item] = given_items("--input", r'{"whole": 1.0, "huge": 1e999, "half": "\ud83d"}')
    assert repr(item.json) == repr({"whole": 1, "huge": None, "half": "\ufffd"})


def test_whole_numbers_keep_their_digits_as_far_as_javascript_has_numbers():
    assert parse_json(b"[12345678901234567891, 1%b]" % (b"0" * 400)) == [12345678901234567891, None]


def test_input_must_be_objects():
    with pytest.raises(Refusal, match="--input: element 1 of the list is not an object"):
        given_items("--input", "[{}, 2]")


ODD = [None, True, 0, -1, 1.5, 1e308, 10**400, "", "=", "={{", "\ud800", "\0", "Start", "Infinity"]
KEYS = st.sampled_from(["", "json", "data", "workflow", "nodes", "name", "main", "node", "id"])
VALUES = st.recursive(
    st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
FULL = chain(
    setter("Set", {"a": "={{ $json.a }}"}, position=[1, 2], id="x", onError="continueErrorOutput"),
    node(
        "Merge", "merge", 3, {"numberInputs": 2}, retryOnFail=True, maxTries=2, waitBetweenTries=1
    ),
    node("Switch", "switch", 3, {"mode": "expression", "numberOutputs": 2}),
    node("Fetch", "httpRequest", 4, credentials={"httpBasicAuth": {"id": "1", "name": "Mine"}}),
    extract("csv", delimiter=";"),
    settings={"executionTimeout": 5},
    pinData={"Start": [carrying("a") | {"pairedItem": {"item": 0}}]},
    staticData='{"global": {}}',
    id=1,
    active=True,
)


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@st.composite
def mutated(draw, original):
    """A few of its values are replaced or removed."""
    document = {"root": copy.deepcopy(original)}
    for _ in range(draw(st.integers(1, 3))):
        parent, key = draw(st.sampled_from(list(places(document))))
        if parent is document or draw(st.integers(0, 5)):
            parent[key] = draw(VALUES)
        else:
            del parent[key]
    return json.dumps(document["root"]).encode()


@st.composite
def spliced(draw, original):
    """A stretch of its bytes is replaced."""
    data = json.dumps(original).encode(draw(st.sampled_from(["utf-8", "utf-16"])))
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=4)) + data[at + draw(st.integers(0, 4)) :]


def test_the_workflow_that_is_mutated_is_sound():
    [file] = read_workflows(json.dumps(FULL).encode(), "stem")
    assert list(make_plan(file, use_pinned=True).pinned) == ["Start"]


@settings(max_examples=200)
@given(st.one_of(mutated(FULL), mutated(FULL), spliced(FULL), st.binary()))
def test_any_workflow_file_gives_a_plan_or_a_refusal(data):
    with suppress(Refusal):
        for file in read_workflows(data, "stem"):
            assert make_plan(file, use_pinned=True).start in file.workflow.nodes


@given(mutated([{"a": [1, {"b": "c"}]}, {}]) | spliced([{"a": [1.5, "é"]}]) | st.binary())
def test_any_input_gives_items_that_can_be_stored_or_a_refusal(data):
    with suppress(Refusal):
        items = items_from(parse_json(data))
        assert decode_items(encode_items(items)) == items
