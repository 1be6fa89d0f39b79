"""Workflow files and `--input` as people really have them, and as nobody should."""

import json

import pytest

from stepfold.cli.inputs import given_items, one_workflow
from stepfold.engine.errors import Refusal
from stepfold.nodes.loading.workflow_file import MAX_NODES, read_workflows
from stepfold.nodes.sdk.json_input import MAX_DEPTH, MAX_JSON_BYTES, parse_json
from support import chain, node, run, setter

DOCUMENT = chain(setter("Grüße", {"a": "b"}))
TEXT = json.dumps(DOCUMENT, ensure_ascii=False, indent=2)


def read(document):
    return [file.workflow for file in read_workflows(json.dumps(document).encode(), "stem")]


def test_credentials_that_were_blacked_out_count_as_not_chosen():
    assert read(chain(node("A", credentials="(removed)"))) == read(chain(node("A")))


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
    with pytest.raises(Refusal, match=r"--choose: 1 \(flow 1\), 2 \(flow 2\)"):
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
        (b'\xef\xbb\xbf{"name": "Zo\xeb"}', "not UTF-8"),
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


def test_input_that_names_a_file_is_told_how_to_read_it():
    with pytest.raises(Refusal, match="write --input @/"):
        given_items("--input", __file__)


@pytest.mark.parametrize("key", [{"position": ["Infinity", 0]}, {"typeVersion": "NaN"}])
def test_a_number_that_the_log_could_not_hold_is_refused(key):
    with pytest.raises(Refusal, match="node 'A' is malformed"):
        read(chain(node("A", disabled=True) | key))
