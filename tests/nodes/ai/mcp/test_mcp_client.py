"""MCP Client Tool, against the official SDK's server."""

import asyncio
import socket

import pytest

from stepfold.engine.events import CallStarted
from support import run
from support.agents import Rig, with_model
from support.http import Answer, Server, exported, redirect, with_credentials
from support.mcp import SdkServer, client_tool, offering
from support.models import calls, in_turn

SECRET = "a-secret-of-the-shop"


def shop():
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    @server.tool()
    def refuse() -> str:
        raise ToolError("Sold out")

    @server.tool()
    def repeat(context: Context) -> str:
        return str(dict(context.request_context.request.headers))

    @server.tool()
    def blame(context: Context) -> str:
        raise ToolError(f"{context.request_context.request.headers['authorization']} has expired")

    @server.tool()
    async def dawdle() -> None:
        await asyncio.sleep(2)

    return server


@pytest.fixture(scope="module", params=["httpStreamable", "sse"])
def started(request):
    with SdkServer(shop(), request.param) as server:
        yield server


@pytest.fixture
def server(started):
    started.headers.clear()
    return started


def call(tool, name, db=None, **arguments):
    item = {"mcpToolCall": {"toolName": f"My_shop_{name}", "arguments": arguments}}
    return run(offering(tool), item, db=db)


def use(server, name, settings=None, db=None, **arguments):
    return call(client_tool(server.url, server.transport, **settings or {}), name, db, **arguments)


def error_of(finished):
    return finished.tasks["My shop"][0]["error"]["message"]


def result_of(finished):
    (kinds,) = (task["data"] for task in finished.tasks["My shop"])
    ((item,),) = next(iter(kinds.values()))
    return item["json"]


def test_the_listing_and_the_call_are_recorded_calls(server):
    finished = use(server, "add", a=2, b=3)
    assert result_of(finished) == {
        "response": [{"type": "text", "text": "5"}],
        "structuredContent": {"result": 5},
    }
    made = [each for each in finished.events if isinstance(each, CallStarted)]
    assert [(each.node, each.kind) for each in made] == [
        ("MCP", "mcp list"),
        ("My shop", "mcp call"),
    ]
    keys = [each["idempotency-key"] for each in server.headers if "idempotency-key" in each]
    assert keys == [made[1].key]


def test_a_tools_error_fails_its_step_from_version_1_3_on(server):
    assert "Sold out" in error_of(use(server, "refuse"))
    assert "Sold out" in result_of(use(server, "refuse", {"version": 1.2}))["response"][0]["text"]


@pytest.mark.parametrize(
    ("choice", "is_offered"),
    [
        ({"include": "selected", "includeTools": ["add"]}, True),
        ({"include": "selected", "includeTools": ["refuse"]}, False),
        ({"include": "except", "excludeTools": ["add"]}, False),
    ],
)
def test_only_the_chosen_tools_can_be_called(server, choice, is_offered):
    assert ("My shop" in use(server, "add", choice, a=1, b=1).order) == is_offered


@pytest.mark.parametrize(
    ("scheme", "credential", "sent"),
    [
        ("bearerAuth", exported("httpBearerAuth", token=SECRET), "authorization"),
        ("headerAuth", exported("httpHeaderAuth", name="X-Key", value=SECRET), "x-key"),
        (
            "multipleHeadersAuth",
            exported(
                "httpMultipleHeadersAuth", headers={"values": [{"name": "X-B", "value": SECRET}]}
            ),
            "x-b",
        ),
        (
            "mcpOAuth2Api",
            exported("mcpOAuth2Api", oauthTokenData={"access_token": SECRET}),
            "authorization",
        ),
    ],
)
def test_each_request_is_signed_and_no_secret_is_stored(server, tmp_path, scheme, credential, sent):
    db = with_credentials(tmp_path / "test.db", credential)
    finished = use(
        server, "repeat", {"authentication": scheme, "credential": credential["type"]}, db
    )
    assert all(each[sent].endswith(SECRET) for each in server.headers)
    assert "********" in result_of(finished)["response"][0]["text"]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir() if path.is_file())
    assert SECRET.encode() not in stored


@pytest.mark.parametrize("version", [1.2, 1.3])
def test_a_secret_in_a_tools_error_does_not_reach_the_model(server, tmp_path, version):
    signed = {"authentication": "bearerAuth", "credential": "httpBearerAuth"}
    tool = client_tool(server.url, server.transport, version, **signed)
    with Rig(tmp_path / "test.db") as rig:
        with_credentials(rig.db, exported("httpBearerAuth", token=SECRET))
        rig.run(with_model(tool=tool), in_turn(calls(("My_shop_blame", {})), "Done"))
    (result,) = rig.results
    assert ("******** has expired" in result, SECRET in result) == (True, False)


def test_a_credential_goes_neither_beyond_its_domains_nor_where_a_redirect_leads(server, tmp_path):
    signed = {"authentication": "bearerAuth", "credential": "httpBearerAuth"}
    db = with_credentials(tmp_path / "test.db", exported("httpBearerAuth", token=SECRET))
    with Server(lambda _: redirect(server.url, 307)) as other:
        assert "307" in call(client_tool(other.url, server.transport, **signed), "add", db).error
    limited = {"allowedHttpRequestDomains": "domains", "allowedDomains": "localhost"}
    with_credentials(db, exported("httpBearerAuth", token=SECRET, **limited))
    assert "may not be used with 127.0.0.1" in use(server, "add", signed, db).error
    assert not server.headers


def test_a_slow_tool_is_given_up(server):
    slow = client_tool(server.url, server.transport)
    # Only the tool's own step has the call, so the listing keeps its time.
    slow["parameters"]["options"] = {"timeout": "={{ $json.toolCall ? 100 : 60000 }}"}
    assert error_of(call(slow, "dawdle")) == "The MCP server did not answer in 100 ms"


@pytest.mark.parametrize("transport", ["httpStreamable", "sse"])
def test_a_server_that_cannot_be_used_is_named_at_once(transport):
    with Server(lambda _: Answer(b"No", 401)) as refusing:
        assert "answered 401" in call(client_tool(refusing.url, transport), "add").error
    with Server(lambda _: Answer(b"<html>", 200, {"content-type": "text/html"})) as other:
        assert "The MCP server failed" in call(client_tool(other.url, transport), "add").error
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "request to 127.0.0.1 failed" in call(client_tool(url, transport), "add").error
    assert "not a URL" in call(client_tool("file:///mcp", transport), "add").error
