"""HTTP requests as recorded calls: the one way in which nodes reach a server.

    caller = Caller(context, "httpBearerAuth")
    response = await caller.fetch(item_index, Request("POST", url, body=JsonBody(value)))
    answer = decoding.value_of(response)

A new type of credential is one entry in `authentication.SCHEMES`.
"""

import asyncio
from collections.abc import Callable

import msgspec
from msgspec import structs

from ..context import Context
from ..secrets import Secrets
from .authentication import SCHEMES
from .credential import Credential
from .decoding import status_error, text_of
from .encoding import with_default
from .messages import Head, Reply, Request, Response, Signature

CONCURRENCY = 16
"""How many of one node's requests are under way at once."""


class Caller:
    """Makes the requests of one attempt, with the node's credential of that type, if any."""

    def __init__(self, context: Context, credential_type: str | None = None) -> None:
        self._context = context
        self._host = context.host
        self._credential_type = credential_type
        self.sent = 0
        """How many calls went out, rather than being answered from the log."""

    async def fetch(self, index: int, request: Request, *, any_status: bool = False) -> Response:
        """The reply. One whose status is not 2xx is an error, unless `any_status` will do."""
        response = await self.call(index, request, lambda head: any_status or head.ok)
        if not (any_status or response.head.ok):
            raise status_error(response)
        return response

    async def call(
        self, index: int, request: Request, succeeded: Callable[[Head], bool]
    ) -> Response:
        """The reply, of any status, with its secrets masked. A retry repeats the call unless it
        `succeeded`."""
        kind = self._credential_type
        credential = await Credential.load(self._context, kind, index) if kind else None

        async def send(recorded: Request, idempotency_key: str) -> Reply:
            self.sent += 1
            if recorded.method in ("POST", "PATCH"):
                headers = with_default(recorded.headers, "idempotency-key", idempotency_key)
                recorded = structs.replace(recorded, headers=headers)
            if credential:
                response = await SCHEMES[credential.kind].send(credential, recorded, self._transmit)
            else:
                response = await self._transmit(recorded, Signature())
            return await asyncio.to_thread(self._store, response)

        reply = await self._host.call(
            index, "http", request, send, Reply, lambda reply: succeeded(reply.head)
        )
        return Response(reply.head, self._host.run.payloads.read(reply.body))

    async def _transmit(self, request: Request, signature: Signature) -> Response:
        # aiohttp is slow to import, and a node that is only checked or pinned never needs it.
        from .client import Client

        client = self._host.resources.get(Client)
        return await client.send(request, signature, self._host.run.payloads)

    def _store(self, response: Response) -> Reply:
        secrets = self._host.secrets
        head = msgspec.convert(secrets.mask(msgspec.to_builtins(response.head)), Head)
        return Reply(head, self._host.run.payloads.write(_masked(response, secrets)))


def _masked(response: Response, secrets: Secrets) -> bytes:
    """The body, masked as bytes and also as text in its own character set."""
    is_json = "json" in response.head.header("content-type").lower()
    data = (secrets.mask_json if is_json else secrets.mask_bytes)(response.data)
    charset = response.head.charset
    if charset == "utf-8":
        return data
    text = text_of(Response(response.head, data))
    masked: str = secrets.mask(text)
    return data if masked == text else masked.encode(charset, "replace")


class Pause:
    """A pause between requests. None is due after those that the log answered."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._sent = caller.sent

    async def take(self, duration_ms: float) -> None:
        if duration_ms > 0 and self._caller.sent > self._sent:
            await asyncio.sleep(duration_ms / 1000)
            self._sent = self._caller.sent


class Batches:
    """Lets items through in batches of a size, with a pause before each but the first."""

    def __init__(self, caller: Caller, size: int, pause_ms: float) -> None:
        self._size = max(size, 1)
        self._pause_ms = pause_ms
        self._pause = Pause(caller)
        self._gate = asyncio.Lock()
        self.concurrency = min(self._size, CONCURRENCY) if pause_ms > 0 else CONCURRENCY

    async def admit(self, index: int) -> None:
        async with self._gate:
            if index and index % self._size == 0:
                await self._pause.take(self._pause_ms)
