"""Carries the MCP SDK's requests through our own HTTP client, and signs them on the way."""

import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

import httpx2

from ...http.authentication import SCHEMES
from ...http.client import Client, StreamedResponse
from ...http.credential import Credential
from ...http.messages import Headers, Request, Response, Signature, TextBody
from ...http.room import Room
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.json_input import json_or
from ...sdk.values import is_object

EVENT_STREAM = "text/event-stream"

_PASSED_ON = ("content-type", "location", "mcp-session-id")

_UNKNOWN_SESSION = re.compile(rb"session|not initialized", re.IGNORECASE)
"""The protocol has 404 for a session that has ended, but many servers answer 400 and say so."""


class Sender(NamedTuple):
    """The step on whose behalf requests are sent now."""

    context: Context
    credential: Credential | None
    idempotency_key: str


class Refusal(NamedTuple):
    status: int
    message: str
    is_of_session: bool


class Transport(httpx2.AsyncBaseTransport):
    """The SDK only logs some failures and waits on, so `give_up` is told of each one."""

    def __init__(self, sender: Sender, give_up: Callable[[NodeError], None], is_sse: bool) -> None:
        self.sender = sender
        self._give_up = give_up
        self._is_sse = is_sse
        self._streams: set[StreamedResponse] = set()
        self.refusal: Refusal | None = None
        """Of the last message, if the server did not take it."""
        self.has_hung_up = False
        """The stream that carries all the answers of the older transport has ended."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = (await request.aread()).decode()
        headers: Headers = {
            name: value
            for name, value in request.headers.items()
            if name.startswith("mcp-") or name in ("accept", "content-type", "last-event-id")
        }
        method = message.get("method") if is_object(message := json_or(body, None)) else None
        if method == "tools/call":
            headers["idempotency-key"] = self.sender.idempotency_key
        content = TextBody(body) if body else None
        ours = Request(
            request.method,
            str(request.url),
            headers=headers,
            body=content,
            timeout_ms=0,
            max_redirects=0,
        )
        # A call does without the goodbye, the answer to a ping and streamable HTTP's own stream.
        is_needed = method is not None or (self._is_sse and request.method == "GET")
        try:
            response, stream = await self._send(ours)
        except NodeError as error:
            if is_needed:
                self._give_up(error)
            raise httpx2.ConnectError(error.message) from None

        head = response.head
        if is_needed:
            is_in_session = "mcp-session-id" in headers or (self._is_sse and method is not None)
            self.refusal = None if head.ok else _refusal_in(response, is_in_session)
            if self.refusal and self._is_sse and head.status >= 400:
                self._give_up(NodeError(self.refusal.message))
        passed = {name: value for name in _PASSED_ON if (value := head.header(name))}
        if stream:
            events = _Events(stream, partial(self._end, stream))
            return httpx2.Response(head.status, headers=passed, stream=events)
        return httpx2.Response(head.status, headers=passed, content=response.data)

    async def _send(self, request: Request) -> tuple[Response, StreamedResponse | None]:
        """A stream of events is left open. Any other reply, such as a token, is read whole."""
        stream: StreamedResponse | None = None
        host, credential = self.sender.context.host, self.sender.credential

        async def transmit(sent: Request, signature: Signature) -> Response:
            nonlocal stream
            reply = await host.resources.get(Client).follow(sent, signature, Room(host))
            if not (reply.head.ok and reply.head.header("content-type").startswith(EVENT_STREAM)):
                return await reply.whole()
            self._streams.add(stream := reply)
            return Response(reply.head, b"")

        if credential:
            return await SCHEMES[credential.kind].send(credential, request, transmit), stream
        return await transmit(request, Signature()), stream

    def _end(self, stream: StreamedResponse) -> None:
        stream.close()
        self._streams.discard(stream)
        self.has_hung_up = self._is_sse

    async def aclose(self) -> None:
        for stream in [*self._streams]:
            self._end(stream)


def _refusal_in(response: Response, is_in_session: bool) -> Refusal:
    status = response.head.status
    is_unknown = status in (404, 410) or (status == 400 and _UNKNOWN_SESSION.search(response.data))
    message = f"The MCP server answered {status} {response.head.reason}".strip()
    return Refusal(status, message, is_in_session and bool(is_unknown))


class _Events(httpx2.AsyncByteStream):
    def __init__(self, reply: StreamedResponse, end: Callable[[], None]) -> None:
        self._reply = reply
        self._end = end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while piece := await self._reply.piece():
                yield piece
        except NodeError as error:
            raise httpx2.ReadError(error.message) from None
        finally:
            self._end()

    async def aclose(self) -> None:
        self._end()
