"""The HTTP requests of a hosted node, sent by stepfold's own client as recorded calls."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from operator import attrgetter

import msgspec
from msgspec import Struct, structs

from ..context import Context
from ..errors import NodeError
from ..http.calls import masked, with_idempotency_key
from ..http.messages import Head, Reply, Request, Response, Signature
from ..values import is_object
from .catalog import may_look_again
from .keyring import Keyring
from .logins import is_login, tokens_in
from .process import Questions
from .wire import MAX_INLINE_BYTES, QueryKeys, Wire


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
        self._node = context.node
        self._keyring = keyring
        self._payloads = context.run.payloads
        self._query_keys = QueryKeys(context.host.secrets)
        self._calls: dict[int, _Call] = {}
        # With one call of an item at a time, they come in the same order when the log answers.
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.questions: Questions = {
            "driverRequest": (Wire, self._driver_request),
            "request": (Asked, self._request),
            "settle": (int, self._settle),
            "signIn": (Wire, self._sign_in),
        }

    async def _request(self, asked: Asked) -> Told:
        if self._keyring.is_used and not asked.may_renew and is_login(asked.wire):
            # The node chose the address, and not its credential, so the list of domains holds.
            return await self._sign_in(asked.wire, self._keyring.domains)
        asked = structs.replace(asked, wire=self._query_keys.restored(asked.wire))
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

    async def _driver_request(self, wire: Wire) -> Told:
        """It has no record of its own, since it is part of the node's one call."""
        response = await self._transmit(*wire.parts())
        return Told(response.head, response.data)

    async def _settle(self, number: int) -> None:
        call = self._calls[number]
        call.tries.put_nowait(None)
        await asyncio.wait([call.task])
        with suppress(NodeError):  # the host has been told of it
            call.task.result()

    async def _sign_in(self, wire: Wire, domains: list[str] | None = None) -> Told:
        """Not recorded, and the tokens in its reply are masked from here on."""
        request, signature = wire.parts()
        response = await self._transmit(request, structs.replace(signature, domains=domains))
        for token in tokens_in(response):
            self._host.secrets.add(token)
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

    @cached_property
    def _may_look_again(self) -> bool:
        return may_look_again(self._node)

    async def _record(self, call: _Call, asked: Asked) -> Told:
        secrets = self._host.secrets

        async def send(recorded: Request, key: str) -> Reply:
            wire, response = await call.tries.get(), None
            while wire:
                if recorded is not built:  # it was in flight at a crash
                    wire = wire.lent_to(recorded, secrets, self._payloads)
                request, signature = wire.parts()
                if not wire.header("idempotency-key"):
                    request = with_idempotency_key(request, key)
                signature = structs.replace(signature, domains=self._keyring.domains)
                raw = await self._transmit(request, signature)
                response = await asyncio.to_thread(masked, raw, secrets)
                if response.head.ok or not asked.may_renew:
                    break
                call.provisional.set_result(Told(response.head, response.data, True))
                wire = await call.tries.get()
            assert response is not None
            return Reply(response.head, self._payloads.write(response.data), _worked(response))

        async with self._turns[asked.item]:
            built = asked.wire.recorded(secrets, self._payloads)
            reply = await self._host.call(
                asked.item,
                "http",
                built,
                send,
                Reply,
                attrgetter("succeeded"),
                only_reads=built.method in ("GET", "HEAD") and self._may_look_again,
                address_of=lambda request: f"{request.method} {request.url}",
            )
        return Told(reply.head, self._payloads.read(reply.body))

    async def _transmit(self, request: Request, signature: Signature) -> Response:
        from ..http.client import Client

        return await self._host.resources.get(Client).send(request, signature, self._payloads)


def _worked(response: Response) -> bool:
    """Slack, GraphQL and others refuse with status 200. A retry must ask again."""
    if not response.head.ok or len(response.data) > MAX_INLINE_BYTES:
        return response.head.ok
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if is_object(body := msgspec.json.decode(response.data)):
            if body.keys() <= {"data", "errors", "extensions"} and body.get("errors"):
                return bool(body.get("data"))
            return body.get("ok") is not False and body.get("success") is not False
    return True
