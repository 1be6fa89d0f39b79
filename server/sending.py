"""Sends a body that may be large. It is made in a thread, no faster than the caller reads it."""

import logging
from collections.abc import Callable, Iterator

from aiohttp import hdrs, web
from aiohttp.typedefs import LooseHeaders

from ..engine.errors import Refusal
from ..nodes.sdk.threads import MANY_BYTES, in_thread
from ..store.interface import StoreError

WHOLE_BYTES = 4 * MANY_BYTES
"""A body that cannot be measured still gets a Content-Length up to this size."""

logger = logging.getLogger("stepfold")


async def send(
    incoming: web.Request,
    status: int,
    headers: LooseHeaders,
    pieces: Iterator[bytes],
    measure: Callable[[], int] | None = None,
    ahead: int = WHOLE_BYTES,
) -> web.StreamResponse:
    """If it raises, nothing has been sent.

    A body that is longer than what is made `ahead` is chunked, unless it can be measured.
    """
    first = await in_thread(_next_bytes, pieces, ahead)
    if len(first) < ahead or status in (204, 304):
        return web.Response(body=first, status=status, headers=headers)
    stream = web.StreamResponse(status=status, headers=headers)
    if measure:
        stream.content_length = await in_thread(measure)
    try:
        await stream.prepare(incoming)
        if incoming.method != hdrs.METH_HEAD:
            await stream.write(first)
            del first
            await pour(stream, pieces)
    except ConnectionError:
        pass
    except (StoreError, Refusal) as error:
        logger.warning("A reply to %r was cut short: %s", incoming.path, error)
        if incoming.transport:  # or the caller would take what it has for the whole
            incoming.transport.abort()
    return stream


async def pour(stream: web.StreamResponse, pieces: Iterator[bytes]) -> None:
    while data := await in_thread(_next_bytes, pieces, MANY_BYTES):
        await stream.write(data)


def _next_bytes(pieces: Iterator[bytes], size: int) -> bytes:
    """Fewer than that only at the end."""
    taken: list[bytes] = []
    for piece in pieces:
        taken.append(piece)
        if (size := size - len(piece)) <= 0:
            break
    return b"".join(taken)
