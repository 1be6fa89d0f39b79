"""The HTTP requests of a hosted node, sent by stepfold's own client as recorded calls."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter

from msgspec import Struct, structs

from ..http.credential import client_of, transmitter
from ..http.decoding import with_encoding
from ..http.doubt import address_of, leaves_doubt, nature_of, stand_in, with_idempotency_key
from ..http.messages import Head, Reply, Request, Response, text_limit
from ..http.room import Room
from ..sdk.call_policy import Arrived, CallPolicy, Finding
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.threads import MANY_BYTES, in_thread, in_thread_if
from ..sdk.values import Value
from ..secrets import MASK
from .ai import stores
from .catalog import gets_only_read
from .keyring import Keyring
from .logins import is_login, tokens_in
from .look_ups import KIND, LookUps
from .lull import Lull
from .process import Questions
from .responses import HostResponse, recorded_reply, response_in
from .sessions import Sessions, may_log_in_unseen, outline
from .sheets import WrittenRows
from .wire import Wire, body_of


class HostRequest(Struct, frozen=True, rename="camel"):
    call: int
    item: int
    may_renew: bool
    """If it is turned down, the host may renew a token and ask again, within the same call."""
    wire: Wire


class _Call:
    """The host may ask again within one call, with a renewed token."""

    def __init__(self, asked: HostRequest) -> None:
        self.may_renew = asked.may_renew
        self.wire = asked.wire
        self.renewals: asyncio.Queue[Wire | None] = asyncio.Queue()
        self.told: asyncio.Future[HostResponse] = asyncio.Future()
        """The answer to the host's latest question."""
        self.task: asyncio.Task[HostResponse]
        self.is_orphaned = False
        """Its job has been displaced."""

    def tell(self, response: HostResponse) -> None:
        if not self.told.done():
            self.told.set_result(response)

    async def exchange(self, transmit: Callable[[Wire], Awaitable[Response]]) -> Response:
        while not (response := await transmit(self.wire)).head.ok and self.may_renew:
            self.tell(await HostResponse.of(response, is_provisional=True))
            if (renewed := await self.renewals.get()) is None:
                if self.is_orphaned and response.head.status in (401, 403):
                    # It stays open, for the node to renew its token when it runs again.
                    raise asyncio.CancelledError
                self.may_renew = False
                break
            self.wire = renewed
        return response


