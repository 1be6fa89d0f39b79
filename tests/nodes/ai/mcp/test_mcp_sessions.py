"""One session with an MCP server for each run."""

import asyncio
import json

import pytest

from support import complete, running, wait_until
from support.agents import Rig, with_model
from support.deployed import callee, work_off
from support.graphs import wait
from support.http import Answer, Server
from support.mcp import SdkServer, client_tool
from support.models import agent, ai_node, calls, in_turn, turn_of
from support.server import send

COUNT = calls(("My_shop_count", {}))


class Counting:
    """A server of streamable HTTP whose one tool counts its calls in each session."""

    def __init__(self, unknown=404):
        self.counts, self.opened, self.closed, self.made = {}, 0, [], []
        self._unknown = unknown

    def __call__(self, request):
        session = request.headers.get("mcp-session-id")
        if request.method == "DELETE":
            self.closed.append(session)
        if request.method != "POST":
            return Answer(b"", 405)
        message, headers = request.json, {}
        if message["method"] == "initialize":
            self.opened += 1
            self.counts[session := f"s{self.opened}"] = 0
            headers = {"Mcp-Session-Id": session}
            about = {"capabilities": {}, "serverInfo": {"name": "counter", "version": "1"}}
            result = about | {"protocolVersion": "2025-06-18"}
        elif session not in self.counts:
            return Answer({"error": "No valid session ID"}, self._unknown)
        elif message["method"] == "tools/list":
            result = {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]}
        elif message["method"] == "tools/call":
            self.counts[session] += 1
            self.made.append((session, self.counts[session]))
            result = {"content": []}
        else:
            return Answer(b"", 202)
        return Answer({"jsonrpc": "2.0", "id": message["id"], "result": result}, 200, headers)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "stepfold.db") as started:
        yield started


def test_a_runs_calls_share_a_session_which_ends_with_it(rig):
    with Server(app := Counting()) as server:
        for _ in range(2):
            rig.run(with_model(tool=client_tool(server.url)), in_turn(COUNT, COUNT, "Done"))
    assert app.made == [("s1", 1), ("s1", 2), ("s2", 1), ("s2", 2)]
    assert app.closed == ["s1", "s2"]
    keys = [each.headers.get("idempotency-key") for each in server.requests]
    assert len(set(filter(None, keys))) == 4


@pytest.mark.parametrize("status", [404, 400])
def test_a_session_that_the_server_has_dropped_is_replaced(rig, status):
    def script(body):
        if turn_of(body) == 1:
            app.counts.clear()
        return COUNT if turn_of(body) < 3 else "Done"

    with Server(app := Counting(status)) as server:
        rig.run(with_model(tool=client_tool(server.url)), script)
    assert app.made == [("s1", 1), ("s2", 1), ("s2", 2)]
    assert not any("error" in each for each in rig.results)


def test_a_call_that_fails_in_any_other_way_is_not_sent_again(rig):
    def failing(request):
        answer = app(request)
        return Answer({}, 500) if b"tools/call" in request.body and len(app.made) == 1 else answer

    app = Counting()
    with Server(failing) as server:
        rig.run(with_model(tool=client_tool(server.url)), in_turn(COUNT, COUNT, "Done"))
    assert app.made == [("s1", 1), ("s1", 2)]
    assert "answered 500" in rig.results[0]


def test_a_call_whose_session_is_dropped_while_it_is_under_way_is_not_sent_again(rig):
    def breaking(request):
        if "last-event-id" in request.headers:
            return Answer({"error": "No valid session ID"}, 404)
        is_first, answer = not app.made, app(request)
        if not (is_first and app.made):
            return answer
        app.counts.clear()
        return Answer(b"id: 1\nretry: 1\ndata:\n\n", 200, {"Content-Type": "text/event-stream"})

    app = Counting()
    with Server(breaking) as server:
        rig.run(with_model(tool=client_tool(server.url)), in_turn(COUNT, COUNT, "Done"))
    assert app.made == [("s1", 1), ("s2", 1)]
    assert ["error" in each for each in rig.results] == [True, False]


