"""What the row of a payload holds if its data is in a bucket."""

from zlib import crc32

import msgspec
from msgspec import Struct

from ...engine.data import Digest
from ..interface import MissingPayload, Store
from ..rows import OWN_MARKS
from .choice import bucket_named

MARK = OWN_MARKS + b"bucket\n"
MAX_POINTER_BYTES = 256


class Pointer(Struct, frozen=True):
    folder: str
    name: str
    """Within the run's folder, so that no row can lead to another run's data."""
    size: int
    crc32: int

    def encode(self) -> bytes:
        return MARK + msgspec.json.encode(self)


def is_pointer(row: object) -> bool:
    """A damaged store can hand back any value."""
    return isinstance(row, bytes) and row.startswith(MARK)


def pointers_of(store: Store, run: str) -> dict[Digest, Pointer]:
    rows = store.small_rows_with(MARK, MAX_POINTER_BYTES, run)
    return {digest: pointer for digest, row in rows.items() if (pointer := _decoded(row))}


def followed(store: Store, run: str, digest: Digest) -> bytes | None:
    """Every store's `payload`."""
    row = store.payload_row(run, digest)
    if row is None or not is_pointer(row) or not (pointer := _decoded(row)):
        return row
    bucket, key = bucket_named(store, pointer.folder), f"{run}/{pointer.name}"
    data = bucket.read(key, pointer.size)
    if data is None or (len(data), crc32(data)) != (pointer.size, pointer.crc32):
        fate = "is missing" if data is None else "has been changed"
        raise MissingPayload(
            f"payload {digest} of run {run} is in the object {bucket.url}{key}, which {fate}"
        )
    return data


def _decoded(row: bytes) -> Pointer | None:
    """A damaged one is left as it is, like any damaged payload, for `verify` to find."""
    try:
        return msgspec.json.decode(row[len(MARK) :], type=Pointer)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
