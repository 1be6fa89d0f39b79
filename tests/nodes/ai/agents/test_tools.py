import json

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.ai.tools import toolbox
from stepfold.nodes.ai.tools.calculator import calculate
from stepfold.nodes.ai.tools.from_ai import arguments_schema
from stepfold.nodes.sdk.errors import NodeError
from support import complete, node, plan_of, running, setter
from support.agents import THINK, with_model
from support.deployed import callee, deploy, work_off
from support.graphs import wait
from support.http import Answer, Server, pairs
from support.models import agent, ai_node, calls, in_turn
from support.running import Finished


def called(rig, tool, *arguments, items=None):
    """What the model is told of each call."""
    name = tool["parameters"].get("name", tool["name"])
    script = in_turn(calls(*((name, each) for each in arguments)), "Done")
    finished = rig.run(with_model(agent("Hi", 2), tool=tool), script, items)
    assert finished.status == "success", finished.error
    return rig.results


def test_from_ai_is_found_in_any_expression_however_it_is_written():
    parameters = {
        "a": "={{ /*override*/ $fromAI('city', `It's (a), b`, 'string') }}",
        "b": [{"c": '={{ $fromai("n", "", "number", Math.max(1, 2)) + $fromAI("city") }}'}],
        "text": "$fromAI('not_an_expression')",
    }
    assert arguments_schema(parameters) == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "It's (a), b"},
            "n": {"type": "number"},
        },
        "required": ["city"],
    }


@pytest.mark.parametrize(
    ("kind", "url", "cause"),
    [
        ("httpRequestTool", "={{ $fromAI('a b') }}", "needs a fixed key"),
        ("httpRequestTool", "={{ $fromAI('a', '', 'date') }}", "must be one of string"),
        ("nobody.nothingTool", "", "nobody.nothing"),
    ],
)
def test_a_tool_that_cannot_work_is_refused_before_the_run(rig, kind, url, cause):
    with pytest.raises(Refusal, match=cause):
        plan_of(with_model(tool=node("Get", kind, 4.2, {"url": url})))


def test_any_node_is_a_tool_and_the_items_fields_are_not_the_models_to_set(rig):
    query = pairs(
        city="={{ $fromAI('city') }}",
        n="={{ $fromAI('n', '', 'number', 3) }}",
        user="={{ $json.user }}",
        asked="={{ $fromAI('user') }}",
    )
    with Server(lambda request: request.query) as api:
        parameters = {"url": api.url, "sendQuery": True, "queryParameters": query}
        item = {"user": "ann", "n": 8, "query": {"city": "Rome"}}
        tool = node("Get", "httpRequestTool", 4.2, parameters | {"toolDescription": "Weather"})
        (result,) = called(rig, tool, {"city": "A&b", "user": "bob"}, items=[item])
    assert json.loads(result) == [{"city": "A&b", "n": "3", "user": "ann", "asked": "bob"}]
    assert rig.tools["Get"]["description"] == "Weather"


@pytest.mark.parametrize(
    ("body", "options", "told"),
    [
        (
            {"rows": [{"a": 1, "b": 2}]},
            {"dataField": "rows", "fieldsToInclude": "except", "fields": "b"},
            [{"a": 1}],
        ),
        (
            b"<p>One <b>two</b></p><p>Three</p><div>No</div>",
            {"responseType": "html", "cssSelector": "p", "onlyContent": True},
            [{"data": '[\n  "One two",\n  "Three"\n]'}],
        ),
        (
            b"<p>One two</p>",
            {"responseType": "text", "truncateResponse": True, "maxLength": 3},
            [{"data": "One"}],
        ),
    ],
)
def test_a_reply_can_be_cut_down_for_the_model(rig, body, options, told):
    headers = {"Content-Type": "text/html"} if isinstance(body, bytes) else {}
    with Server(lambda request: Answer(body, headers=headers)) as api:
        parameters = {"url": api.url, "optimizeResponse": True, **options}
        (result,) = called(rig, node("Get", "httpRequestTool", 4.2, parameters), {})
    assert json.loads(result) == told