def test_a_long_wait_ends_the_session_and_no_call_is_made_again_after_it(rig):
    async def wake():
        async with running(rig.db) as runtime:
            runtime.services.clock.ms += 3_600_000
            await work_off(runtime)

    child = callee("child", wait("Wait", 3600))
    slow = ai_node("Slow", "toolWorkflow", 2.2, {"source": "parameter", "workflowJson": child})
    script = in_turn(COUNT, calls(("Slow", {"input": ""})), COUNT, "Done")
    with Server(app := Counting()) as server:
        rig.run(with_model(tool=[client_tool(server.url), slow]), script)
        assert app.closed == ["s1"]
        complete(wake())
    assert (app.made, app.closed) == ([("s1", 1), ("s2", 1)], ["s1", "s2"])


def test_items_that_lead_to_different_addresses_share_no_session(rig):
    with Server(app := Counting()) as server:
        tool = client_tool(f"={server.url}/{{{{ $json.shop }}}}")
        items = [{"shop": each} for each in "aab"]
        rig.run(with_model(agent("Count"), tool=tool), in_turn(COUNT, "Done"), items)
    assert app.made == [("s1", 1), ("s1", 2), ("s2", 1)]


@pytest.mark.parametrize("transport", ["httpStreamable", "sse"])
def test_the_official_server_sees_one_session_for_each_run(rig, transport):
    from mcp.server.mcpserver import Context, MCPServer

    shop = MCPServer("shop", log_level="CRITICAL")

    @shop.tool()
    def count(context: Context) -> str:
        request = context.request_context.request
        return request.headers.get("mcp-session-id") or request.query_params["session_id"]

    seen = []
    with SdkServer(shop, transport) as server:
        for _ in range(2):
            document = with_model(tool=client_tool(server.url, transport))
            rig.run(document, in_turn(COUNT, COUNT, "Done"))
            seen += (json.loads(each)[0]["response"][0]["text"] for each in rig.results)
    assert seen[0] == seen[1] != seen[2] == seen[3]


def test_a_server_that_has_only_the_protocol_without_sessions_works_too(rig):
    from mcp.server.mcpserver import MCPServer

    def modern_only(request):
        if b'"initialize"' in request.body:
            error = {"code": -32022, "message": "Unsupported protocol version"}
            return Answer({"jsonrpc": "2.0", "id": request.json["id"], "error": error}, 400)
        headers = {name: text for name, text in request.headers.items() if name != "host"}
        reply = send(request.method, real.url, request.body, headers)
        return Answer(reply.body, reply.status, {"Content-Type": reply.headers["content-type"]})

    shop = MCPServer("shop", log_level="CRITICAL")
    shop.tool(name="count")(lambda: "One")
    with SdkServer(shop) as real, Server(modern_only) as server:
        rig.run(with_model(tool=client_tool(server.url)), in_turn(COUNT, "Done"))
    assert "One" in rig.results[0]


def test_a_stream_of_events_that_has_broken_off_is_opened_again(rig):
    from mcp.server.mcpserver import MCPServer

    class Breaking(SdkServer):
        async def _note(self, scope, receive, send):
            if scope.get("method") == "GET":
                streams.append(asyncio.current_task())
            await super()._note(scope, receive, send)

    def script(body):
        if turn_of(body) == 1:
            streams[0].get_loop().call_soon_threadsafe(streams[0].cancel)
            wait_until(streams[0].done)
        return COUNT if turn_of(body) < 2 else "Done"

    shop, streams, numbers = MCPServer("shop", log_level="CRITICAL"), [], iter(["One", "Two"])
    shop.tool(name="count")(lambda: next(numbers))
    with Breaking(shop, "sse") as server:
        rig.run(with_model(tool=client_tool(server.url, "sse")), script)
    assert [json.loads(each)[0]["response"][0]["text"] for each in rig.results] == ["One", "Two"]
    assert len(streams) == 2
