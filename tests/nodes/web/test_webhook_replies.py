"""What a webhook answers. Unless a test says otherwise, it is what n8n 2.40.7 does."""

import json

import pytest

from support import code, node
from support.webhooks import Hooks, pause, respond, say

JSON = "application/json; charset=utf-8"
HTML = "text/html; charset=utf-8"
STARTED = '{"message":"Workflow was started"}'
FAILED = (500, JSON, '{"message":"Error in workflow"}')
FIRST = '{"a":{"b":"<i>"},"n":5}'
BOTH = f'[{FIRST},{{"n":6}}]'

TWO = code(
    "Two",
    """const file = (data, mimeType) => ({data: btoa(data), mimeType});
    const binary = {data: file("hi", "text/html"), other: file("png", "image/png")};
    return [{json: {a: {b: "<i>"}, n: 5}, binary}, {json: {n: 6}}];""",
)
NONE = code("None", "return [];")
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "a secret of the workflow"})


def headers(**values):
    entries = [{"name": name.replace("_", "-"), "value": each} for name, each in values.items()]
    return {"responseHeaders": {"entries": entries}}


def status(chosen, custom=200):
    return {"responseCode": {"values": {"responseCode": chosen, "customCode": custom}}}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Hooks(tmp_path_factory.mktemp("replies") / "test.db") as hooks:
        yield hooks


def answer(server, *nodes, **parameters):
    reply = server.post(server.add(*nodes, **parameters), json={"n": 1})
    return reply.status, reply.headers["Content-Type"], reply.text


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, (200, JSON, STARTED)),
        ({"options": {"responseData": "<b>"}}, (200, HTML, "<b>")),
        ({"options": {"responseData": "x", "noResponseBody": True}}, (200, JSON, "")),
        ({"options": status(204)}, (204, None, "")),
        ({"options": status("customCode", 418)}, (418, JSON, STARTED)),
        ({"version": 1, "responseCode": 202}, (202, JSON, STARTED)),
        ({"version": 2, "responseCode": 202}, (200, JSON, STARTED)),
        ({"options": headers(Content_Type="text/x")}, (200, "text/x; charset=utf-8", STARTED)),
    ],
)
def test_on_receipt(server, parameters, expected):
    assert answer(server, FAIL, mode="onReceived", **parameters) == expected


def test_unlike_in_n8n_the_answer_on_receipt_can_read_the_request(server):
    options = {"responseData": "={{ $json.body }}"}
    assert answer(server, mode="onReceived", options=options) == (200, JSON, '{"n":1}')


@pytest.mark.parametrize(
    ("nodes", "parameters", "expected"),
    [
        ([TWO], {}, (200, JSON, FIRST)),
        ([TWO], {"responseData": "allEntries"}, (200, JSON, BOTH)),
        ([NONE], {"responseData": "allEntries"}, (200, JSON, "[]")),
        ([TWO], {"responseData": "noData", "options": status(201)}, (201, JSON, "")),
        ([TWO], {"responseData": "firstEntryBinary"}, (200, "text/html", "hi")),
        ([TWO], {"options": {"responsePropertyName": "a.b"}}, (200, HTML, "<i>")),
        ([TWO], {"options": {"responsePropertyName": "n"}}, (200, JSON, "5")),
        ([TWO], {"options": {"responsePropertyName": "missing"}}, (200, JSON, "")),
        ([TWO], {"options": {"responseContentType": "a/b"}}, (200, "a/b; charset=utf-8", FIRST)),
        ([pause(0.01), TWO], {}, (200, JSON, FIRST)),
        ([TWO, pause(3600), FAIL], {}, (200, JSON, FIRST)),
        ([FAIL], {}, FAILED),
    ],
)
def test_from_the_last_node(server, nodes, parameters, expected):
    assert answer(server, *nodes, **parameters) == expected


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, (200, JSON, FIRST)),
        ({"respondWith": "allIncomingItems"}, (200, JSON, BOTH)),
        ({"options": {"responseKey": "x.y"}}, (200, JSON, f'{{"x":{{"y":{FIRST}}}}}')),
        ({"respondWith": "json", "responseBody": "[ 1 ]"}, (200, JSON, "[1]")),
        ({"respondWith": "json", "responseBody": "={{ $json }}"}, (200, JSON, FIRST)),
        ({"respondWith": "json", "responseBody": "no JSON"}, FAILED),
        ({"respondWith": "text", "responseBody": "={{ $json.a.b }}é"}, (200, HTML, "<i>é")),
        ({"respondWith": "text", "responseBody": "={{ $json }}"}, (200, JSON, FIRST)),
        ({"respondWith": "noData", "options": {"responseCode": 404}}, (404, JSON, "")),
        ({"respondWith": "binary"}, (200, "text/html", "hi")),
        (
            {"respondWith": "binary", "responseDataSource": "set", "inputFieldName": "other"},
            (200, "image/png", "png"),
        ),
    ],
)
def test_from_respond_to_webhook(server, parameters, expected):
    assert answer(server, TWO, respond(**parameters), mode="responseNode") == expected


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([say("1"), say("2", "Again"), FAIL], (200, HTML, "1")),
        ([NONE, say("1")], (200, JSON, "")),
        ([FAIL, say("1")], FAILED),
    ],
)
def test_the_first_reply_counts_or_else_the_end(server, nodes, expected):
    assert answer(server, *nodes, mode="responseNode") == expected


