"""MCP Server Trigger, against the official SDK's client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import complete, node, setter, wait_until
from support.deployed import callee
from support.faults import post
from support.http import Server, exported, with_credentials
from support.mcp import offering
from support.models import ai_node
from support.server import InProcess, Served
from support.webhooks import callback_wait

PATH = "/mcp/tools"
TOKEN = "the-token-of-the-tools"
CALCULATOR = ai_node("Calculator", "toolCalculator")
DOUBLE = callee("double", setter("Double", {"twice": "={{ $json.n * 2 }}"}, "number"))


def workflow_tool(name, workflow_id):
    inputs = {
        "mappingMode": "defineBelow",
        "value": {"n": "={{ $fromAI('n', 'A number', 'number') }}"},
        "schema": [{"id": "n", "type": "number"}],
    }
    place = {"__rl": True, "mode": "id", "value": workflow_id}
    given = {"description": "Does it", "workflowId": place, "workflowInputs": inputs}
    return ai_node(name, "toolWorkflow", 2.2, given)


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


@pytest.fixture
def server(tmp_path):
    db = with_credentials(tmp_path / "test.db", exported("httpBearerAuth", token=TOKEN))
    with InProcess(db, DOUBLE) as started:
        yield started


@pytest.mark.parametrize(
    ("version", "suffix", "is_sse"), [(2, "", False), (2, "", True), (1, "/sse", True)]
)
def test_the_sdks_client_lists_and_calls_and_each_call_is_a_run(server, version, suffix, is_sse):
    from mcp import Client, MCPError
    from mcp.client.sse import sse_client

    tools = CALCULATOR, workflow_tool("Double it", "double")
    server.deploy(offering(*tools, version=version, instructions="Be brief"))
    url = server.url + PATH + suffix

    async def use():
        async with Client(sse_client(url) if is_sse else url) as client:
            assert client.instructions == "Be brief"
            listed = {each.name: each for each in (await client.list_tools()).tools}
            assert listed["Double_it"].input_schema["required"] == ["n"]
            with pytest.raises(MCPError, match="no tool named 'Nothing'"):
                await client.call_tool("Nothing")
            return await asyncio.gather(
                client.call_tool("Calculator", {"input": "6 * 7"}),
                client.call_tool("Double_it", {"n": 4}),
                client.call_tool("Double_it", {"n": "four"}),
            )

    product, doubled, refused = complete(use())
    assert (product.is_error, product.content[0].text) == (False, "42")
    assert '"twice":8' in doubled.content[0].text
    assert refused.is_error and "do not fit" in refused.content[0].text
    calls = [each.json("MCP")[0]["mcpToolCall"] for each in server.runs() if "MCP" in each.order]
    assert sorted(each["toolName"] for each in calls) == ["Calculator", "Double_it", "Double_it"]


def test_a_token_is_required_and_never_stored(server):
    guarded = {"authentication": "bearerAuth", "credential": "httpBearerAuth"}
    server.deploy(offering(CALCULATOR, version=2.1, **guarded))
    call = message("tools/call", name="Calculator", arguments={"input": "1"})
    assert server.request("GET", PATH).status == 403
    for token, status in [("wrong", 403), (TOKEN, 200)]:
        headers = {"Authorization": f"Bearer {token}"}
        assert server.request("POST", PATH, None, headers, json=call).status == status
    (only,) = server.runs()
    assert only.json("MCP")[0]["headers"]["authorization"] == "Bearer ********"


@pytest.mark.parametrize(
    ("suffix", "headers", "body", "status", "code"),
    [
        ("", {}, {"jsonrpc": "2.0", "method": "notifications/initialized"}, 202, None),
        ("", {}, message("resources/list"), 200, -32601),
        ("", {}, [message("ping")], 400, -32600),
        ("", {}, message("tools/call", name="Calculator", arguments=[]), 400, -32600),
        ("", {"Content-Type": "text/plain"}, message("ping"), 415, None),
        ("", {"Origin": "https://elsewhere.example"}, message("ping"), 403, None),
        ("?sessionId=gone", {}, message("ping"), 404, None),
    ],
)
def test_what_is_no_call_starts_no_run(server, suffix, headers, body, status, code):
    server.deploy(offering(CALCULATOR))
    reply = server.request("POST", PATH + suffix, None, headers, json=body)
    assert reply.status == status
    assert code is None or reply.json["error"]["code"] == code
    assert not server.runs()


def test_a_tools_failure_is_a_result_unless_it_stops_the_run(server):
    server.deploy(callee("fails", node("Fail", "stopAndError", 1, {"errorMessage": "No stock"})))
    tool, call = (
        workflow_tool("Ship", "fails"),
        message("tools/call", name="Ship", arguments={"n": 1}),
    )
    server.deploy(offering(tool))
    result = server.request("POST", PATH, json=call).json["result"]
    assert result["isError"] and "No stock" in result["content"][0]["text"]
    server.deploy(offering(tool | {"onError": "stopWorkflow"}))
    assert server.request("POST", PATH, json=call).json["error"]["code"] == -32603


def test_a_call_that_waits_for_approval_outlives_the_server(stepfold):
    call, key = message("tools/call", name="Ship", arguments={"n": 1}), {"Idempotency-Key": "k"}
    with Server(lambda request: {"got": request.path}) as outside:
        ask = post(f"{outside.url}/ask", "Ask", "={{ {url: $execution.resumeUrl} }}")
        approved = callee("approved", ask, callback_wait(), post(f"{outside.url}/ship"))
        stepfold("deploy", stepfold.file([approved, offering(workflow_tool("Ship", "approved"))]))

        with Served(stepfold) as server, ThreadPoolExecutor() as callers:
            first = callers.submit(server.request, "POST", PATH, None, key, json=call)
            wait_until(lambda: len(stepfold.json("runs", "--status", "waiting")) == 2)
            server.kill()
            assert first.exception()
            server.start()
            again = callers.submit(server.request, "POST", PATH, None, key, json=call)
            server.request("POST", outside.requests[0].json["url"], json={})
            assert "/ship" in again.result().json["result"]["content"][0]["text"]
        assert [each.path for each in outside.requests] == ["/ask", "/ship"]
    stepfold("verify")
