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
from .credential import Credential, transmitter
from .decoding import status_error
from .doubt import address_of, as_sent_now, leaves_doubt, nature_of, stand_in, with_idempotency_key
from .messages import Reply, Request, Response, Signature

T = TypeVar("T")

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

    async def fetch(
        self, index: int, request: Request, read: Callable[[Response], T], any_status: bool = False
    ) -> T:
        """What `read`, in a thread, makes of the reply. A status other than 2xx is an error,
        unless `any_status` will do. A retry asks again for a reply that gave an error."""
        made: list[T] = []

        def accept(response: Response) -> T:
            if not (any_status or response.head.ok):
                raise status_error(response)
            return read(response)

        def succeeded(response: Response) -> bool:
            with suppress(NodeError):
                made.append(accept(response))
            # Even if its reply cannot be read, a server that has acted must not act twice.
            return bool(made) or (response.head.ok and nature_of(request) == "keyed")

        response = await self.call(index, request, succeeded)
        return made[0] if made else await asyncio.to_thread(accept, response)

    async def call(
        self,
        index: int,
        request: Request,
        succeeded: Callable[[Response], bool],
        identity: Callable[[Request], object] = address_of,
    ) -> Response:
        """The reply, of any status. A retry repeats the call unless it
        `succeeded`, which is asked in a thread."""
        kind, payloads = self._credential_type, self._host.run.payloads
        credential = await Credential.load(self._context, kind, index) if kind else None

        def store(response: Response) -> Reply:
            return Reply(response.head, payloads.write(response.data), succeeded(response))

        async def send(recorded: Request, idempotency_key: str) -> Reply:
            self.sent += 1
            recorded = with_idempotency_key(as_sent_now(recorded, request), idempotency_key)
            transmit = transmitter(self._host)
            if credential:
                response = await sender_for(credential.kind)(credential, recorded, transmit)
            else:
                response = await transmit(recorded, Signature())
            return await asyncio.to_thread(store, response)

        policy = CallPolicy(
            nature_of(request), identity, leaves_doubt, None, partial(stand_in, payloads)
        )
        reply = await self._host.call(
            index, "http", request, send, Reply, attrgetter("succeeded"), policy=policy
        )
        return Response(reply.head, payloads.read(reply.body))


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
