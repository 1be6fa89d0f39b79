"""Takes in the body of a request, for a workflow or for the API.

Unless it is small, a body goes into a temporary file as it comes, decompressed. So a slow sender
holds next to no memory. Only a body that has come whole asks for its share of the memory budget,
by which time its weight is known.
"""

import asyncio
import os
from collections.abc import Hashable, Iterator
from typing import IO

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError

from ..nodes.builtin.web.listening import Purpose, Rejection
from ..nodes.http.compression import BadCompression, pieces_of
from ..nodes.sdk.threads import MANY_BYTES, in_thread, in_thread_if
from ..scheduler import Runtime
from ..store.spool import file_beside
from .budget import DiskBudget, MemoryBudget, Release, no_room

SMALL_BYTES = 128 * 1024
"""So much of a body stays in memory while it comes. A connection's own buffers hold more."""
LIGHT_BYTES = 512 * 1024
"""A body that weighs no more than this is outside the budget, and so never waits."""
BODY_PATIENCE_S = 300
SLOWEST_BYTES_PER_S = 20_000
"""A sender has `BODY_PATIENCE_S` for the whole body, and more for as long as it keeps this pace."""

COPIES_WHILE_PARSED = 6
BYTES_PER_VALUE = 80
_BEFORE_A_VALUE = b",[{<&"
"""In JSON, XML or a form."""


class Bodies:
    """Those of one server."""

    def __init__(self, runtime: Runtime) -> None:
        self.max_upload_bytes = runtime.settings.max_upload_bytes
        self.memory = MemoryBudget(runtime.settings.body_budget_bytes)
        self.disk = DiskBudget(runtime.store.files())


class IncomingBody:
    """The `Body` of `nodes.builtin.web.listening`. Close it when the request has been answered."""

    def __init__(self, bodies: Bodies, incoming: web.Request, max_bytes: int) -> None:
        self._bodies, self._incoming, self._max_bytes = bodies, incoming, max_bytes
        self.door: Hashable = None
        """The workflow for which it is meant. Those of one door compete for memory first."""
        self.size = 0
        self._has_come = False
        self._tail = b""
        """What is not in the file."""
        self._file: IO[bytes] | None = None
        self._filed_bytes = 0
        self._shares: dict[Purpose, Release] = {}

    @property
    def is_large(self) -> bool:
        return self.size > SMALL_BYTES

    async def receive(self, limit: int | None = None) -> None:
        limit = min(limit or self._max_bytes, self._max_bytes)
        if not self._has_come:
            _check_size(self._incoming.content_length or 0, limit)
            await self._take_in(limit)
            self._has_come = True
        _check_size(self.size, limit)

    def pieces(self) -> Iterator[bytes]:
        if file := self._file:
            for start in range(0, self._filed_bytes, MANY_BYTES):
                yield os.pread(file.fileno(), MANY_BYTES, start)
        if self._tail:
            yield self._tail

    async def read(self, limit: int) -> bytes:
        await self.receive(limit)
        if self.size * (COPIES_WHILE_PARSED + BYTES_PER_VALUE) > LIGHT_BYTES:
            await self.reserve("values", await in_thread_if(self.is_large, self._parsed_weight))
        return await in_thread(b"".join, self.pieces()) if self._file else self._tail

    async def reserve(self, purpose: Purpose, weight: int) -> None:
        if weight > LIGHT_BYTES and purpose not in self._shares:
            self._shares[purpose] = await self._bodies.memory.take((self.door, purpose), weight)

    def replace(self, data: bytes) -> None:
        self._drop_bytes()
        self._tail, self.size = data, len(data)

    def hand_to(self, runtime: Runtime, run_id: str) -> None:
        """The body is in that run now. Its values count for as long as the run is in memory."""
        if release := self._shares.pop("values", None):
            runtime.let_go_of(run_id).add_done_callback(lambda _: release())
        self.close()

    def close(self) -> None:
        self._drop_bytes()
        while self._shares:
            self._shares.popitem()[1]()

    def _drop_bytes(self) -> None:
        if file := self._file:
            self._bodies.disk.held -= self._filed_bytes
            # Giving a large file's space back takes a while.
            asyncio.get_running_loop().run_in_executor(None, file.close)
        self._file, self._filed_bytes, self._tail = None, 0, b""

    def _parsed_weight(self) -> int:
        others = sum(len(piece.translate(None, _BEFORE_A_VALUE)) for piece in self.pieces())
        return self.size * COPIES_WHILE_PARSED + (self.size - others) * BYTES_PER_VALUE

    async def _take_in(self, limit: int) -> None:
        incoming = self._incoming
        try:
            if _is_here_and_small(incoming):  # as it nearly always is
                self.replace(incoming.content.read_nowait())
            else:
                async with asyncio.timeout(BODY_PATIENCE_S) as patience:
                    await self._gather(limit, patience)
        except TimeoutError:
            raise Rejection(408, "The body is coming too slowly") from None
        except BadCompression as error:
            raise Rejection(400, f"The body cannot be read: {error}") from None
        except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
            raise Rejection(400, "The body is cut short") from None

    async def _gather(self, limit: int, patience: asyncio.Timeout) -> None:
        """It stops soon after the limit, however much more the body would give."""
        buffer, first_deadline = bytearray(), patience.when()
        async for piece in pieces_of(self._incoming):
            self.size += len(piece)
            _check_size(self.size, limit)
            buffer += piece
            if len(buffer) > SMALL_BYTES:
                await self._set_aside(buffer)
                buffer = bytearray()
                if first_deadline and not patience.expired():
                    earned_s = self._incoming.content.total_bytes / SLOWEST_BYTES_PER_S
                    latest = asyncio.get_running_loop().time() + BODY_PATIENCE_S
                    patience.reschedule(min(first_deadline + earned_s, latest))
        self._tail = bytes(buffer)

    async def _set_aside(self, data: bytearray) -> None:
        disk = self._bodies.disk
        try:
            self._file = file = self._file or file_beside(disk.beside)
            self._filed_bytes += len(data)
            disk.held += len(data)
            disk.check_room(file.fileno(), self.size)
            await in_thread(_append, file, data)
        except OSError:
            raise no_room() from None


def _is_here_and_small(incoming: web.Request) -> bool:
    content = incoming.content
    is_plain = hdrs.CONTENT_ENCODING not in incoming.headers
    return is_plain and content.is_eof() and content.total_bytes <= SMALL_BYTES


def _append(file: IO[bytes], data: bytearray) -> None:
    file.write(data)
    file.flush()


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Rejection(413, f"The body is larger than the limit of {limit >> 20:,} MB")
