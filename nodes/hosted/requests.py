"""The HTTP requests of a hosted node, sent by stepfold's own client as recorded calls."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from operator import attrgetter

from msgspec import Struct, structs

from ..http.credential import transmitter
from ..http.decoding import text_of
from ..http.doubt import address_of, leaves_doubt, nature_of, stand_in, with_idempotency_key
from ..http.messages import Head, Reply, Request, Response
from ..sdk.call_policy import Arrived, CallPolicy, Finding
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.json_input import json_or
from ..sdk.values import is_object
from ..secrets import MASK
from .catalog import gets_only_read
from .keyring import Keyring
from .logins import is_login, tokens_in
from .look_ups import KIND, LookUps
from .process import Questions
from .sessions import Sessions, may_log_in_unseen, outline
from .sheets import WrittenRows
from .wire import MAX_SEARCHED_BYTES, Wire, body_of


class HostRequest(Struct, frozen=True, rename="camel"):
    call: int
    item: int
    may_renew: bool
    """If it is turned down, the host may renew a token and ask again, within the same call."""
    wire: Wire


class HostResponse(Struct, frozen=True, rename="camel"):
    head: Head
    body: bytes
    is_provisional: bool = False
    """The call stays open until the host asks again or settles it."""
    text: str | None = None
    """The body, if it is text in another encoding than UTF-8. Node.js misreads some of those."""

    @classmethod
    async def of(cls, response: Response, *, is_provisional: bool = False) -> "HostResponse":
        is_older = response.head.charset.lower() not in ("", "utf-8")
        text = await asyncio.to_thread(text_of, response) if is_older else None
        return cls(response.head, response.data, is_provisional, text)


class _Call:
    """The host may ask again within one call, with a renewed token."""

    def __init__(self, asked: HostRequest) -> None:
        self.may_renew = asked.may_renew
        self.wire = asked.wire
        self.renewals: asyncio.Queue[Wire | None] = asyncio.Queue()
        self.provisional: asyncio.Future[HostResponse] = asyncio.Future()
        self.task: asyncio.Task[HostResponse]

    async def exchange(self, transmit: Callable[[Wire], Awaitable[Response]]) -> Response:
        while not (response := await transmit(self.wire)).head.ok and self.may_renew:
            self.provisional.set_result(await HostResponse.of(response, is_provisional=True))
            if (renewed := await self.renewals.get()) is None:
                self.may_renew = False
                break
            self.wire = renewed
        return response


class Requests:
    """Those of one job."""

    def __init__(
        self, context: Context, keyring: Keyring, look_ups: LookUps, first_item: int
    ) -> None:
        """The host's item 0 is that item of the node."""
        self._first_item = first_item
        self._host = context.host
        self._node = context.node
        self._keyring = keyring
        self._look_ups = look_ups
        self._payloads = context.run.payloads
        self._sessions = Sessions(context.host.secrets) if may_log_in_unseen(context.node) else None
        self._calls: dict[int, _Call] = {}
        # With one call of an item at a time, they come in the same order when the log answers.
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self.questions: Questions = {
            "driverRequest": (Wire, self._driver_request),
            "request": (HostRequest, self._request),
            "settle": (int, self._settle),
            "signIn": (Wire, self._sign_in),
        }

    async def _request(self, asked: HostRequest) -> HostResponse:
        if self._keyring.is_used and not asked.may_renew and is_login(asked.wire):
            # The node chose the address, and not its credential, so the list of domains holds.
            return await self._sign_in(asked.wire, self._keyring.domains)
        if self._sessions:
            self._sessions.note_request(asked.wire)
        if call := self._calls.get(asked.call):
            call.provisional = asyncio.Future()
            call.renewals.put_nowait(asked.wire)
        else:
            call = self._calls[asked.call] = _Call(asked)
            call.task = asyncio.create_task(self._record(call, self._first_item + asked.item))
        await asyncio.wait([call.task, call.provisional], return_when=asyncio.FIRST_COMPLETED)
        told = (call.task if call.task.done() else call.provisional).result()
        if told.head.ok:
            del self._calls[asked.call]
        return told

    async def _driver_request(self, wire: Wire) -> HostResponse:
        """It has no record of its own, since it is part of the node's one call."""
        response = await transmitter(self._host)(*wire.parts())
        return await HostResponse.of(response)

    async def _settle(self, number: int) -> None:
        call = self._calls[number]
        call.renewals.put_nowait(None)
        await asyncio.wait([call.task])
        with suppress(NodeError):  # the host has been told of it
            call.task.result()

    async def _sign_in(self, wire: Wire, domains: list[str] | None = None) -> HostResponse:
        """Not recorded, and the tokens in its reply are masked from here on."""
        request, signature = wire.parts()
        reply = transmitter(self._host)(request, structs.replace(signature, domains=domains))
        response = await self._keyring.sign_in(wire, reply)
        for token in tokens_in(response):
            self._host.secrets.add(token)
        return await HostResponse.of(response)

    async def finish(self) -> None:
        """If the host has died, the replies that are on their way are still recorded."""
        for call in self._calls.values():
            call.renewals.put_nowait(None)
        for call in self._calls.values():
            with suppress(NodeError):
                await call.task

    async def start_over(self) -> None:
        """The job will run again, and is then told the replies that are on their way now.

        A token that is turned down is no such reply, since the node has yet to renew it.
        """

        async def land(call: _Call) -> None:
            await asyncio.wait([call.task, call.provisional], return_when=asyncio.FIRST_COMPLETED)
            if call.provisional.done() and call.provisional.result().head.status in (401, 403):
                call.task.cancel()
            call.renewals.put_nowait(None)
            await asyncio.gather(call.task, return_exceptions=True)

        await asyncio.gather(*map(land, self._calls.values()))
        for item in self._turns:
            self._host.history.rewind(item, KIND)

    def abandon(self) -> None:
        for call in self._calls.values():
            call.task.cancel()

    @cached_property
    def _gets_only_read(self) -> bool:
        return gets_only_read(self._node)

    async def _record(self, call: _Call, item: int) -> HostResponse:
        payloads, shown = self._payloads, MASK.encode() if self._sessions else None
        built = call.wire.recorded(payloads, shown)

        async def send(recorded: Request, key: str) -> Reply:
            async def transmit(wire: Wire) -> Response:
                if recorded is not built:  # it is in doubt
                    wire = wire.lent_to(recorded, payloads)
                return await self._send(wire, key)

            response = await call.exchange(transmit)
            body = await asyncio.to_thread(payloads.write, response.data, shown)
            return Reply(response.head, body, _worked(response))

        nature = nature_of(built)
        if nature == "reads" and not self._gets_only_read:
            nature = "acts"
        # An item that has finished is not done again because a new look-up has moved its writes.
        has_finished = nature != "reads" and self._look_ups.has_finished(item)
        policy = CallPolicy(
            nature,
            attrgetter("method") if has_finished else address_of,
            leaves_doubt,
            partial(self._look_into, call),
            partial(stand_in, payloads),
            None if nature == "reads" else partial(self._look_ups.stale_for, item),
            outline if self._sessions else None,
        )
        async with self._turns[item]:
            reply = await self._host.call(
                item, KIND, built, send, Reply, attrgetter("succeeded"), policy=policy
            )
        response = Response(reply.head, payloads.read(reply.body))
        if self._sessions:
            self._sessions.note_reply(call.wire, response)
        return await HostResponse.of(response)

    async def _look_into(self, call: _Call, recorded: Request, _receipt: None) -> Finding[Reply]:
        written = WrittenRows.of(recorded.method, recorded.url, body_of(recorded, self._payloads))
        if written is None:
            return None

        async def read(wire: Wire) -> Response:
            return await self._send(
                structs.replace(wire, method="GET", url=written.sheet_url, body=b""), ""
            )

        try:
            sheet = await call.exchange(read)
        except NodeError:
            return "unknown"
        match fate := written.fate(sheet.data) if sheet.head.ok else "unknown":
            case "in place":
                return None
            case "moved":
                return Arrived(stand_in(self._payloads, recorded, None))
            case _:
                return fate

    async def _send(self, wire: Wire, key: str) -> Response:
        request, signature = wire.parts()
        signature = structs.replace(signature, domains=self._keyring.domains)
        return await transmitter(self._host)(with_idempotency_key(request, key), signature)


def _worked(response: Response) -> bool:
    """Slack, GraphQL and others refuse with status 200. A retry must ask again."""
    if not response.head.ok or len(response.data) > MAX_SEARCHED_BYTES:
        return response.head.ok
    if is_object(body := json_or(response.data)):
        if body.keys() <= {"data", "errors", "extensions"} and body.get("errors"):
            return bool(body.get("data"))
        return body.get("ok") is not False and body.get("success") is not False
    return True
