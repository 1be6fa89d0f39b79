"""The open connections of MCP's older transport, whose answers come as server-sent events."""

import asyncio
import secrets
from collections.abc import AsyncGenerator

from msgspec import UNSET

from ...builtin.web.listening import Feed, Rejection, Response
from ...sdk.values import JsonObject, stringify

MAX_STREAMS = 1000
MAX_UNREAD = 100
HEARTBEAT_S = 15
"""Proxies close a connection that is silent for long."""

ACCEPTED = Response(UNSET, 202)

_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache, no-transform"}


class Stream:
    def __init__(self) -> None:
        self.unread = asyncio.Queue[JsonObject]()
        self._loop = asyncio.get_running_loop()

    def send(self, message: JsonObject) -> Response:
        """Gives what the request itself is answered with. Any thread may call it."""
        self._loop.call_soon_threadsafe(self.unread.put_nowait, message)
        return ACCEPTED


class Streams:
    """A `Resource`. A stream is known only to its process, and only at its own address."""

    def __init__(self) -> None:
        self._open: dict[str, Stream] = {}

    def open(self, path: str) -> Feed:
        """`path` is where the client is to post its messages."""
        if len(self._open) >= MAX_STREAMS:
            raise Rejection(503, f"The server has {MAX_STREAMS} MCP streams open already")
        return Feed(UNSET, 200, _HEADERS, pieces=self._events(path))

    def find(self, path: str, session: str) -> Stream:
        if (stream := self._open.get(_address(path, session))) is None:
            raise Rejection(404, "The session has ended. Connect again")
        if stream.unread.qsize() >= MAX_UNREAD:
            raise Rejection(429, "The session's answers are not being read")
        return stream

    async def _events(self, path: str) -> AsyncGenerator[str]:
        address = _address(path, secrets.token_urlsafe())
        stream = self._open[address] = Stream()
        try:
            yield f"event: endpoint\ndata: {address}\n\n"
            while True:
                try:
                    message = await asyncio.wait_for(stream.unread.get(), HEARTBEAT_S)
                    yield f"event: message\ndata: {stringify(message)}\n\n"
                except TimeoutError:
                    yield ":\n\n"
        finally:
            del self._open[address]

    async def close(self) -> None:
        """The server has ended each feed by now."""


def _address(path: str, session: str) -> str:
    return f"{path}?sessionId={session}"
