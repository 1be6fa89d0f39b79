"""The error in an error workflow's item has the fields that n8n gives it."""

import json

from support import code, node
from support.deployed import call, callee
from support.error_items import error_of
from support.hosted import free_port
from support.http import Answer, Server, request_node

SECRET = "a-very-secret-key"


def test_a_failed_request_gives_its_status_and_where_it_failed(tmp_path):
    with Server(lambda _: Answer(b"Down", 503)) as server:
        error = error_of(tmp_path, request_node(server.url))
    assert (error["name"], error["httpCode"], error["description"]) == (
        "NodeApiError",
        "503",
        "Down",
    )
    assert error["context"] == {"itemIndex": 0}
    assert (error["node"]["type"], error["node"]["typeVersion"]) == (
        "n8n-nodes-base.httpRequest",
        4.2,
    )
    assert error["stack"].splitlines() == [
        "NodeApiError: The server answered 503 Service Unavailable",
        '    at node "Fetch" (n8n-nodes-base.httpRequest 4.2), item 0',
        '    at workflow "Job" (job)',
    ]


def test_a_request_with_no_reply_gives_the_cause(tmp_path):
    error = error_of(tmp_path, request_node(f"http://127.0.0.1:{free_port()}"))
    assert error["httpCode"] == "ECONNREFUSED"


def test_a_parent_has_the_status_of_its_child(tmp_path):
    with Server(lambda _: Answer(b"", 429)) as server:
        error = error_of(tmp_path, call("child"), callee("child", request_node(server.url)))
    assert (error["httpCode"], error["node"]["name"]) == ("429", "Call")


def test_code_gives_its_line(tmp_path):
    error = error_of(tmp_path, code("Code", "const a = 1\nthrow new Error('boom')"))
    assert (error["message"], error["lineNumber"]) == ("boom [line 2]", 2)
    assert "boom [line 2]" in error["stack"]
    assert "httpCode" not in error


def test_the_object_of_stop_and_error_is_metadata_and_no_reply(tmp_path):
    given = {"message": "No stock", "status": 409, "name": "Ada"}
    parameters = {"errorType": "errorObject", "errorObject": json.dumps(given)}
    error = error_of(tmp_path, node("Stop", "stopAndError", 1, parameters))
    assert (error["name"], error["context"]) == ("NodeOperationError", {"metadata": given})
    assert "httpCode" not in error


def test_a_secret_that_the_server_repeats_is_masked_in_the_fields_that_describe(tmp_path):
    key = {"name": "X-Key", "value": SECRET}
    with Server(lambda got: Answer(f"Bad key {got.headers['X-Key']}".encode(), 401)) as server:
        fetch = request_node(f"{server.url}/in-the-file", credential="httpHeaderAuth")
        error = error_of(tmp_path, fetch, httpHeaderAuth=key)
    described = json.dumps([error[name] for name in ("stack", "messages", "node", "context")])
    assert "Bad key" in described
    assert SECRET not in described
    assert "in-the-file" not in described
