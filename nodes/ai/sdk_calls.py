"""Calls through a vendor's SDK as recorded calls.

    async def send(client: "AsyncOpenAI", request: Texts) -> Vectors:
        reply = await client.embeddings.create(model=request.model, input=request.texts)
        return Vectors([each.embedding for each in reply.data])

    api = Api(context, vendors.OPENAI)
    vectors = await api.call(index, "embeddings", Texts(model, texts), send, Vectors)

The SDK builds the request and reads the reply. It tries nothing again and holds no key: our
HTTP client signs and sends, so the rules for addresses, redirects and domains hold.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import msgspec

from ...engine.workflow import Node
from ..http.credential import Credential
from ..http.messages import DEFAULT_TIMEOUT_MS
from ..sdk.call_policy import READS, CallPolicy, any_reply
from ..sdk.context import Context
from ..sdk.errors import NodeError
from .attached import SubNode
from .extra import load, require_extra
from .failures import may_pass, within_patience
from .messages import Exchange
from .vendors import Vendor

if TYPE_CHECKING:
    from httpx2 import AsyncClient

Q = TypeVar("Q")
T = TypeVar("T")

FIRST_PAUSE_S = 1
MAX_PAUSE_S = 60
"""Of the pauses that we choose. One that a server asks for is never shortened."""
LONGEST_WAIT_MS = 600_000
LONGEST_WAIT_WITH_FALLBACK_MS = 60_000
"""A call fails if its server asks for more, since a run is in memory while its call waits."""
MAX_RETRIES = 10

_MODULES = {"anthropic": "anthropic.resources", "httpx2": "httpx2", "openai": "openai.resources"}
"""What is slow to import of each SDK."""

_NO_KEY = "unused"
"""An SDK that is given no key looks for the operator's own."""


class VendorNode(SubNode):
    """A model that is reached through its vendor's SDK."""

    vendor: ClassVar[Vendor]

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        require_extra(self.vendor.sdk)
        self.credential_type = self.vendor.credential_type


def _client(vendor: Vendor, base_url: str, http: "AsyncClient") -> object:
    if vendor.sdk == "httpx2":
        http.base_url = base_url
        return http

    if vendor.sdk == "openai":
        from openai import AsyncOpenAI

        return AsyncOpenAI(api_key=_NO_KEY, base_url=base_url, http_client=http, max_retries=0)

    from anthropic import AsyncAnthropic

    # Unless it has a timeout of its own, it refuses to ask for a long reply in one piece.
    return AsyncAnthropic(
        api_key=_NO_KEY,
        base_url=base_url,
        http_client=http,
        max_retries=0,
        timeout=None,
        open_telemetry=False,
    )


@dataclass(frozen=True)
class Api:
    context: Context
    """Of the node that has the credential."""
    vendor: Vendor
    base_url: str = ""
    """In place of the credential's."""
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    retries: int = 2
    """After a failure that may pass, such as a rate limit. Each is a recorded call."""

    async def call(
        self,
        index: int,
        kind: str,
        request: Q,
        send: Callable[[Any, Q], Awaitable[T]],
        reply_type: type[T],
        *,
        accept: Callable[[T], bool] = any_reply,
        has_fallback: bool = False,
        policy: CallPolicy[Q, Exchange[T]] = READS,
    ) -> T:
        """`send` gets the SDK's client. A retry asks again for a reply that `accept` refused."""
        host = self.context.host
        host.note_use(self.context.node.name)
        credential = await Credential.load(self.context, self.vendor.credential_type, index)
        retries_left = min(self.retries, MAX_RETRIES)
        usual_pause_s = FIRST_PAUSE_S
        longest_wait_ms = LONGEST_WAIT_WITH_FALLBACK_MS if has_fallback else LONGEST_WAIT_MS
        was_sent = False

        async def exchange(recorded: Q, _key: str) -> Exchange[T]:
            nonlocal was_sent
            was_sent = True
            try:
                value = await self._send(credential, recorded, send, reply_type)
            except NodeError as error:
                failure = within_patience(error.failure, longest_wait_ms)
                goes_on = retries_left > 0 and may_pass(failure)
                return Exchange(error=failure, stands=goes_on or has_fallback)
            return Exchange(value, stands=accept(value))

        while True:
            was_sent = False
            made = await host.call(
                index,
                kind,
                request,
                exchange,
                Exchange[reply_type],
                attrgetter("stands"),
                policy=policy,
                by=self.context.node.name,
            )
            if made.error is None:
                assert made.value is not None
                return made.value
            if retries_left <= 0 or not may_pass(made.error):
                raise NodeError.of(made.error)
            # The time is recorded, so the server is left alone even by a run that has crashed.
            if due := (made.error.details or {}).get("retryAt"):
                await host.pause(max(due - host.now(), 0))
            elif was_sent:
                await host.pause(min(usual_pause_s, MAX_PAUSE_S) * 1000)
            retries_left, usual_pause_s = retries_left - 1, usual_pause_s * 2

    async def _send(
        self,
        credential: Credential,
        request: Q,
        send: Callable[[Any, Q], Awaitable[T]],
        reply_type: type[T],
    ) -> T:
        await load(_MODULES[self.vendor.sdk])
        from .transport import Transport

        transport = Transport(self.context, partial(self.vendor.send, credential), self.timeout_ms)
        async with transport.lent(self.base_url or self.vendor.base_url(credential)) as (url, http):
            value = await send(_client(self.vendor, url, http), request)
            # A value of the wrong form could be recorded, but never read back.
            return msgspec.json.decode(msgspec.json.encode(value), type=reply_type)
