"""Takes a reply's head and body from aiohttp.

A large body goes to a temporary file as it arrives. So a reply takes little memory however large
or slow it is, and nothing is stored of one that is cut short or leads to another request.
"""

import os
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

import aiohttp

from ..sdk.host import Payloads
from ..sdk.text import decode_escaped
from ..sdk.threads import MANY_BYTES
from .doubt import TooLarge
from .messages import MAX_BYTES_IN_MEMORY, Head, Headers, LargeBody

COPIES_ON_DISK = 3
"""While a reply is being stored, it is in two temporary files and in the database."""
CHECK_DISK_EVERY_BYTES = 16 * 2**20
MAX_WITHOUT_DISK_BYTES = 32 * 2**20
"""A reply of up to this size is taken even if the disk is full. Its run then waits for room."""


def head_of(response: aiohttp.ClientResponse, url: str) -> Head:
    values: dict[str, list[str]] = {}
    for name, value in response.headers.items():
        values.setdefault(name.lower(), []).append(decode_escaped(value))
    values.pop("content-encoding", None)
    headers: Headers = {
        name: each if name == "set-cookie" else ", ".join(each) for name, each in values.items()
    }
    reason = decode_escaped(response.reason or "")
    return Head(response.status, reason, headers, url, decode_escaped(response.charset or ""))


class _Spooled:
    """A `LargeBody` in a file with no name, which is gone once nothing refers to it."""

    def __init__(self, head: Head, announced: int, payloads: Payloads) -> None:
        self._head = head
        self._file = payloads.temporary_file()
        weakref.finalize(self, self._file.close)
        self._rest = bytearray()
        """What the disk has had no room for."""
        self.size = self._filed = self._checked_at = 0
        self._require_space(announced)

    def write(self, data: bytes | bytearray) -> None:
        self.size += len(data)
        self._rest += data
        with suppress(OSError):
            written = os.pwrite(self._file.fileno(), self._rest, self._filed)
            self._filed += written
            del self._rest[:written]
        if self.size > self._checked_at + CHECK_DISK_EVERY_BYTES:
            self._require_space(self.size)

    def _require_space(self, size: int) -> None:
        """An endless reply must not fill the disk, on which all other runs depend."""
        self._checked_at, disk = self.size, os.fstatvfs(self._file.fileno())
        is_short = size * COPIES_ON_DISK - self._filed > disk.f_bavail * disk.f_frsize
        if (is_short and size > MAX_WITHOUT_DISK_BYTES) or len(self._rest) > MAX_WITHOUT_DISK_BYTES:
            raise TooLarge("The reply is too large for the space that is free on disk", self._head)

    def pieces(self) -> Iterator[bytes]:
        for offset in range(0, self._filed, MANY_BYTES):
            yield os.pread(self._file.fileno(), MANY_BYTES, offset)
        for offset in range(0, len(self._rest), MANY_BYTES):
            yield bytes(self._rest[offset : offset + MANY_BYTES])


async def body_of(
    head: Head, announced: int, pieces: AsyncIterator[bytes], limit: int | None, payloads: Payloads
) -> bytes | LargeBody:
    """`announced` is the length that the head gives, or 0."""

    def require_within_limit(size: int) -> None:
        if limit is not None and size > limit:
            raise TooLarge(f"The reply is larger than {limit:,} bytes", head)

    require_within_limit(announced)
    start, spooled, size = bytearray(), None, 0
    async for piece in pieces:
        require_within_limit(size := size + len(piece))
        if size <= MAX_BYTES_IN_MEMORY:
            start += piece
            continue
        if spooled is None:
            spooled = _Spooled(head, announced, payloads)
            spooled.write(start)
            start.clear()
        spooled.write(piece)
    return spooled or bytes(start)