def test_what_the_model_puts_in_a_placeholder_stays_a_value(rig):
    placeholders = [{"name": "id"}, {"name": "note"}, {"name": "n", "type": "number"}]
    query = [{"name": "q"}, {"name": "page", "valueProvider": "modelOptional"}]
    hostile = {"id": "../a?b", "note": '", "admin": true, "x": "{n}', "n": 2, "q": "&"}
    with Server(lambda request: {"ok": True}) as api:
        parameters = {
            "method": "POST",
            "url": f"{api.url}/notes/{{id}}",
            "sendQuery": True,
            "parametersQuery": {"values": query},
            "sendBody": True,
            "specifyBody": "json",
            "jsonBody": '{"note": "On {id}: {note}", "n": {n}}',
            "placeholderDefinitions": {"values": placeholders},
        }
        tool = ai_node("Note", "toolHttpRequest", 1.1, parameters)
        results = called(rig, tool, hostile, hostile | {"id": ".."})
    (request,) = api.requests
    assert request.target == "/notes/..%2Fa%3Fb?q=%26"
    assert request.json == {"note": f"On ../a?b: {hostile['note']}", "n": 2}
    assert results == ['{\n  "ok": true\n}', "Error: id cannot be '..'"]
    assert rig.tools["Note"]["parameters"]["required"] == ["id", "note", "n", "q"]


def test_code_gets_an_object_if_it_specifies_one(rig):
    parameters = {
        "specifyInputSchema": True,
        "jsonSchemaExample": '{"a": 1, "b": 1}',
        "jsCode": "return {sum: query.a + query.b}",
    }
    results = called(rig, ai_node("Add", "toolCode", 1.3, parameters), {"a": 1, "b": 2}, {"a": 1})
    assert results[0] == '{"sum":3}'
    assert '"b" is a required property' in results[1]


