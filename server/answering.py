"""Keeps a caller waiting until the run has come far enough to answer."""

import asyncio
from collections.abc import Awaitable
from contextlib import aclosing, suppress

from aiohttp import web

from ..nodes.builtin.web import streaming
from ..nodes.builtin.web.listening import Feed, Progress, Response, Taken
from ..nodes.builtin.web.reply_bytes import pieces_of_reply
from ..nodes.sdk.threads import in_thread_if
from ..store.interface import OutOfReach, StoreError
from .exchange import Exchange
from .sending import pour
from .watching import Watch

RUN_HEADER = "stepfold-run"
PERSONS_PATIENCE_S: float = 2
"""How long a person who has sent a form looks at it, before a page says that work is under way."""

NOT_YET = Response({"message": "The request is stored. Its run cannot answer now"}, 202)


async def answer(
    exchange: Exchange, watch: Watch, otherwise: Response = NOT_YET
) -> web.StreamResponse:
    """`otherwise` is for a caller who cannot be kept until there is something to tell."""
    if watch.taken.awaits == "replies":
        return await _stream(exchange, watch)
    return await tell(exchange, watch.taken, await progress_of(exchange, watch), otherwise)


async def progress_of(
    exchange: Exchange, watch: Watch, limit_s: float | None = None
) -> Progress | None:
    """None if the caller cannot be kept until there is something to tell."""
    async with exchange.waiting(limit_s or (watch.taken.meanwhile and PERSONS_PATIENCE_S)):
        return await watch.next()
    return None


async def _stream(exchange: Exchange, watch: Watch) -> web.StreamResponse:
    taken, follower = watch.taken, watch.follower
    stream: web.StreamResponse = exchange.reply(NOT_YET)
    async with exchange.waiting():
        stream = await exchange.stream(taken.respond(Progress(follower.payloads)))
        # It is too late for another status.
        with suppress(StoreError), follower.reading_drafts():
            while progress := await _kept_alive(stream, watch.next()):
                is_large = progress.is_large
                response = await in_thread_if(is_large, taken.respond, progress)
                pieces = pieces_of_reply(response, progress.payloads)
                await (pour(stream, pieces) if is_large else stream.write(b"".join(pieces)))
                if progress.reply is None:
                    break
    return stream


async def send_feed(exchange: Exchange, feed: Feed) -> web.StreamResponse:
    stream = await exchange.stream(feed)
    async with aclosing(feed.pieces), exchange.waiting():
        async for piece in feed.pieces:
            await stream.write(piece.encode())
    return stream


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