@pytest.mark.parametrize(
    ("nodes", "mode", "cause"),
    [
        ([NONE], "lastNode", "no item"),
        ([], "responseNode", "has none"),
        ([say("1")], "onReceived", "not set to use it"),
    ],
)
def test_a_mode_that_cannot_be_followed_is_an_error(server, nodes, mode, cause):
    code, _, text = answer(server, *nodes, mode=mode)
    assert (code, cause in text) == (500, True)


@pytest.mark.parametrize(
    ("given", "location"),
    [
        ("http://a.example/?b", "http://a.example/?b"),
        ("a.example:8080/b", "https://a.example:8080/b"),
        ("/b", "/b"),  # n8n makes https:///b of it
    ],
)
def test_a_redirect(server, given, location):
    redirect = respond(respondWith="redirect", redirectURL=given)
    reply = server.post(server.add(redirect, mode="responseNode"))
    assert (reply.status, reply.headers["Location"]) == (307, location)


def test_both_nodes_add_headers_and_a_failure_keeps_the_webhooks(server):
    own = headers(X_A="webhook", X_B="webhook")
    path = server.add(respond(options=headers(X_B="respond")), mode="responseNode", options=own)
    reply = server.post(path)
    assert (reply.headers["X-A"], reply.headers["X-B"]) == ("webhook", "respond")
    assert server.post(server.add(FAIL, options=own)).headers["X-A"] == "webhook"


def test_a_workflows_headers_cannot_break_the_reply_or_its_sandbox(server, caplog):
    given = headers(
        X_Echo="={{ $json.body.text }}",
        Content_Length="1",
        Clear_Site_Data='"*"',
        Content_Security_Policy="sandbox allow-same-origin",
    )
    path = server.add(
        respond(respondWith="text", responseBody="whole", options=given), mode="responseNode"
    )
    reply = server.post(path, json={"text": "a\r\nX-Added: 1"})
    assert reply.text == "whole"
    assert {"x-echo", "x-added", "clear-site-data"}.isdisjoint(map(str.lower, reply.headers))
    ours = reply.headers.get_all("Content-Security-Policy")[-1].split()
    assert (ours[0], "allow-same-origin" in ours) == ("sandbox", False)
    assert "leaves out the header 'x-echo'" in caplog.text


def test_streaming_sends_each_reply_as_lines(server):
    nodes = [
        TWO,
        say("hi", "Text") | {"id": "text-id"},
        respond("Each", respondWith="allIncomingItems"),
        respond("Off", options={"enableStreaming": False}),
        respond("Old", 1.4),
        FAIL,
    ]
    code, kind, text = answer(server, *nodes, mode="streaming")
    lines = [json.loads(line) for line in text.splitlines()]
    assert (code, kind) == (200, JSON)
    assert [line["type"] for line in lines] == ["begin", "item", "end"] * 3 + ["error"]
    assert [
        (line["metadata"]["nodeName"], line["metadata"]["itemIndex"], line["content"])
        for line in lines[1::3]
    ] == [("Text", 0, "hi"), ("Each", 0, FIRST), ("Each", 1, '{"n":6}')]
    assert {"nodeId": "text-id", "runIndex": 0}.items() <= lines[0]["metadata"].items()


def test_a_request_that_fails_the_condition_is_acknowledged_and_not_run(server):
    path = server.add(options={"onlyRunIf": "={{ $json.body.n === 2 }}"})
    skipped, taken = (server.post(path, json={"n": n}) for n in (1, 2))
    assert (skipped.status, skipped.headers["Stepfold-Run"]) == (200, None)
    assert taken.json["body"] == {"n": 2}
