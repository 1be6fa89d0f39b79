"""Carries an SDK's requests through our own HTTP client."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

import httpx2

from ..http.addresses import parse_url
from ..http.credential import transmitter
from ..http.decoding import quoted, text_of
from ..http.messages import Headers, Request, Response, Signature, TextBody
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from ..sdk.paths import get_field
from ..sdk.values import is_array, is_object

_SENT_HEADERS = ("accept", "anthropic-beta", "anthropic-version", "content-type")
"""The SDKs add others from the operator's environment, which no workflow may send anywhere."""


class Transport(httpx2.AsyncBaseTransport):
    def __init__(self, context: Context, signature: Signature, timeout_ms: float) -> None:
        self._context = context
        self._signature = signature
        self._timeout_ms = timeout_ms
        self._failure: NodeError | None = None
        self._response: Response | None = None

    @asynccontextmanager
    async def lent(self, base_url: str) -> AsyncGenerator[tuple[str, httpx2.AsyncClient]]:
        """Whatever the SDK makes of a failure, it leaves here as a `NodeError`."""
        url = parse_url(base_url).href
        try:
            async with httpx2.AsyncClient(transport=self, trust_env=False) as http:
                yield url, http
        except Exception as error:
            if self._failure:
                raise self._failure from None
            if self._response is None or isinstance(error, NodeError):
                raise
            # The SDKs do not check a reply, so one of another shape trips whoever reads it.
            unreadable = f"The reply to {self._context.node.name!r} is not of the expected form"
            raise NodeError(unreadable, description=self._said(self._response)) from error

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
            response = self._response = await transmitter(self._context.host)(ours, self._signature)
            if not response.head.ok:
                raise self._refusal(response)
        except NodeError as error:
            self._failure = error
            raise
        content_type = {"content-type": response.head.header("content-type")}
        return httpx2.Response(response.head.status, headers=content_type, content=response.data)

    def _refusal(self, response: Response) -> NodeError:
        head = response.head
        details: dict[str, object] = {"status": head.status}
        if retry_after := head.header("retry-after"):
            details["retryAfter"] = retry_after
        status = f"{head.status} {head.reason}".strip()
        return NodeError(
            f"The server of {self._context.node.name!r} answered {status}",
            description=self._said(response) or None,
            details=details,
        )

    def _said(self, response: Response) -> str:
        """The message in the body."""
        text = text_of(response)
        body = json_or(text, None)
        body = body[0] if is_array(body) and body else body  # as Gemini sends it
        message = get_field(body, "error.message") if is_object(body) else None
        return quoted(message if isinstance(message, str) else text)
