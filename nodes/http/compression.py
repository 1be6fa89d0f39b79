"""Undoes a body's Content-Encoding, a bounded piece at a time, so that its size can be limited.

aiohttp can do most of this, but it does not know `x-gzip`, and takes a gzip or Brotli stream that
ends too early for a whole one.
"""

import asyncio
import zlib
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import brotli  # pyright: ignore[reportMissingTypeStubs]

if TYPE_CHECKING:
    from aiohttp import ClientResponse, web

ACCEPTED = "gzip, deflate, br"

_PIECE_BYTES = 256 * 1024
_MAX_LAYERS = 4
_brotli: Any = brotli


class BadCompression(Exception):
    """The body is not compressed as its header says."""


async def pieces_of(message: "ClientResponse | web.Request") -> AsyncIterator[bytes]:
    """Its body, decompressed. No piece is empty."""
    encoding = ",".join(message.headers.getall("Content-Encoding", ()))
    layers: list[_Zlib | _Brotli] = []
    while chunk := await message.content.readany():
        # Not before the first bytes, since an empty body may have any encoding.
        layers = layers or _layers_of(encoding)
        pieces: Iterable[bytes] = [chunk]
        for layer in layers:
            pieces = _through(layer, pieces)
        for piece in pieces:
            if piece:
                yield piece
            if encoding:  # Decompression can keep pieces coming with no wait for the network.
                await asyncio.sleep(0)
    if not all(layer.is_whole for layer in layers):
        raise BadCompression("its compressed data ends too early")


class _Zlib:
    def __init__(self, is_gzip: bool) -> None:
        self._is_gzip = is_gzip
        self._stream: Any = None
        self._is_over = False

    @property
    def is_whole(self) -> bool:
        return self._stream is None or self._stream.eof

    def expand(self, data: bytes) -> Iterator[bytes]:
        while data and not self._is_over:
            if self._stream and self._stream.eof and not self._begins_a_stream(data[0]):
                # Browsers and Node.js ignore what follows the end, such as padding or a line break.
                self._is_over = True
                return
            if self.is_whole:  # One stream may follow another.
                self._stream = zlib.decompressobj(self._window_bits(data[0]))
            stream = self._stream
            yield (piece := stream.decompress(data, _PIECE_BYTES))
            while piece and not stream.eof:
                yield (piece := stream.decompress(stream.unconsumed_tail, _PIECE_BYTES))
            data = stream.unused_data

    def _begins_a_stream(self, first_byte: int) -> bool:
        return first_byte == 0x1F if self._is_gzip else first_byte & 0xF == zlib.DEFLATED

    def _window_bits(self, first_byte: int) -> int:
        if self._is_gzip:
            return zlib.MAX_WBITS + 16
        # Some servers send deflate without the zlib header that HTTP asks for.
        return zlib.MAX_WBITS if first_byte & 0xF == zlib.DEFLATED else -zlib.MAX_WBITS


class _Brotli:
    def __init__(self) -> None:
        self._stream = _brotli.Decompressor()
        self.is_whole = True

    def expand(self, data: bytes) -> Iterator[bytes]:
        stream = self._stream
        while data or not self.is_whole:
            piece = stream.process(data, output_buffer_limit=_PIECE_BYTES)
            data, self.is_whole = b"", stream.is_finished()
            yield piece
            if not piece and stream.can_accept_more_data():
                return


def _layers_of(content_encoding: str) -> list[_Zlib | _Brotli]:
    """In the order in which they are undone."""
    layers: list[_Zlib | _Brotli] = []
    # Other names are ignored, since servers also write `none` or `UTF-8` here.
    for name in map(str.strip, reversed(content_encoding.lower().split(","))):
        if name in ("gzip", "x-gzip", "deflate"):
            layers.append(_Zlib(is_gzip=name != "deflate"))
        elif name == "br":
            layers.append(_Brotli())
        if name in ("zstd", "compress") or len(layers) > _MAX_LAYERS:
            raise BadCompression("its Content-Encoding is not supported")
    return layers


def _through(layer: _Zlib | _Brotli, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        # zlib copies the input that it has not used, which is slow if there is much of it.
        for start in range(0, len(piece), _PIECE_BYTES):
            try:
                yield from layer.expand(piece[start : start + _PIECE_BYTES])
            except (zlib.error, _brotli.error):
                raise BadCompression("it is not compressed as its Content-Encoding says") from None