def test_a_null_means_the_default_and_quoted_values_get_their_types(rig):
    code = {"jsCode": "return query", "specifyInputSchema": True, "schemaType": "manual"}
    properties = {
        "n": {"type": "integer", "default": 5},
        "id": {"type": "string"},
        "on": {"type": "boolean"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "rows": {"type": "array", "items": {"$ref": "#/definitions/row"}},
    }
    row = {"type": "object", "properties": {"x": {"type": "number"}, "y": {"type": "number"}}}
    schema = {"properties": properties, "required": ["id"], "definitions": {"row": row}}
    tool = ai_node("Echo", "toolCode", 1.3, code | {"inputSchema": json.dumps(schema)})
    first, second, *refused = called(
        rig,
        tool,
        {"n": None, "id": 7, "on": None, "note": None},
        {"n": "2", "id": "007", "on": "False", "rows": '[{"x": "1.5", "y": null}]'},
        {"id": None},
        *({"id": "a", "n": each} for each in ("", "2.5", "two", "Infinity")),
        {"id": "a", "on": "yes"},
    )
    assert json.loads(first) == {"n": 5, "id": "7", "note": None}
    assert json.loads(second) == {"n": 2, "id": "007", "on": False, "rows": [{"x": 1.5}]}
    assert [each.startswith("Error: The arguments do not fit") for each in refused] == [True] * 6


def test_text_becomes_a_number_only_if_that_loses_no_digit():
    exact = {"007": 7, "1e3": 1000, "0x10": 16, "19.90": 19.9, "9007199254740993": 2**53 + 1}
    inexact = ["9007199254740993.0", "0x20000000000001", "1e-999", f"1e-{'9' * 30}", " ", "1_0"]
    numbers = {"type": "array", "items": {"type": "number"}}
    assert toolbox.converted([*exact, *inexact], numbers) == [*exact.values(), *inexact]


def test_a_reference_may_lead_through_a_list_and_an_escaped_name():
    either = {"anyOf": [{"type": "number"}, {"type": "null"}]}
    properties = {"a/b": either, "n": {"$ref": "#/properties/a~1b/anyOf/0"}}
    assert toolbox.converted({"n": "2"}, {"properties": properties}) == {"n": 2}


def test_from_ai_gives_its_default_for_a_null_and_json_for_its_text(rig):
    body = "={{ {n: $fromAI('n', '', 'number', 5), tags: $fromAI('tags', '', 'json')} }}"
    with Server(lambda request: {}) as api:
        sending = {"method": "POST", "sendBody": True, "specifyBody": "json", "jsonBody": body}
        tool = node("Find", "httpRequestTool", 4.2, sending | {"url": api.url})
        called(rig, tool, {"n": None, "tags": '["a"]'})
    assert [each.json for each in api.requests] == [{"n": 5, "tags": ["a"]}]


def test_a_call_that_an_earlier_release_refused_is_not_made_when_the_run_wakes(rig, monkeypatch):
    child = callee("child", wait("Wait", 3600))
    slow = ai_node("Slow", "toolWorkflow", 2.2, {"source": "parameter", "workflowJson": child})
    tries = [calls(("Think", {"input": 7})), calls(("Think", {"input": "7"}))]
    script = in_turn(*tries, calls(("Slow", {"input": ""})), "Done")
    with monkeypatch.context() as earlier:
        earlier.setattr(toolbox, "converted", lambda arguments, _: arguments)
        resting = rig.run(with_model(tool=[THINK, slow]), script)

    async def wake():
        async with running(rig.db) as runtime:
            runtime.services.clock.ms += 3_600_000
            await work_off(runtime)
            return Finished(runtime.store, resting.id)

    assert complete(wake()).order[1:] == ["Think", "Slow", "Agent"]


def test_a_workflows_inputs_get_the_types_that_it_declares(rig):
    inputs = {
        "value": {"n": "={{ $fromAI('n') }}", "text": "={{ $fromAI('n') }}", "old": "x"},
        "schema": [
            {"id": "n", "displayName": "n", "type": "number"},
            {"id": "text", "displayName": "text", "type": "string"},
            {"id": "old", "displayName": "old", "type": "string", "removed": True},
        ],
    }
    tool = ai_node("Sub", "toolWorkflow", 2.2, {"workflowId": "child", "workflowInputs": inputs})

    async def publish():
        async with running(rig.db) as runtime:
            await deploy(runtime, callee("child", node("Same")))

    complete(publish())
    good, bad = called(rig, tool, {"n": "12"}, {"n": "dozen"})
    assert json.loads(good) == [{"query": {"n": "12"}, "n": 12, "text": "12"}]
    assert "cannot be read as a number" in bad


@pytest.mark.parametrize(
    ("version", "own", "told"),
    [
        (2.2, {}, [{"query": "x", "response": "X"}]),
        (1.3, {"fields": {"values": [{"name": "k"}]}}, {"query": "x", "k": "", "response": "X"}),
        (1, {"name": "shout"}, "X"),
    ],
)
def test_a_workflow_gets_the_query_and_gives_its_items(rig, version, own, told):
    child = callee("child", setter("Shout", {"response": "={{ $json.query.toUpperCase() }}"}))
    parameters = {"source": "parameter", "workflowJson": json.dumps(child), **own}
    (result,) = called(rig, ai_node("Sub", "toolWorkflow", version, parameters), {"input": "x"})
    assert (result if isinstance(told, str) else json.loads(result)) == told


@pytest.mark.parametrize(
    ("expression", "result"),
    [("2 + 2^3", "10"), ("0.1+0.2", "0.3"), ("-sqrt(16) % 3", "-1"), ("max(1, PI)*0", "0")],
)
def test_the_calculator_works_out_arithmetic(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize("expression", ["1/0", "9^9^9^9", "open('f')", "2 +", "-" * 1999 + "1"])
def test_the_calculator_refuses_all_else(expression):
    with pytest.raises(NodeError, match="cannot be worked out"):
        calculate(expression)
