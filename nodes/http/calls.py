"""HTTP requests as recorded calls: the one way in which nodes reach a server.

    caller = Caller(context, "httpBearerAuth")
    answer = await caller.fetch(item_index, Request("POST", url, body=JsonBody(value)), value_of)

A new type of credential is one entry in `authentication.SCHEMES`.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TypeVar

from ..sdk.call_policy import CallPolicy
from ..sdk.context import Context
from ..sdk.errors import NodeError
from .authentication import sender_for
from .credential import Credential, client_of
from .decoding import status_error, with_encoding
from .doubt import (
    TooLarge,
    address_of,
    as_sent_now,
    leaves_doubt,
    nature_of,
    stand_in,
    with_idempotency_key,
)
from .messages import (
    MAX_BYTES_IN_MEMORY,
    Limit,
    Reply,
    Request,
    Response,
    Signature,
    StoredBody,
    text_limit,
)
from .room import Room

T = TypeVar("T")

MAX_READ_BYTES = 900_000_000
"""Of all the replies that a node turns into items. It is what one output may hold."""

CREDENTIAL_KEPT_MS = 50
"""Requests that are sent so close together share one reading of their credential."""


class Caller:
    """Makes the requests of one attempt, with the node's credential of that type, if any."""

    def __init__(self, context: Context, credential_type: str | None = None) -> None:
        self._context = context
        self._host = context.host
        self._payloads = context.run.payloads
        self._credential_type = credential_type
        self._recent_credential: tuple[int, Credential] | None = None
        self._read_bytes = 0
        self.room = Room(context.host)
        self.sent = 0
        """How many calls went out, rather than being answered from the log."""
        self.departures: dict[int, asyncio.Event] = {}
        """An event that is put here is set, and removed, when that item's request goes out."""

    async def fetch(
        self,
        index: int,
        request: Request,
        read: Callable[[Response], T],
        any_status: bool = False,
        limit: Limit = text_limit,
    ) -> T:
        """What `read`, perhaps in a thread, makes of the reply. A status other than 2xx is an
        error, unless `any_status` will do. A retry asks again for a reply that gave an error."""
        made: list[T] = []

        def accept(response: Response) -> T:
            if not (any_status or response.head.ok):
                raise status_error(response)
            self.count(response, limit)
            return read(response)

        def succeeded(response: Response) -> bool:
            with suppress(NodeError):
                made.append(accept(response))
            # Even if its reply cannot be read, a server that has acted must not act twice.
            return bool(made) or (response.head.ok and nature_of(request) == "keyed")

        response = await self.call(index, request, succeeded, limit=limit)
        return made[0] if made else await self.room.work_on(response.size, accept, response)

    def count(self, response: Response, limit: Limit) -> None:
        """Call it before a reply is parsed whose value is kept until the node ends."""
        if limit(response.head) is not None:
            self._read_bytes += response.size
            self._require_room_for_items()

    def _require_room_for_items(self) -> None:
        if self._read_bytes > MAX_READ_BYTES:
            raise NodeError(
                f"The node's replies add up to more than {MAX_READ_BYTES:,} bytes",
                description="Read them as files, or give the node fewer items at a time.",
                details={"code": "ETOOLARGE"},
            )

    async def call(
        self,
        index: int,
        request: Request,
        succeeded: Callable[[Response], bool],
        identity: Callable[[Request], object] = address_of,
        limit: Limit = text_limit,
    ) -> Response:
        """The reply, of any status. A retry repeats the call unless it `succeeded`, which may be
        asked in a thread."""
        payloads, room = self._payloads, self.room
        arrived: list[Response] = []

        def store(response: Response) -> Reply:
            is_large_file = limit(response.head) is None and not isinstance(response.body, bytes)
            digest, stored = (response if is_large_file else with_encoding(response)).save(payloads)
            if stored.size <= MAX_BYTES_IN_MEMORY:
                arrived.append(stored)
            return Reply(stored.head, digest, succeeded(stored), stored.size)

        async def send(recorded: Request, idempotency_key: str) -> Reply:
            self.sent += 1
            self.note_departure(index)
            recorded = with_idempotency_key(as_sent_now(recorded, request), idempotency_key)
            transmit = partial(client_of(self._host).send, room=room, limit=limit)
            try:
                if credential:
                    response = await sender_for(credential.kind)(credential, recorded, transmit)
                else:
                    response = await transmit(recorded, Signature())
            except TooLarge as error:
                if not (error.head.ok and nature_of(recorded) == "keyed"):
                    raise
                return Reply(error.head, payloads.write(b""), True, 0, error.message)
            return await room.work_on(response.size, store, response)

        policy = CallPolicy(
            nature_of(request), identity, leaves_doubt, None, partial(stand_in, payloads)
        )
        async with room.for_call(request):
            self._require_room_for_items()
            credential = await self._credential(index)
            reply = await self._host.call(
                index, "http", request, send, Reply, attrgetter("succeeded"), policy=policy
            )
        return arrived[0] if arrived else self._response_in(reply)

    def note_departure(self, index: int) -> None:
        if departed := self.departures.pop(index, None):
            departed.set()

    async def _credential(self, index: int) -> Credential | None:
        if self._credential_type is None:
            return None
        now, recent = self._host.now(), self._recent_credential
        if recent and 0 <= now - recent[0] < CREDENTIAL_KEPT_MS:
            return recent[1].for_item(index)
        credential = await Credential.load(self._context, self._credential_type, index)
        self._recent_credential = (now, credential) if credential.is_fixed else None
        return credential

    def _response_in(self, reply: Reply) -> Response:
        if reply.unread:
            raise TooLarge(reply.unread, reply.head)
        if reply.size is None or reply.size <= MAX_BYTES_IN_MEMORY:
            return Response(reply.head, self._payloads.read(reply.body))
        return Response(reply.head, StoredBody(self._payloads, reply.body, reply.size))


class Pause:
    """A pause between requests. None is due after those that the log answered."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._sent = caller.sent

    async def take(self, duration_ms: float) -> None:
        if duration_ms > 0 and self._caller.sent > self._sent:
            await asyncio.sleep(duration_ms / 1000)
            self._sent = self._caller.sent
