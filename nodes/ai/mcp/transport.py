"""Carries the MCP SDK's requests through our own HTTP client, and signs them on the way."""

from collections.abc import AsyncIterator, Callable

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


class Transport(httpx2.AsyncBaseTransport):
    """The SDK only logs some failures and waits on, so `give_up` is told of each one."""

    def __init__(
        self,
        context: Context,
        credential: Credential | None,
        idempotency_key: str,
        give_up: Callable[[NodeError], None],
        is_sse: bool,
    ) -> None:
        self._host = context.host
        self._credential = credential
        self._idempotency_key = idempotency_key
        self._give_up = give_up
        self._is_sse = is_sse
        self._streams: list[StreamedResponse] = []
        self.refusal: NodeError | None = None
        """Of the last message, if the server did not take it."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = (await request.aread()).decode()
        headers: Headers = {
            name: value
            for name, value in request.headers.items()
            if name.startswith("mcp-") or name in ("accept", "content-type", "last-event-id")
        }
        if is_object(message := json_or(body, None)) and message.get("method") == "tools/call":
            headers["idempotency-key"] = self._idempotency_key
        content = TextBody(body) if body else None
        ours = Request(
            request.method, str(request.url), headers=headers, body=content, timeout_ms=0
        )
        # With streamable HTTP, the call needs neither the server's own stream nor the goodbye.
        is_needed = self._is_sse or request.method == "POST"
        try:
            response, stream = await self._send(ours)
        except NodeError as error:
            if is_needed:
                self._give_up(error)
            raise httpx2.ConnectError(error.message) from None

        head = response.head
        if is_needed:
            status = f"{head.status} {head.reason}".strip()
            self.refusal = None if head.ok else NodeError(f"The MCP server answered {status}")
            if self.refusal and self._is_sse and head.status >= 400:
                self._give_up(self.refusal)
        passed = {name: value for name in _PASSED_ON if (value := head.header(name))}
        if stream:
            return httpx2.Response(head.status, headers=passed, stream=_Events(stream))
        return httpx2.Response(head.status, headers=passed, content=response.data)

    async def _send(self, request: Request) -> tuple[Response, StreamedResponse | None]:
        """A stream of events is left open. Any other reply, such as a token, is read whole."""
        stream: StreamedResponse | None = None

        async def transmit(sent: Request, signature: Signature) -> Response:
            nonlocal stream
            client = self._host.resources.get(Client)
            reply = await client.open(sent, signature, Room(self._host))
            if not (reply.head.ok and reply.head.header("content-type").startswith(EVENT_STREAM)):
                return await reply.whole()
            self._streams.append(stream := reply)
            return Response(reply.head, b"")

        if credential := self._credential:
            return await SCHEMES[credential.kind].send(credential, request, transmit), stream
        return await transmit(request, Signature()), stream

    async def aclose(self) -> None:
        for stream in self._streams:
            stream.close()


class _Events(httpx2.AsyncByteStream):
    def __init__(self, reply: StreamedResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while piece := await self._reply.piece():
                yield piece
        except NodeError as error:
            raise httpx2.ReadError(error.message) from None

    async def aclose(self) -> None:
        self._reply.close()
