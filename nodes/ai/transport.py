"""Carries an SDK's requests through our own HTTP client."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import httpx2

from ..http.addresses import parse_url
from ..http.client import StreamedResponse
from ..http.credential import Transmit, client_of
from ..http.decoding import quoted, text_of
from ..http.messages import Head, Headers, Request, Response, Signature, TextBody
from ..http.room import Room
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from .drafts import is_stream
from .failures import advised, error_in, reported, words_of

Sign = Callable[[Request, Transmit], Awaitable[Response]]
"""Sends a request with its credential, for which it may have to fetch a token first."""

_SENT_HEADERS = ("accept", "anthropic-beta", "anthropic-version", "content-type")
"""The SDKs add others from the operator's environment, which no workflow may send anywhere."""

_NO_RESPONSES = "If it lacks the Responses API, turn Use Responses API off in the model node."


class Transport(httpx2.AsyncBaseTransport):
    """It serves one sending. A stream is passed on as it arrives, and any other reply whole."""

    def __init__(self, context: Context, sign: Sign, timeout_ms: float) -> None:
        self._context = context
        self._sign = sign
        self._timeout_ms = timeout_ms
        self._held = AsyncExitStack()
        self._failure: NodeError | None = None
        self._response: Response | None = None
        """Of a stream, it has only the last piece."""

    @asynccontextmanager
    async def lent(self, base_url: str) -> AsyncGenerator[tuple[str, httpx2.AsyncClient]]:
        """Whatever the SDK makes of a failure, it leaves here as a `NodeError`."""
        url = parse_url(base_url).href
        try:
            async with self._held, httpx2.AsyncClient(transport=self, trust_env=False) as http:
                yield url, http
        except Exception as error:
            if (failure := self._failure or self._explained(error)) is None:
                raise
            if (response := self._response) is None:
                raise failure from None
            said, now = error_in(json_or(response.data, None)), self._context.host.now()
            raise NodeError.of(advised(failure.failure, response.head, said, now)) from error

    def _explained(self, error: Exception) -> NodeError | None:
        """None for a fault of our own."""
        if isinstance(error, NodeError):
            return error
        if self._response is None:
            return None
        # Both SDKs raise an error event of a stream as an exception with that `body`.
        if event := getattr(error, "body", None):
            return reported(error_in(event) or event)
        # The SDKs do not check a reply, so one of another shape trips whoever reads it.
        unreadable = f"The reply to {self._context.node.name!r} is not of the expected form"
        return NodeError(unreadable, description=_said(self._response))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers: Headers = {k: v for k, v in request.headers.items() if k in _SENT_HEADERS}
        body = await request.aread()
        ours = Request(
            request.method,
            str(request.url),
            headers=headers,
            body=TextBody(body.decode()) if body else None,
            timeout_ms=self._timeout_ms,
        )
        try:
            return await self._send(ours)
        except NodeError as error:
            self._failure = error
            raise

    async def _send(self, request: Request) -> httpx2.Response:
        host = self._context.host
        client, room = client_of(host), Room(host)
        await self._held.enter_async_context(room.inner_connection())
        stream: StreamedResponse | None = None

        async def transmit(sent: Request, signature: Signature) -> Response:
            nonlocal stream
            reply = await client.follow(sent, signature, room)
            if not (reply.head.ok and is_stream(_content_type(reply.head))):
                return await reply.whole()
            self._held.callback((stream := reply).close)
            return Response(reply.head, b"")

        response = self._response = await self._sign(request, transmit)
        head, headers = response.head, _content_type(response.head)
        if stream is not None:
            return httpx2.Response(head.status, headers=headers, content=self._pieces(stream))
        if not head.ok:
            raise self._refusal(response)
        if b'"error"' in response.data and (error := error_in(json_or(response.data, None))):
            raise reported(error)
        return httpx2.Response(head.status, headers=headers, content=response.data)

    async def _pieces(self, reply: StreamedResponse) -> AsyncIterator[bytes]:
        try:
            while piece := await reply.piece():
                self._response = Response(reply.head, piece)
                yield piece
        except NodeError as error:
            self._failure = error
            raise

    def _refusal(self, response: Response) -> NodeError:
        head = response.head
        status = f"{head.status} {head.reason}".strip()
        is_missing = head.status in (404, 405, 501) and head.url.endswith("/responses")
        said = [_said(response), _NO_RESPONSES if is_missing else ""]
        return NodeError(
            f"The server of {self._context.node.name!r} answered {status}",
            description="\n".join(filter(None, said)) or None,
            details={"status": head.status},
        )


def _content_type(head: Head) -> dict[str, str]:
    return {"content-type": head.header("content-type")}


def _said(response: Response) -> str:
    """The message in the body."""
    text = text_of(response)
    error = error_in(json_or(text, None))
    return words_of(error) if error else quoted(text)