class Requests:
    """Those of one job."""

    def __init__(
        self, context: Context, keyring: Keyring, look_ups: LookUps, first_item: int, lull: Lull
    ) -> None:
        """The host's item 0 is that item of the node."""
        self._first_item = first_item
        self._host = context.host
        self._node = context.node
        self._keyring = keyring
        self._look_ups = look_ups
        self._payloads = context.run.payloads
        self._sessions = Sessions(context.host.secrets) if may_log_in_unseen(context.node) else None
        self._room = Room(context.host)
        self._lull = lull
        self._calls: dict[int, _Call] = {}
        """By the host's number, those about which it may ask again."""
        self._open: set[_Call] = set()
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
        if (call := self._calls.get(asked.call)) is None:
            call = self._calls[asked.call] = _Call(asked)
            call.task = asyncio.create_task(self._record(call, self._first_item + asked.item))
            call.task.add_done_callback(partial(self._conclude, call))
            self._open.add(call)
        elif call.task.done():
            return call.task.result()
        else:
            call.told = asyncio.Future() if call.told.done() else call.told
            call.renewals.put_nowait(asked.wire)
        if (told := await call.told).head.ok:
            self._calls.pop(asked.call, None)
        return told

    def _conclude(self, call: _Call, task: asyncio.Task[HostResponse]) -> None:
        if task.cancelled():
            call.told.cancel()
        elif (error := task.exception()) is None:
            call.tell(task.result())
        elif call.told.done():
            return  # `finish` raises it
        else:
            call.told.set_exception(error)
        self._open.discard(call)

    async def _driver_request(self, wire: Wire) -> HostResponse:
        """It has no record of its own, since it is part of a larger call."""
        response = await transmitter(self._host)(*wire.parts(self._keyring.domains))
        return await HostResponse.of(response)

    async def _settle(self, number: int) -> None:
        call = self._calls[number]
        call.renewals.put_nowait(None)
        await asyncio.wait([call.task])
        with suppress(NodeError):  # the host has been told of it
            call.task.result()

    async def _sign_in(self, wire: Wire, domains: list[str] | None = None) -> HostResponse:
        """Not recorded, and the tokens in its reply are masked from here on."""
        reply = transmitter(self._host)(*wire.parts(domains))
        response = await self._keyring.sign_in(wire, reply)
        for token in tokens_in(response):
            self._host.secrets.add(token)
        return await HostResponse.of(response)

    async def finish(self) -> None:
        """Waits until all replies are on disk, also those that a dead host will never get."""
        self._lull.end()
        for call in self._open:
            call.renewals.put_nowait(None)
        if tasks := [call.task for call in self._open]:
            await asyncio.wait(tasks)
        for task in tasks:
            with suppress(NodeError, asyncio.CancelledError):
                task.result()

    async def start_over(self) -> None:
        """The job will run again, and is then told the replies that are on their way now."""
        for call in self._open:
            call.is_orphaned = True
        await self.finish()
        for item in self._turns:
            self._host.history.rewind(item, KIND)

    def abandon(self) -> None:
        for call in self._open:
            call.task.cancel()

    async def _record(self, call: _Call, item: int) -> HostResponse:
        payloads, shown = self._payloads, MASK.encode() if self._sessions else None
        room, asked = self._room, call.wire
        built = await room.work_on(len(asked.body), asked.recorded, payloads, shown)
        arrived: list[HostResponse] = []
        clears = stores.clears(self._node, built)

        async def send(recorded: Request, key: str) -> Reply:
            async def transmit(wire: Wire) -> Response:
                if recorded is not built:  # it is in doubt
                    wire = wire.lent_to(recorded, payloads)
                return await self._send(wire, key)

            if clears and stores.is_too_late_to_clear(key, self._host.history.calls.values()):
                return stand_in(payloads, recorded, None)
            response = await call.exchange(transmit)
            reply = await room.work_on(response.size, recorded_reply, response, payloads, shown)
            arrived.append(await self._for_host(asked, reply, response))
            if reply.succeeded and nature != "reads":
                call.tell(arrived[0])
                self._lull.begin()
                await self._lull.wait()
            return reply

        nature = nature_of(built)
        if nature == "reads" and not gets_only_read(self._node):
            nature = "acts"
        nature = stores.nature_of(self._node, nature)
        # A store only looks whether its collection is there, and has no place to choose in it.
        may_go_stale = nature != "reads" and not stores.is_store(self._node)
        # An item that has finished is not done again because a new look-up has moved its writes.
        has_finished = nature != "reads" and self._look_ups.has_finished(item)
        policy = CallPolicy(
            nature,
            attrgetter("method") if has_finished else address_of,
            leaves_doubt,
            partial(self._look_into, call),
            self._stand_in,
            partial(self._look_ups.stale_for, item) if may_go_stale else None,
            outline=outline if self._sessions else None,
        )
        async with self._turns[item], room.for_call(built):
            succeeded = stores.has_cleared if clears else attrgetter("succeeded")
            reply = await self._host.call(
                item, KIND, built, send, Reply, succeeded, policy=policy, by=self._node.name
            )
        return arrived[0] if arrived else await self._for_host(asked, reply, None)

    def _stand_in(self, request: Request, data: Value) -> Reply:
        """A store's client reads a list of what was added, of which the node uses nothing."""
        is_list = data is None and stores.inserts(self._node)
        return stand_in(self._payloads, request, [] if is_list else data)

    async def _for_host(self, wire: Wire, reply: Reply, arrived: Response | None) -> HostResponse:
        response = response_in(reply, arrived, self._payloads)
        if self._sessions:
            self._sessions.note_reply(wire, response)
        return await HostResponse.of(response, wants_bytes=wire.wants_bytes)

    async def _look_into(self, call: _Call, recorded: Request, _receipt: None) -> Finding[Reply]:
        if not WrittenRows.may_be_sent_to(recorded.method, recorded.url):
            return None
        body = body_of(recorded, self._payloads)
        for file in recorded.files if not body else ():
            body = await in_thread(self._payloads.read, file.payload)
        written = await in_thread_if(len(body) > MANY_BYTES, WrittenRows.of, recorded.url, body)
        if written is None:
            return None

        async def read(wire: Wire) -> Response:
            return await self._send(
                structs.replace(wire, method="GET", url=written.sheet_url, body=b"", file=None), ""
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
        request, signature = wire.parts(self._keyring.domains)

        def limit(head: Head) -> int | None:
            is_file = wire.wants_bytes and head.ok and not self._sessions
            return None if is_file else text_limit(head)

        request = with_idempotency_key(request, key)
        response = await client_of(self._host).send(request, signature, self._room, limit)
        if limit(response.head) is None and response.size > MANY_BYTES:
            return response
        return await self._room.work_on(response.size, with_encoding, response)
