"""One session with an MCP server, through the official SDK."""

import asyncio
import logging
from contextlib import AsyncExitStack
from typing import Any, Literal

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from ...http.addresses import parse_url
from ...sdk.errors import NodeError
from ...sdk.values import JsonObject
from .messages import NAME, Calling, Endpoint, Listed, Listing, Result, own_version
from .transport import Refusal, Sender, Transport

GOODBYE_S = 2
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


class SessionDropped(NodeError):
    """The server no longer knows the session, and so has not acted on the request."""


class Session:
    """It takes one request at a time, each from whichever step makes it."""

    def __init__(self, endpoint: Endpoint, sender: Sender) -> None:
        url, is_sse = parse_url(endpoint.url).href, endpoint.transport == "sse"
        loop = asyncio.get_running_loop()
        self._client: asyncio.Future[Client] = loop.create_future()
        self._failure: asyncio.Future[NodeError] = loop.create_future()
        self._transport = Transport(sender, self._give_up, is_sse)
        self._is_leaving = asyncio.Event()
        self._holder = asyncio.create_task(self._hold(url, is_sse))

    @property
    def is_open(self) -> bool:
        return self._client.done() and not (self._failure.done() or self._transport.has_hung_up)

    async def perform(self, request: Listing, sender: Sender) -> list[Listed] | Result:
        transport, limit_ms = self._transport, request.server.timeout_ms
        transport.sender, transport.refusal = sender, None
        work = asyncio.create_task(self._work(request))
        try:
            ended, _ = await asyncio.wait(
                [work, self._failure], timeout=limit_ms / 1000, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            work.cancel()
        error = work.exception() if work in ended else None
        if work in ended and error is None:
            return work.result()
        if (refusal := transport.refusal) and refusal.is_of_session:
            raise SessionDropped(refusal.message)
        if self._failure.done():
            raise self._failure.result()
        if error is None:
            raise NodeError(f"The MCP server did not answer in {limit_ms:g} ms")
        raise _described(error, refusal)

    async def close(self) -> None:
        """Tells the server, if that takes no time to speak of."""
        self._is_leaving.set()
        try:
            await asyncio.wait([self._holder], timeout=GOODBYE_S if self.is_open else 0)
        finally:
            self._holder.cancel()
        await asyncio.wait([self._holder], timeout=GOODBYE_S)

    async def _work(self, request: Listing) -> list[Listed] | Result:
        client = await asyncio.shield(self._client)
        is_call = isinstance(request, Calling)
        return await (_call_tool(client, request) if is_call else _list_tools(client))

    async def _hold(self, url: str, is_sse: bool) -> None:
        """The SDK's client must be entered and left by one task, which no step's is."""
        try:
            async with AsyncExitStack() as stack:
                self._client.set_result(await self._greet(stack, url, is_sse))
                await self._is_leaving.wait()
        except Exception as error:
            self._give_up(_described(error, self._transport.refusal))

    async def _greet(self, stack: AsyncExitStack, url: str, is_sse: bool) -> Client:
        """The protocol of 2026 has no sessions, so it is only for a server that takes no other."""
        try:
            return await _connect(stack, url, self._transport, is_sse, "legacy")
        except Exception:
            refusal = self._transport.refusal
            if is_sse or self._failure.done() or (refusal and refusal.status not in (400, 404)):
                raise
        return await _connect(stack, url, self._transport, is_sse, "auto")

    def _give_up(self, error: NodeError) -> None:
        if not self._failure.done():
            self._failure.set_result(error)


async def _connect(
    stack: AsyncExitStack,
    url: str,
    transport: Transport,
    is_sse: bool,
    mode: Literal["legacy", "auto"],
) -> Client:
    def http(*_: Any, **__: Any) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(transport=transport, trust_env=False, timeout=None)

    if is_sse:
        streams = sse_client(url, httpx_client_factory=http, max_sse_event_size=MAX_EVENT_BYTES)
    else:
        own = await stack.enter_async_context(http())
        streams = streamable_http_client(url, http_client=own, max_sse_event_size=MAX_EVENT_BYTES)
    client = Client(
        streams,
        mode=mode,
        client_info=Implementation(name=NAME, version=own_version()),
        validate_tool_results=False,
    )
    return await stack.enter_async_context(client)


def _described(error: BaseException, refusal: Refusal | None) -> NodeError:
    while causes := getattr(error, "exceptions", None):
        error = causes[0]
    if isinstance(error, NodeError):
        return error
    cause = str(error).partition("\n")[0] or type(error).__name__
    if refusal:
        return NodeError(refusal.message, description=cause)
    return NodeError(f"The MCP server failed: {cause}")
