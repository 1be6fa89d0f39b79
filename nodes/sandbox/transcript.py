"""What a waiting job has been told so far, from which another process can bring it to that point.

JavaScript's random numbers are seeded, its timers keep one order, and its readings of the clock are
kept here. So with the same messages and answers, it does the same again.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import IO, TYPE_CHECKING

import msgspec
from msgspec import Raw, Struct

from ..sdk.threads import MANY_BYTES

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

NONCE_BYTES = 12


class PastTurn(Struct, array_like=True):
    message: Raw
    clock: Raw
    """The times that it read."""
    calls_hash: int


class Turns:
    """Past a megabyte they go to a file with no name. It is encrypted, as they may hold secrets."""

    def __init__(self) -> None:
        self._recent: list[PastTurn] = []
        self._recent_bytes = 0
        self._file: IO[bytes] | None = None
        self._block_sizes: list[int] = []

    def add(self, turn: PastTurn) -> bool:
        """Whether it is time to `set_aside` those that are in memory."""
        self._recent.append(turn)
        self._recent_bytes += len(turn.message) + len(turn.clock)
        return self._recent_bytes > MANY_BYTES

    def set_aside(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        nonce = len(self._block_sizes).to_bytes(NONCE_BYTES)
        block = self._cipher.encrypt(nonce, msgspec.json.encode(self._recent), None)
        self._file.seek(0, os.SEEK_END)
        self._block_sizes.append(self._file.write(block))
        self._recent, self._recent_bytes = [], 0

    def __iter__(self) -> Iterator[PastTurn]:
        if self._file:
            self._file.seek(0)
            for number, size in enumerate(self._block_sizes):
                nonce, block = number.to_bytes(NONCE_BYTES), self._file.read(size)
                data = self._cipher.decrypt(nonce, block, None)
                yield from msgspec.json.decode(data, type=list[PastTurn])
        yield from self._recent

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM  # it is slow to import

        return AESGCM(AESGCM.generate_key(128))

    def close(self) -> None:
        if self._file:
            self._file.close()


class PastAnswers:
    """To questions that have an effect, or whose answer may change. None is put to Python twice."""

    def __init__(self) -> None:
        self._answers: defaultdict[str, list[bytes]] = defaultdict(list)
        self._asked: defaultdict[str, int] = defaultdict(int)

    def rewind(self) -> None:
        self._asked.clear()

    def next_for(self, name: str) -> bytes | None:
        """If there is none, `add` it."""
        answers, asked = self._answers[name], self._asked[name]
        self._asked[name] += 1
        return answers[asked] if asked < len(answers) else None

    def add(self, name: str, answer: bytes) -> bytes:
        self._answers[name].append(answer)
        return answer
