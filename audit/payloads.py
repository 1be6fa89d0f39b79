"""A run's user data, by digest."""

import re
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import structs

from ..engine.data import NO_ITEMS, Batch, Digest
from ..engine.errors import Refusal
from ..nodes.items import File, Item, decode_items, encode_items
from ..nodes.values import JsonObject
from ..store.interface import Store, StoreError
from ..store.log_format import DIGEST_PATTERN, digest_of
from ..store.rows import Identity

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


class Payloads:
    def __init__(self, store: Store, identity: Identity) -> None:
        self._store = store
        self._identity = identity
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

    def read(self, digest: Digest) -> bytes:
        data = self.unsaved.get(digest) or self._recent.get(digest)
        if data is None:
            data = self._store.payload(self._identity.id, digest)
        if data is None:
            self.check_kept()
            raise MissingPayload(f"payload {digest} of run {self._identity.id} is missing")
        return data

    def write(self, data: bytes) -> Digest:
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
        return {"message": ERASED_TEXT} if self.is_erased else self.read_json(digest)

    def console(self, digest: Digest | None) -> list[str]:
        """What a node printed."""
        if digest is None:
            return []
        return [ERASED_TEXT] if self.is_erased else self.read_json(digest)

    def write_json(self, value: Any) -> Digest:
        return self.write(msgspec.json.encode(value))

    def write_items(self, items: Sequence[Item]) -> Batch:
        return Batch(len(items), self.write(encode_items(items))) if items else NO_ITEMS

    def adopt(self, items: Iterable[Item], source: "Payloads") -> list[Item]:
        """Another run's items, with their files copied here."""

        def copied(files: dict[str, File]) -> dict[str, File]:
            return {
                field: structs.replace(file, payload=self.write(source.read(file.payload)))
                for field, file in files.items()
            }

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
                    found[digest] = self.read(digest)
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
