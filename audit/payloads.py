"""A run's user data, by digest."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import msgspec

from ..engine.data import NO_ITEMS, Batch, Digest
from ..nodes.items import Item, decode_items, encode_items
from ..store.interface import Store, StoreError
from ..store.log_format import digest_of
from ..store.rows import Identity

CACHE_BYTES = 16 * 1024 * 1024
CACHE_MIN_BATCHES = 256
"""Kept whatever their size: a loop reads its whole list in every round."""


class MissingPayload(StoreError):
    pass


class Payloads:
    def __init__(self, store: Store, identity: Identity) -> None:
        self._store = store
        self._identity = identity
        self.unsaved: dict[Digest, bytes] = {}
        self._decoded: OrderedDict[Digest, tuple[list[Item], int]] = OrderedDict()
        self._decoded_bytes = 0

    def read(self, digest: Digest) -> bytes:
        data = self.unsaved.get(digest)
        if data is None:
            data = self._store.payload(self._identity.family, digest)
        if data is None:
            raise MissingPayload(f"payload {digest} of run {self._identity.id} is missing")
        return data

    def write(self, data: bytes) -> Digest:
        digest = digest_of(self._identity.salt, data)
        self.unsaved[digest] = data
        return digest

    def read_json(self, digest: Digest) -> Any:
        return msgspec.json.decode(self.read(digest))

    def write_json(self, value: Any) -> Digest:
        return self.write(msgspec.json.encode(value))

    def write_items(self, items: Sequence[Item]) -> Batch:
        return Batch(len(items), self.write(encode_items(items))) if items else NO_ITEMS

    def items(self, batch: Batch) -> Sequence[Item]:
        digest = batch.payload
        if digest is None:
            return [Item({}) for _ in range(batch.count)]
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
