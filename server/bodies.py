"""Takes in the body of a request, for a workflow or for the API."""

import asyncio

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..nodes.builtin.web.listening import Rejection
from ..nodes.http.compression import BadCompression, pieces_of

BODY_PATIENCE_S = 300


async def receive(incoming: web.Request, limit: int) -> bytes:
    """Decompressed. It stops soon after the limit, however much more the body would give."""
    if (incoming.content_length or 0) > limit:
        raise too_large(limit)
    try:
        # Nearly always it has come whole with its head, and needs no timer.
        async with asyncio.timeout(None if incoming.content.is_eof() else BODY_PATIENCE_S):
            body = bytearray()
            async for piece in pieces_of(incoming):
                body += piece
                if len(body) > limit:
                    raise too_large(limit)
    except TimeoutError:
        raise Rejection(408, f"The body took more than {BODY_PATIENCE_S} s to come") from None
    except BadCompression as error:
        raise Rejection(400, f"The body cannot be read: {error}") from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        raise Rejection(400, "The body is cut short") from None
    return bytes(body)


def too_large(limit: int) -> Rejection:
    return Rejection(413, f"The body is larger than the limit of {limit >> 20} MB")
