"""A run's user data, by digest."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, BinaryIO, Protocol

import msgspec
from msgspec import structs

from ..engine.data import NO_ITEMS, Batch, Digest
from ..engine.errors import Refusal
from ..nodes.item_parts import ItemsInParts, Parts
from ..nodes.sdk.items import Item, decode_items, encode_in_pieces, encode_items
from ..nodes.sdk.threads import MANY_ITEMS, give_way, in_thread
from ..nodes.sdk.values import JsonObject
from ..nodes.secrets import Secrets
from ..store.interface import MissingPayload, Store
from ..store.log_format import digest_of
from ..store.rows import OWN_MARKS, Body, Identity
from ..store.spool import file_beside
from .item_cache import ItemCache
from .pieces import PIECE_BYTES, Index, PieceWriter, index_in, stream_of
from .sealed import for_readers
from .unsaved import Unfinished, Unsaved

RECENT_BYTES = 2 * PIECE_BYTES
MAX_JSON_ROW_BYTES = 2 * PIECE_BYTES
"""A piece of a list ends with the item that fills it, and is not cut again for that."""
MAX_STORED_JSON_BYTES = 900_000_000
"""A node needs it all in memory. If it is sealed it is one row, and SQLite refuses one of 1 GB."""
ERASED_TEXT = "(erased)"


class Sealer(Protocol):
    """What lets a run store data that holds a secret, and read it back as it was."""

    @property
    def secrets(self) -> Secrets: ...

    def seal(self, data: bytes, masked: Callable[[], bytes], *, always: bool = False) -> bytes: ...

    def open(self, stored: bytes) -> bytes: ...


class _Reader:
    """It has no key: it sees secrets masked, and knows none."""

    @property
    def secrets(self) -> Secrets:
        return Secrets()

    def seal(self, data: bytes, masked: Callable[[], bytes], *, always: bool = False) -> bytes:
        return data

    def open(self, stored: bytes) -> bytes:
        return for_readers(stored)


READER = _Reader()


def sealed_json(sealer: Sealer, value: Any, shown: object = None) -> bytes:
    masked = partial(_masked_json, sealer, value if shown is None else shown)
    return sealer.seal(msgspec.json.encode(value), masked, always=shown is not None)


def _masked_json(sealer: Sealer, value: Any) -> bytes:
    """It is masked as a value and not as bytes, so that it keeps its form."""
    return msgspec.json.encode(sealer.secrets.mask(value))


class Payloads:
    """Any thread may read and write through it."""

    def __init__(self, store: Store, identity: Identity, sealer: Sealer = READER) -> None:
        self._store = store
        self._identity = identity
        self._sealer = sealer
        self.unsaved = Unsaved()
        self._recent: dict[Digest, bytes] = {}
        self._recent_bytes = 0
        self._decoded: ItemCache | None = None

    @property
    def salt(self) -> bytes:
        return self._identity.salt

    def digests(self) -> list[Digest]:
        """Of those that are in the store."""
        return self._store.digests(self._identity.id)

    @property
    def is_erased(self) -> bool:
        return not self._identity.salt

    def check_kept(self) -> None:
        if self.is_erased:
            raise Refusal(f"the data of run {self._identity.id} has been erased")

    @property
    def secrets(self) -> Secrets:
        return self._sealer.secrets

    def opened_by(self, sealer: Sealer) -> "Payloads":
        """The same payloads, for reading with another's rights."""
        view = Payloads(self._store, self._identity, sealer)
        view.unsaved, view._recent = self.unsaved, self._recent
        return view

    # Reading

    def read(self, digest: Digest) -> bytes:
        stored = self.stored(digest)
        if not stored.startswith(OWN_MARKS):
            return stored
        return b"".join(stream_of(stored, self.stored, self._sealer.open))

    def stream(self, digest: Digest) -> Iterator[bytes]:
        return stream_of(self.stored(digest), self.stored, self._sealer.open)

    def shown(self, digest: Digest) -> bytes:
        """For people: with any secret masked, whoever asks."""
        return b"".join(stream_of(self.stored(digest), self.stored, for_readers))

    def size(self, digest: Digest) -> int:
        stored = self.stored(digest)
        return index.size if (index := index_in(stored)) else len(stored)

    def exact_size(self, digest: Digest) -> int:
        """Of what `stream` gives. It may have to read all of that."""
        index = index_in(self.stored(digest))
        if index and not (index.counts or index.has_seals):
            return index.size
        return sum(map(len, self.stream(digest)))

    def stored(self, digest: Digest) -> bytes:
        """As it is in the store: perhaps sealed, or only an index."""
        data = self.unsaved.get(digest, self._recent.get(digest))  # it may be empty
        if data is not None:
            return bytes(data)
        if (data := self._store.payload(self._identity.id, digest)) is None:
            self.check_kept()
            raise MissingPayload(f"payload {digest} of run {self._identity.id} is missing")
        self._remember({digest: data})
        return data

    def read_json(self, digest: Digest) -> Any:
        return msgspec.json.decode(self.read(digest))

    def error(self, digest: Digest) -> JsonObject:
        return {"message": ERASED_TEXT} if self.is_erased else self._shown_json(digest)

    def console(self, digest: Digest | None) -> list[str]:
        """What a node printed."""
        if digest is None:
            return []
        return [ERASED_TEXT] if self.is_erased else self._shown_json(digest)

    def _shown_json(self, digest: Digest) -> Any:
        return msgspec.json.decode(self.shown(digest))

    def lists(self, digest: Digest) -> Iterable[bytes]:
        if not (stored := self.stored(digest)).startswith(OWN_MARKS):
            return (stored,)
        index = index_in(stored)
        return map(self.read, index.pieces if index and index.counts else [digest])

    def parts(self, batch: Batch) -> Sequence[Batch]:
        index = index_in(self.stored(batch.payload)) if batch.payload else None
        return [*map(Batch, index.counts, index.pieces)] if index and index.counts else [batch]

    def items(self, batch: Batch) -> Sequence[Item]:
        """An erased run has a stand-in for each, so that its counts can still be read."""
        if (digest := batch.payload) is None:
            return [Item({}) for _ in range(batch.count)]
        if self.is_erased:
            return [Item({"erased": True})] * batch.count
        cache = self._decoded = self._decoded or ItemCache()
        if (found := cache.get(digest)) is None:
            data = self.stored(digest)
            if not (found := index_in(data)) or not found.counts:
                data = self.read(digest)
                found = decode_items(data)
            cache.put(digest, found, len(data))
            give_way()
        if isinstance(found, Index):
            return ItemsInParts(self, Parts([*map(Batch, found.counts, found.pieces)]))
        return found

    # Writing

    def write(self, data: bytes, shown: bytes | None = None) -> Digest:
        """`shown` is what readers get in its place, if they may see none of it."""
        if shown is not None:
            return self._keep(self._sealer.seal(data, lambda: shown, always=True))
        if len(data) <= PIECE_BYTES:
            return self._keep(self._sealed_bytes(data))
        writer = self.writer()
        writer.write(data)
        return writer.finish()

    def writer(self) -> PieceWriter:
        unfinished = Unfinished()
        has_seals = False

        def keep(piece: bytes) -> Digest:
            nonlocal has_seals
            stored = self._sealed_bytes(piece)
            has_seals |= stored.startswith(OWN_MARKS)
            return self._keep(stored, unfinished)

        def complete(index: Index) -> Digest:
            return self._complete(unfinished, structs.replace(index, has_seals=has_seals))

        return PieceWriter(keep, complete, self.secrets)

    def temporary_file(self) -> BinaryIO:
        return file_beside(self._store.files())

    def write_json(self, value: Any, shown: object = None) -> Digest:
        return self._keep_json(sealed_json(self._sealer, value, shown))

    async def store_items(self, items: Sequence[Item]) -> Batch:
        """Like `write_items`, but in a thread if they turn out to take more than one piece."""
        if not items:
            return NO_ITEMS
        if len(items) > MANY_ITEMS:
            return await in_thread(self.write_items, items)
        if len(items) == 1:
            part, data = items, encode_items(items)
        else:
            part, data = next(encode_in_pieces(items, PIECE_BYTES))
        if len(part) < len(items):
            return await in_thread(self.write_items, items)
        if len(data) > PIECE_BYTES:
            return Batch(len(items), await in_thread(self._keep_list, data))
        return Batch(len(items), self._keep_list(data))

    def write_items(self, items: Sequence[Item]) -> Batch:
        if not items:
            return NO_ITEMS
        unfinished = Unfinished()
        pieces: list[Digest] = []
        counts: list[int] = []
        size = 0
        for part, data in encode_in_pieces(items, PIECE_BYTES):
            _check_size(size := size + len(data))
            pieces.append(self._keep_list(data, unfinished))
            counts.append(len(part))
            give_way()
        return Batch(len(items), self._complete(unfinished, Index(size, pieces, counts)))

    def _keep_list(self, data: bytes, unfinished: Unfinished | None = None) -> Digest:
        stored = self._sealer.seal(data, lambda: _masked_json(self._sealer, decode_items(data)))
        return self._keep_json(stored, unfinished)

    def _sealed_bytes(self, data: bytes) -> bytes:
        return self._sealer.seal(data, lambda: self.secrets.mask_bytes(data))

    def _keep_json(self, stored: bytes, unfinished: Unfinished | None = None) -> Digest:
        """If it is sealed, it stays in one row, since it has been masked as one value."""
        _check_size(len(stored))
        if len(stored) <= MAX_JSON_ROW_BYTES or stored.startswith(OWN_MARKS):
            return self._keep(stored, unfinished)
        return self.write(stored)

    def _keep(self, stored: bytes, unfinished: Unfinished | None = None) -> Digest:
        digest = digest_of(self._identity.salt, stored)
        if digest not in self._recent:  # those are in the store already
            self.unsaved.add(digest, stored, self._store, unfinished)
        return digest

    def _complete(self, unfinished: Unfinished, index: Index) -> Digest:
        self.unsaved.update(unfinished)
        return self._keep(index.encode()) if len(index.pieces) > 1 else index.pieces[0]

    def saved(self, payloads: Mapping[Digest, Body]) -> None:
        """They are on disk."""
        self._remember(payloads)
        self.unsaved.drop(payloads)

    def _remember(self, payloads: Mapping[Digest, Body]) -> None:
        """The last few stay at hand, since a run soon reads what it has just written or read."""
        size = sum(map(len, payloads.values()))
        if self._recent_bytes + size > RECENT_BYTES:
            self._recent, self._recent_bytes = {}, 0
        if size <= RECENT_BYTES:
            self._recent |= {key: body for key, body in payloads.items() if isinstance(body, bytes)}
            self._recent_bytes += size


def _check_size(size: int) -> None:
    if size > MAX_STORED_JSON_BYTES:
        raise Refusal(
            f"The items of one output, or one value, are over the limit of "
            f"{MAX_STORED_JSON_BYTES / 1e6:,g} MB. Files do not count towards it"
        )
