"""Walks through JSON that is too large for memory, and hands out one value at a time.

It only finds where a value ends. Whether that value is valid is for its decoder to say.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

CHUNK_BYTES = 128 * 1024

_NOT_SPACE = re.compile(rb"[^ \t\r\n]")
_STRUCTURE = re.compile(rb'["\[\]{}]')
_AFTER_A_WORD = re.compile(rb"[\s,\]}]")
_WITHIN_TEXT = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)


class JsonReader:
    """Its methods raise `msgspec.DecodeError`."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._buffer = bytearray()
        """It begins with the first byte that has not been handed out."""

    def members(self) -> Iterator[str]:
        """The keys of the next value, which must be an object. Take each value before going on."""
        self._expect(b"{")
        is_first = True
        while self._next_byte() != b"}":
            if not is_first:
                self._expect(b",")
            is_first = False
            key = self.value(str)
            self._expect(b":")
            yield key
        self._expect(b"}")

    def value(self, kind: Any) -> Any:
        first = self._next_byte()
        end = self._end_of_nest() if first in b'"[{' else self._find(_AFTER_A_WORD, 0)
        with memoryview(self._buffer) as view:
            text = bytes(view[:end])
        del self._buffer[:end]
        return msgspec.json.decode(text, type=kind)

    def finish(self) -> None:
        while not self._buffer.strip(b" \t\r\n"):
            self._buffer = bytearray(self._read(CHUNK_BYTES))
            if not self._buffer:
                return
        raise msgspec.DecodeError("there is more after its end")

    def _expect(self, byte: bytes) -> None:
        if self._next_byte() != byte:
            raise msgspec.DecodeError(f"expected {byte.decode()!r}")
        del self._buffer[:1]

    def _next_byte(self) -> bytes:
        del self._buffer[: self._find(_NOT_SPACE, 0)]
        return bytes(self._buffer[:1])

    def _end_of_nest(self) -> int:
        at = depth = 0
        while True:
            at = self._find(_STRUCTURE, at) + 1
            if (byte := self._buffer[at - 1]) in b'"':
                at = self._end_of_text(at)
            else:
                depth += 1 if byte in b"[{" else -1
            if not depth:
                return at

    def _end_of_text(self, at: int) -> int:
        while True:
            within = _WITHIN_TEXT.match(self._buffer, at)
            at = within.end() if within else at
            if self._buffer.startswith(b'"', at):
                return at + 1
            self._read_on()

    def _find(self, pattern: re.Pattern[bytes], at: int) -> int:
        while not (found := pattern.search(self._buffer, at)):
            at = len(self._buffer)
            self._read_on()
        return found.start()

    def _read_on(self) -> None:
        if not (chunk := self._read(CHUNK_BYTES)):
            raise msgspec.DecodeError("it ends too soon")
        self._buffer += chunk
