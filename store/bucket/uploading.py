"""Puts the large payloads of one write in the bucket, while the write is being staged."""

from collections.abc import Mapping
from itertools import count
from secrets import token_hex
from zlib import crc32

from ...engine.data import Digest
from ..interface import Store
from ..rows import Body, Change
from .choice import RUN_FOLDERS
from .client import Bucket
from .pointers import Pointer, pointers_of
from .sweeping import UPLOADS, calling_off

MIN_OBJECT_BYTES = 256 * 1024
"""Less is quicker to commit than to upload, and is mostly read on the event loop."""


def has_objects(payloads: Mapping[Digest, Body]) -> bool:
    return any(len(body) >= MIN_OBJECT_BYTES for body in payloads.values())


class Upload:
    """Its objects have names that are never used again, so no sweep can hit those of another."""

    def __init__(self, store: Store, bucket: Bucket, run: str) -> None:
        self._store, self._bucket, self._run = store, bucket, run
        self._id = token_hex(8)
        self._record = f"{bucket.folder}/{run}/{self._id}"
        self._versions, self._numbers = count(), count()
        self._pointers: dict[Digest, Pointer] = {}

    def beginning(self) -> list[Change]:
        """Commit it before anything is sent, so that no object is ever unaccounted for."""
        self._bucket.check_writable()
        return [RUN_FOLDERS.put(f"{self._bucket.folder}/{self._run}", b""), self.renewal()]

    def renewal(self) -> Change:
        """Commit one with each portion. It is refused if the upload has been called off."""
        return UPLOADS.put(self._record, self._store.now(), next(self._versions))

    def send(self, portion: Mapping[Digest, Body]) -> dict[Digest, Body]:
        """The rows for those payloads. One that is stored already is not sent again."""
        rows: dict[Digest, Body] = {}
        objects: dict[str, bytes] = {}
        for digest, body in portion.items():
            if len(data := bytes(body)) < MIN_OBJECT_BYTES:
                rows[digest] = data
            elif self._store.payload_row(self._run, digest) is None:
                name = f"{self._id}/{next(self._numbers)}"
                self._pointers[digest] = Pointer(self._bucket.folder, name, len(data), crc32(data))
                rows[digest], objects[f"{self._run}/{name}"] = self._pointers[digest].encode(), data
        self._bucket.write(objects)
        return rows

    def end(self) -> list[Change]:
        """Some pointers are not stored if it has failed, or if the run has finished meanwhile."""
        if self._pointers.items() <= pointers_of(self._store, self._run).items():
            return [UPLOADS.delete(self._record)]
        return calling_off(self._store, self._record)
