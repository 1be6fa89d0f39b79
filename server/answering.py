"""Keeps a caller waiting until the run has come far enough to answer."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, asynccontextmanager, suppress

from aiohttp import web

from ..engine import events as e
from ..nodes.builtin.web import streaming
from ..nodes.builtin.web.listening import Feed, Progress, Response, Taken
from ..nodes.sdk.threads import in_thread_if
from ..scheduler import Follower, Runtime
from ..store.interface import OutOfReach, StoreError
from .exchange import Exchange, add_to
from .watching import Watch

RUN_HEADER = "stepfold-run"
ROLL_CALL_S = 1
PERSONS_PATIENCE_S: float = 2
"""How long a person who has sent a form looks at it, before a page says that work is under way."""

NOT_YET = Response({"message": "The request is stored. Its run cannot answer now"}, 202)


class Callers:
    """Those who wait. A handler is not canceled when its caller hangs up, since a caller that
    sends a request and leaves at once still means it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[asyncio.Timeout, Exchange] = {}

    @asynccontextmanager
    async def waiting(
        self, exchange: Exchange, limit_s: float | None = None
    ) -> AsyncGenerator[None]:
        """Leaves the block early if the caller or the store has gone, or the server stops."""
        with suppress(TimeoutError, ConnectionError, OutOfReach):
            async with asyncio.timeout(limit_s) as patience:
                self._waiting[patience] = exchange
                try:
                    yield
                finally:
                    self._waiting.pop(patience, None)

    async def forget_the_gone(self) -> None:
        while True:
            await asyncio.sleep(ROLL_CALL_S)
            self._release([key for key, each in self._waiting.items() if each.is_abandoned])

    async def release_all(self) -> None:
        """They will be told that their runs are stored, so a commit comes first."""
        waiting = list(self._waiting)
        with suppress(StoreError):
            if waiting:
                await self._runtime.flush()
            self._release(waiting)

    async def answer(
        self,
        exchange: Exchange,
        taken: Taken,
        follower: Follower,
        resumed: e.Entry | None = None,
        otherwise: Response = NOT_YET,
    ) -> web.StreamResponse:
        """The follower's next event is the first that may answer. `resumed` ended a wait.

        `otherwise` is for a caller who cannot be kept until there is something to tell.
        """
        if taken.awaits == "replies":
            watch = Watch(self._runtime, follower, taken, resumed)
            return await self._stream(exchange, taken, follower, watch)
        progress = await self.progress(exchange, taken, follower, resumed)
        return await tell(exchange, taken, progress, otherwise)

    async def progress(
        self,
        exchange: Exchange,
        taken: Taken,
        follower: Follower,
        resumed: e.Entry | None,
        limit_s: float | None = None,
    ) -> Progress | None:
        """None if the caller cannot be kept until there is something to tell."""
        async with self.waiting(exchange, limit_s or (taken.meanwhile and PERSONS_PATIENCE_S)):
            return await Watch(self._runtime, follower, taken, resumed).next()
        return None

    async def _stream(
        self, exchange: Exchange, taken: Taken, follower: Follower, watch: Watch
    ) -> web.StreamResponse:
        stream: web.StreamResponse = exchange.reply(NOT_YET)
        async with self.waiting(exchange):
            stream = await exchange.stream(taken.respond(Progress(follower.payloads)))
            # It is too late for another status.
            with suppress(StoreError), follower.reading_drafts():
                while progress := await _kept_alive(stream, watch.next()):
                    response = await in_thread_if(progress.is_large, taken.respond, progress)
                    await add_to(stream, progress.payloads, response, is_large=progress.is_large)
                    if progress.reply is None:
                        break
        return stream

    async def feed(self, exchange: Exchange, feed: Feed) -> web.StreamResponse:
        stream = await exchange.stream(feed)
        async with aclosing(feed.pieces), self.waiting(exchange):
            async for piece in feed.pieces:
                await stream.write(piece.encode())
        return stream

    def _release(self, chosen: list[asyncio.Timeout]) -> None:
        for patience in chosen:
            if self._waiting.pop(patience, None) and not patience.expired():
                patience.reschedule(0)


async def _kept_alive(
    stream: web.StreamResponse, coming: Awaitable[Progress | None]
) -> Progress | None:
    task = asyncio.ensure_future(coming)
    try:
        while not (await asyncio.wait([task], timeout=streaming.KEEPALIVE_S))[0]:
            await stream.write(streaming.KEEPALIVE)
        return task.result()
    finally:
        task.cancel()


async def tell(
    exchange: Exchange, taken: Taken, progress: Progress | None, otherwise: Response
) -> web.StreamResponse:
    with suppress(OutOfReach):
        if progress:
            is_large = progress.is_large
            response = await in_thread_if(is_large, taken.respond, progress)
            return await exchange.reply_from(progress.payloads, response, is_large=is_large)
    return exchange.reply(otherwise)
