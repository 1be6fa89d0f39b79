"""How a payload that is too large for one row is stored: in pieces, with an index that lists them.

Each piece is a payload in its own right, with its own digest and, if it holds a secret, its own
seal. The index is one too, and its digest is the one that events and items name. So whatever can
copy, check or delete payloads can do the same with a file of any size, one piece at a time.
"""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct

from ..engine.data import Digest
from ..nodes.secrets import Secrets
from ..store.rows import OWN_MARKS
from .redaction import REACH_BYTES, without_tokens

MARK = OWN_MARKS + b"pieces\n"
PIECE_BYTES = 1024 * 1024
"""Decoding so much JSON keeps other threads waiting for about 10 ms."""


class Index(Struct, frozen=True, omit_defaults=True):
    size: int
    """In bytes, as a node reads it."""
    pieces: list[Digest]
    counts: list[int] = []
    """If there are any, each piece is a JSON list of so many items. If not, each is just bytes."""
    has_seals: bool = False
    """Whoever is given some of those bytes masked gets another size."""

    def encode(self) -> bytes:
        return MARK + msgspec.json.encode(self)


def index_in(stored: bytes) -> Index | None:
    if not stored.startswith(MARK):
        return None
    return msgspec.json.decode(memoryview(stored)[len(MARK) :], type=Index)


def stream_of(
    stored: bytes, fetch: Callable[[Digest], bytes], unseal: Callable[[bytes], bytes]
) -> Iterator[bytes]:
    """The whole of a payload, a piece at a time. The pieces of a list come out as one list."""
    if (index := index_in(stored)) is None:
        yield unseal(stored)
    elif not index.counts:
        yield from (unseal(fetch(piece)) for piece in index.pieces)
    else:
        for number, piece in enumerate(index.pieces):
            held = b"".join(stream_of(fetch(piece), fetch, unseal))
            yield (b"," if number else b"[") + held[1:-1]
        yield b"]"


class PieceWriter:
    """The `BlobWriter` of `nodes.sdk.host`. The same bytes are cut alike, however they arrive."""

    def __init__(
        self, keep: Callable[[bytes], Digest], complete: Callable[[Index], Digest], secrets: Secrets
    ) -> None:
        self._keep, self._complete, self._secrets = keep, complete, secrets
        self._buffer = bytearray()
        self._pieces: list[Digest] = []
        self.size = 0

    def write(self, data: bytes) -> None:
        self.size += len(data)
        view = memoryview(data)
        for start in range(0, len(data), PIECE_BYTES):
            self._buffer += view[start : start + PIECE_BYTES]
            self._keep_pieces(is_last=False)

    def finish(self) -> Digest:
        self._keep_pieces(is_last=True)
        self._keep_first(len(self._buffer))
        return self._complete(Index(self.size, self._pieces))

    def _keep_pieces(self, *, is_last: bool) -> None:
        """Where to cut depends on the bytes that follow, so it waits for those."""
        reach = max(self._secrets.longest_spelling, REACH_BYTES)
        while len(self._buffer) > PIECE_BYTES + (0 if is_last else reach):
            self._keep_first(self._cut(reach))

    def _keep_first(self, size: int) -> None:
        self._pieces.append(self._keep(bytes(memoryview(self._buffer)[:size])))
        del self._buffer[:size]

    def _cut(self, reach: int) -> int:
        """Not within a character of UTF-8, nor within a secret or a resume token, which neither
        piece would mask."""

        def mask(data: bytes) -> bytes:
            return without_tokens(self._secrets.mask_bytes(data))

        buffer = self._buffer
        cut = next((at for at in _near(PIECE_BYTES, 4) if buffer[at] >> 6 != 0b10), PIECE_BYTES)
        start, end = max(cut - 2 * reach, 0), cut + reach
        masked = mask(bytes(buffer[start:end]))
        for at in _near(cut, reach):
            if mask(bytes(buffer[start:at])) + mask(bytes(buffer[at:end])) == masked:
                return at
        return cut


def _near(position: int, count: int) -> range:
    return range(position, max(position - count, 0), -1)
