"""One connection to an MCP server, through the official SDK."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Any

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from ...http.addresses import parse_url
from ...http.credential import Credential
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.values import JsonObject
from .messages import NAME, Calling, Listed, Listing, Result, own_version
from .transport import Transport

MAX_PAGES = 100
MAX_EVENT_BYTES = 64 * 2**20

# Its records quote a server's words unmasked. What goes wrong becomes the node's error instead.
for _name in ("mcp", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


async def _list_tools(client: Client) -> list[Listed]:
    tools: list[Listed] = []
    cursor = None
    for _page in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += (Listed(t.name, t.description or "", t.input_schema) for t in page.tools)
        if not (cursor := page.next_cursor):
            return tools
    raise NodeError(f"The MCP server's list of tools goes on beyond {MAX_PAGES} pages")


async def _call_tool(client: Client, request: Calling) -> Result:
    result = await client.call_tool(request.name, request.arguments)
    content: list[JsonObject] = [
        each.model_dump(mode="json", by_alias=True, exclude_none=True) for each in result.content
    ]
    return Result(content, result.structured_content, result.is_error)


async def in_session(
    context: Context, credential: Credential | None, request: Listing, idempotency_key: str
) -> list[Listed] | Result:
    """Once the work is done its result stands, whatever goes wrong in leaving."""
    endpoint = request.server
    done: list[list[Listed] | Result] = []
    failures: list[NodeError] = []
    limit = asyncio.timeout(endpoint.timeout_ms / 1000)

    def give_up(error: NodeError) -> None:
        failures.append(error)
        if not limit.expired():
            limit.reschedule(0)

    url, is_sse = parse_url(endpoint.url).href, endpoint.transport == "sse"
    transport = Transport(context, credential, idempotency_key, give_up, is_sse)
    try:
        async with limit, AsyncExitStack() as stack:
            client = await _connect(stack, url, transport, is_sse)
            is_call = isinstance(request, Calling)
            done.append(await (_call_tool(client, request) if is_call else _list_tools(client)))
    except Exception as error:
        if done:
            return done[0]
        if failures:
            raise failures[0] from None
        if limit.expired():
            silence = f"{endpoint.timeout_ms:g} ms"
            raise NodeError(f"The MCP server did not answer in {silence}") from None
        raise _described(error, transport.refusal) from None
    return done[0]


async def _connect(stack: AsyncExitStack, url: str, transport: Transport, is_sse: bool) -> Client:
    def http(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=transport, trust_env=False, timeout=None)

    if is_sse:
        streams = sse_client(url, httpx_client_factory=http, max_sse_event_size=MAX_EVENT_BYTES)
    else:
        own = await stack.enter_async_context(http())
        streams = streamable_http_client(url, http_client=own, max_sse_event_size=MAX_EVENT_BYTES)
    client = Client(
        streams,
        mode="legacy" if is_sse else "auto",
        client_info=Implementation(name=NAME, version=own_version()),
        validate_tool_results=False,
    )
    return await stack.enter_async_context(client)


def _described(error: BaseException, refusal: NodeError | None) -> NodeError:
    while causes := getattr(error, "exceptions", None):
        error = causes[0]
    if isinstance(error, NodeError):
        return error
    cause = str(error).partition("\n")[0] or type(error).__name__
    if refusal:
        return NodeError(refusal.message, description=cause)
    return NodeError(f"The MCP server failed: {cause}")
