"""A run's user data, by digest."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import msgspec
from msgspec import structs

from ..engine.data import NO_ITEMS, Batch, Digest
from ..engine.errors import Refusal
from ..nodes.sdk.items import File, Item, decode_items, encode_items
from ..nodes.sdk.values import JsonObject
from ..nodes.secrets import Secrets
from ..store.interface import Store, StoreError
from ..store.log_format import DIGEST_PATTERN, digest_of
from ..store.rows import Identity
from .sealed import for_readers

CACHE_BYTES = 16 * 1024 * 1024
RECENT_BYTES = 256 * 1024
CACHE_MIN_BATCHES = 256
"""Kept whatever their size: a loop reads its whole list in every round."""
MAX_PAYLOAD_BYTES = 900_000_000
"""SQLite refuses a row of 1 GB, and with it the writes of every run in the same commit."""
ERASED_TEXT = "(erased)"

_QUOTED_DIGEST = re.compile(rb'"(%b)"' % DIGEST_PATTERN)


class MissingPayload(StoreError):
    pass


def redaction_mark(salt: bytes, digest: Digest, masked: bytes) -> bytes:
    """A payload that says that another is kept with its resume tokens masked, as in an export."""
    return f"{digest} is redacted to {digest_of(salt, masked)}".encode()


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


def sealed_json(
    sealer: Sealer,
    value: Any,
    shown: object = None,
    encode: Callable[[Any], bytes] = msgspec.json.encode,
) -> bytes:
    """It is masked as a value and not as bytes, so that it keeps its form."""

    def masked() -> bytes:
        return msgspec.json.encode(sealer.secrets.mask(value if shown is None else shown))

    return sealer.seal(encode(value), masked, always=shown is not None)


class Payloads:
    def __init__(self, store: Store, identity: Identity, sealer: Sealer = READER) -> None:
        self._store = store
        self._identity = identity
        self._sealer = sealer
        self.unsaved: dict[Digest, bytes] = {}
        self._recent: dict[Digest, bytes] = {}
        self._recent_bytes = 0
        self._decoded: OrderedDict[Digest, tuple[list[Item], int]] = OrderedDict()
        self._decoded_bytes = 0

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

    def read(self, digest: Digest) -> bytes:
        return self._sealer.open(self._stored(digest))

    def shown(self, digest: Digest) -> bytes:
        """For people: with any secret masked, whoever asks."""
        return for_readers(self._stored(digest))

    def _stored(self, digest: Digest) -> bytes:
        data = self.unsaved.get(digest, self._recent.get(digest))  # it may be empty
        if data is None:
            data = self._store.payload(self._identity.id, digest)
        if data is None:
            self.check_kept()
            raise MissingPayload(f"payload {digest} of run {self._identity.id} is missing")
        return data

    def write(self, data: bytes, shown: bytes | None = None) -> Digest:
        """`shown` is what readers get in its place, if they may see none of it."""
        if shown is not None:
            return self._keep(self._sealer.seal(data, lambda: shown, always=True))
        return self._keep(self._sealer.seal(data, lambda: self.secrets.mask_bytes(data)))

    def _keep(self, data: bytes) -> Digest:
        if len(data) > MAX_PAYLOAD_BYTES:
            raise Refusal(
                f"A file, or the items of one output, is over the limit of "
                f"{MAX_PAYLOAD_BYTES / 1e6:,g} MB"
            )
        digest = digest_of(self._identity.salt, data)
        self.unsaved[digest] = data
        return digest

    def saved(self, payloads: Mapping[Digest, bytes]) -> None:
        """They are on disk. A few small ones stay at hand, since a run soon reads what it wrote."""
        for digest in payloads:
            self.unsaved.pop(digest, None)
        self._recent_bytes += sum(map(len, payloads.values()))
        if self._recent_bytes <= RECENT_BYTES:
            self._recent |= payloads
        else:
            self._recent, self._recent_bytes = {}, 0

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

    def write_json(self, value: Any, shown: object = None) -> Digest:
        return self._keep(sealed_json(self._sealer, value, shown))

    def write_items(self, items: Sequence[Item]) -> Batch:
        if not items:
            return NO_ITEMS
        return Batch(len(items), self._keep(sealed_json(self._sealer, items, encode=encode_items)))

    def adopt(self, items: Iterable[Item], source: "Payloads") -> list[Item]:
        """Another run's items, with their files copied here and their secrets made known."""

        def copy(digest: Digest) -> Digest:
            data = source.read(digest)
            self.secrets.learn(source.secrets.known)
            return self.write(data)

        def copied(files: dict[str, File]) -> dict[str, File]:
            return {
                field: structs.replace(file, payload=copy(file.payload))
                for field, file in files.items()
            }

        self.secrets.learn(source.secrets.known)
        return [Item(item.json, item.paired, item.binary and copied(item.binary)) for item in items]

    def named_in(self, roots: Iterable[bytes]) -> dict[Digest, bytes]:
        """The stored payloads that those pieces of JSON name, directly or through others.

        One that is redacted comes with its mark.
        """
        salt, unseen = self._identity.salt, set(self._store.digests(self._identity.id))
        found: dict[Digest, bytes] = {}
        texts = list(roots)
        while texts:
            for name in _QUOTED_DIGEST.findall(texts.pop()):
                if (digest := name.decode()) in unseen:
                    unseen.remove(digest)
                    found[digest] = self._stored(digest)
                    texts.append(found[digest])
                    mark = redaction_mark(salt, digest, found[digest])
                    if digest_of(salt, mark) in unseen:
                        found[digest_of(salt, mark)] = mark
        return found

    def items(self, batch: Batch) -> Sequence[Item]:
        """An erased run has a stand-in for each, so that its counts can still be read."""
        digest = batch.payload
        if digest is None:
            return [Item({}) for _ in range(batch.count)]
        if self.is_erased:
            return [Item({"erased": True})] * batch.count
        if digest in self._decoded:
            self._decoded.move_to_end(digest)
            return self._decoded[digest][0]

        while self._decoded_bytes > CACHE_BYTES and len(self._decoded) > CACHE_MIN_BATCHES:
            _, (_, size) = self._decoded.popitem(last=False)
            self._decoded_bytes -= size
        data = self.read(digest)
        items = decode_items(data)
        self._decoded[digest] = items, len(data)
        self._decoded_bytes += len(data)
        return items
