"""The HTTP requests of a hosted node, sent by stepfold's own client as recorded calls.

The node signs a request before stepfold sees it, so its headers are left out of the record.
"""

import asyncio
from collections import defaultdict
from contextlib import suppress
from operator import attrgetter
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct, structs

from ..context import Context
from ..errors import NodeError
from ..http.calls import masked, with_idempotency_key
from ..http.decoding import json_or, text_of
from ..http.messages import (
    DEFAULT_MAX_REDIRECTS,
    DEFAULT_TIMEOUT_MS,
    BytesBody,
    FileBody,
    Head,
    Headers,
    Reply,
    Request,
    Response,
    Signature,
    TextBody,
)
from ..items import File
from ..secrets import TOKEN_FIELD
from ..values import is_object
from .keyring import Keyring
from .process import Questions

MAX_INLINE_BYTES = 64 * 2**10

_PUBLIC_HEADERS = ("accept", "content-type", "range", "user-agent")
"""Any other may hold a secret, so it does not follow a redirect to another origin."""

_FRAMING_HEADERS = ("accept-encoding", "content-length", "transfer-encoding")


class Wire(Struct, frozen=True, rename="camel"):
    """A request as the host would send it."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    max_redirects: int = DEFAULT_MAX_REDIRECTS
    proxy: str = ""
    verify_certificate: bool = True

    def parts(self) -> tuple[Request, Signature]:
        public: Headers = {}
        private: Headers = {}
        for name, value in self.headers.items():
            if name.lower() not in _FRAMING_HEADERS:
                (public if name.lower() in _PUBLIC_HEADERS else private)[name] = value
        request = Request(
            self.method,
            self.url,
            headers=public,
            body=BytesBody(self.body) if self.body else None,
            timeout_ms=self.timeout_ms,
            max_redirects=self.max_redirects,
            proxy=self.proxy,
            verify_certificate=self.verify_certificate,
        )
        return request, Signature(private)


class Asked(Struct, frozen=True, rename="camel"):
    call: int
    item: int
    may_renew: bool
    """If it is turned down, the host may renew a token and ask again, within the same call."""
    wire: Wire


class Told(Struct, frozen=True, rename="camel"):
    head: Head
    body: bytes
    is_provisional: bool = False
    """The call stays open until the host asks again or settles it."""


class _Call:
    def __init__(self) -> None:
        self.tries: asyncio.Queue[Wire | None] = asyncio.Queue()
        self.provisional: asyncio.Future[Told] = asyncio.Future()
        self.task: asyncio.Task[Told]


class Requests:
    """Those of one job."""

    def __init__(self, context: Context, keyring: Keyring) -> None:
        self._host = context.host
        self._keyring = keyring
        self._payloads = context.run.payloads
        self._calls: dict[int, _Call] = {}
        # With one call of an item at a time, they come in the same order when the log answers.
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.questions: Questions = {
            "fetchToken": (Wire, self.fetch_token),
            "request": (Asked, self.request),
            "settle": (int, self.settle),
            "signIn": (Wire, self.sign_in),
        }

    async def request(self, asked: Asked) -> Told:
        if call := self._calls.get(asked.call):
            call.provisional = asyncio.Future()
        else:
            call = self._calls[asked.call] = _Call()
            call.task = asyncio.create_task(self._record(call, asked))
        call.tries.put_nowait(asked.wire)
        await asyncio.wait([call.task, call.provisional], return_when=asyncio.FIRST_COMPLETED)
        told = (call.task if call.task.done() else call.provisional).result()
        if told.head.ok:
            del self._calls[asked.call]
        return told

    async def settle(self, number: int) -> None:
        call = self._calls[number]
        call.tries.put_nowait(None)
        await asyncio.wait([call.task])
        with suppress(NodeError):  # the host has been told of it
            call.task.result()

    async def fetch_token(self, wire: Wire) -> Told:
        """The node chose the address, and not its credential, so the list of domains holds."""
        return await self.sign_in(wire, self._keyring.domains)

    async def sign_in(self, wire: Wire, domains: list[str] | None = None) -> Told:
        """Not recorded, and the tokens in its reply are masked from here on."""
        request, signature = wire.parts()
        response = await self._transmit(request, structs.replace(signature, domains=domains))
        text = text_of(response)
        self._host.secrets.add_credential({TOKEN_FIELD: json_or(text, dict(parse_qsl(text)))})
        return Told(response.head, response.data)

    async def finish(self) -> None:
        """If the host has died, the replies that are on their way are still recorded."""
        for call in self._calls.values():
            call.tries.put_nowait(None)
        for call in self._calls.values():
            with suppress(NodeError):
                await call.task

    def abandon(self) -> None:
        for call in self._calls.values():
            call.task.cancel()

    async def _record(self, call: _Call, asked: Asked) -> Told:
        async def send(_: Request, key: str) -> Reply:
            wire, response = await call.tries.get(), None
            while wire:
                request, signature = wire.parts()
                if not any(name.lower() == "idempotency-key" for name in wire.headers):
                    request = with_idempotency_key(request, key)
                signature = structs.replace(signature, domains=self._keyring.domains)
                raw = await self._transmit(request, signature)
                response = await asyncio.to_thread(masked, raw, self._host.secrets)
                if response.head.ok or not asked.may_renew:
                    break
                call.provisional.set_result(Told(response.head, response.data, True))
                wire = await call.tries.get()
            assert response is not None
            return Reply(response.head, self._payloads.write(response.data), _worked(response))

        async with self._turns[asked.item]:
            recorded, succeeded = self._recorded(asked.wire), attrgetter("succeeded")
            reply = await self._host.call(asked.item, "http", recorded, send, Reply, succeeded)
        return Told(reply.head, self._payloads.read(reply.body))

    def _recorded(self, wire: Wire) -> Request:
        request, _ = wire.parts()
        if not wire.body:
            return request
        if len(wire.body) <= MAX_INLINE_BYTES:
            with suppress(UnicodeDecodeError):
                return structs.replace(request, body=TextBody(wire.body.decode()))
        data = self._host.secrets.mask_bytes(wire.body)
        payload = self._payloads.write(data)
        return structs.replace(request, body=FileBody(File(payload, len(data))))

    async def _transmit(self, request: Request, signature: Signature) -> Response:
        from ..http.client import Client

        return await self._host.resources.get(Client).send(request, signature, self._payloads)


def _worked(response: Response) -> bool:
    """Slack and others answer 200 to what they refuse, which a retry must ask for again."""
    if not response.head.ok or len(response.data) > MAX_INLINE_BYTES:
        return response.head.ok
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if is_object(body := msgspec.json.decode(response.data)):
            return body.get("ok") is not False and body.get("success") is not False
    return True
