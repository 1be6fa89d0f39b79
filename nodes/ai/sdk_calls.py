"""Calls through a vendor's SDK as recorded calls.

    async def send(client: "AsyncOpenAI", request: Texts) -> Vectors:
        reply = await client.embeddings.create(model=request.model, input=request.texts)
        return Vectors([each.embedding for each in reply.data])

    api = SdkApi(context, vendors.OPENAI)
    vectors = await api.call(index, "embeddings", Texts(model, texts), send, Vectors)

The SDK builds the request and reads the reply. It tries nothing again and holds no key: our
HTTP client signs and sends, so the rules for addresses, redirects and domains hold.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import msgspec

from ...engine.workflow import Node
from ..http.credential import Credential
from ..http.messages import DEFAULT_TIMEOUT_MS
from .api import Api
from .attached import SubNode
from .extra import load, require_extra
from .vendors import Vendor

if TYPE_CHECKING:
    from httpx2 import AsyncClient

Q = TypeVar("Q")
T = TypeVar("T")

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
class SdkApi(Api):
    vendor: Vendor
    base_url: str = ""
    """In place of the credential's."""
    timeout_ms: float = DEFAULT_TIMEOUT_MS

    @property
    def account(self) -> str:
        kind = self.vendor.credential_type
        credential = self.context.node.credentials.get(kind)
        return f"{kind}/{credential and credential.id}"

    async def _sender(
        self, index: int, send: Callable[[Any, Q], Awaitable[T]], reply_type: type[T]
    ) -> Callable[[Q], Awaitable[T]]:
        vendor = self.vendor
        credential = await Credential.load(self.context, vendor.credential_type, index)

        async def with_client(request: Q) -> T:
            await load(_MODULES[vendor.sdk])
            from .transport import Transport

            transport = Transport(self.context, partial(vendor.send, credential), self.timeout_ms)
            async with transport.lent(self.base_url or vendor.base_url(credential)) as (url, http):
                value = await send(_client(vendor, url, http), request)
                # A value of the wrong form could be recorded, but never read back.
                return msgspec.json.decode(msgspec.json.encode(value), type=reply_type)

        return with_client
