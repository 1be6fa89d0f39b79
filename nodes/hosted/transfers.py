"""Files and long lists on their way to and from a host, about a megabyte at a time.

`js/transfers.js` is the other end.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec import Struct

from ...engine.data import Digest
from ..sdk.context import Context
from ..sdk.errors import NodeError
from ..sdk.host import BlobWriter, Payloads
from ..sdk.items import Item, encode_in_pieces
from ..sdk.threads import MANY_BYTES, in_thread
from ..secrets import MASK
from . import limits
from .marshalling import HostItem, StoredBytes, decoded, items_for_host
from .process import Displaced, Questions
from .sessions import may_log_in_unseen

LIST_PIECE_BYTES = MANY_BYTES // 4


class _Reading(Struct, frozen=True, rename="camel"):
    stream: int
    payload: Digest
    loaded_size: int = 0
    """If the host will hold the whole file in memory."""


class _Writing(Struct, frozen=True, rename="camel"):
    stream: int
    piece: bytes
    is_last: bool
    is_request: bool = False


class Transfers:
    """Those of one job."""

    def __init__(self, context: Context, is_crowded: Callable[[], bool]) -> None:
        self._context = context
        self._payloads = context.run.payloads
        self._is_crowded = is_crowded
        self._readers: dict[int, Iterator[tuple[bytes, bool]]] = {}
        self._writers: dict[int, BlobWriter] = {}
        self._inputs: dict[int, Iterator[bytes]] = {}
        self.outputs: defaultdict[int, list[HostItem]] = defaultdict(list)
        """The items that have come ahead of the job's outcome."""
        self.questions: Questions = {
            "input": (int, self._input),
            "output": (tuple[int, msgspec.Raw], self._output),
            "read": (_Reading, self._read),
            "write": (_Writing, self._write),
        }

    async def _input(self, index: int) -> msgspec.Raw | None:
        """The next of that input's items, or None after the last."""
        if index not in self._inputs:
            self._inputs[index] = _lists(await in_thread(self._context.input, index))
        piece = await in_thread(next, self._inputs[index], None)
        return msgspec.Raw(piece) if piece else None

    async def _output(self, given: tuple[int, msgspec.Raw]) -> None:
        index, piece = given
        items = await in_thread(decoded, piece, list[HostItem], "What the node returned")
        self.outputs[index] += items

    async def _read(self, asked: _Reading) -> tuple[bytes, bool]:
        """The next piece, and whether it is the last."""
        if asked.stream not in self._readers:
            _require_loadable(asked.loaded_size)
            if asked.loaded_size > limits.MAX_SHARED_FILE_BYTES and self._is_crowded():
                raise Displaced(is_suspect=True)
            self._readers[asked.stream] = _pieces(self._payloads, asked.payload)
        piece, is_last = await in_thread(next, self._readers[asked.stream])
        if is_last:
            del self._readers[asked.stream]
        return piece, is_last

    async def _write(self, given: _Writing) -> StoredBytes | None:
        if (writer := self._writers.pop(given.stream, None)) is None:
            is_sealed = given.is_request and may_log_in_unseen(self._context.node)
            writer = _SealedWriter(self._payloads) if is_sealed else self._payloads.writer()
        await in_thread(writer.write, given.piece)
        if given.is_last:
            return StoredBytes(await in_thread(writer.finish), writer.size)
        self._writers[given.stream] = writer
        return None


class _SealedWriter(BlobWriter):
    """For the body of a community node's request, which is sealed as a whole."""

    def __init__(self, payloads: Payloads) -> None:
        self._payloads = payloads
        self._data = io.BytesIO()
        self.size = 0

    def write(self, data: bytes) -> None:
        _require_loadable(self.size + len(data))
        self.size += self._data.write(data)

    def finish(self) -> Digest:
        return self._payloads.write(self._data.getvalue(), MASK.encode())


def _require_loadable(size: int) -> None:
    if size > limits.MAX_LOADED_BYTES:
        raise NodeError(
            f"The node needs a whole file in memory, and the file is over the limit of "
            f"{limits.MAX_LOADED_BYTES / 1e6:g} MB for that"
        )


def _lists(items: Sequence[Item]) -> Iterator[bytes]:
    for part, _ in encode_in_pieces(items, LIST_PIECE_BYTES):
        yield msgspec.json.encode(items_for_host(part))


def _pieces(payloads: Payloads, digest: Digest) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it is the last. What is sealed as a whole is stored as one long piece."""
    held = b""
    for stored in payloads.stream(digest):
        for start in range(0, len(stored), MANY_BYTES):
            if held:
                yield held, False
            held = stored[start : start + MANY_BYTES]
    yield held, True
