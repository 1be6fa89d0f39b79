"""What is stored and found."""

import struct
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import TypeVar

from msgspec import Struct

from ...sdk.errors import NodeError
from ...sdk.parameters import Fields
from ...sdk.values import JsonObject, Value, to_json

T = TypeVar("T")

Vector = bytes
"""32-bit floats, little-endian, as models make them and both stores keep them."""

FLOAT_BYTES = 4


def vector_of(floats: Sequence[float]) -> Vector:
    return struct.pack(f"<{len(floats)}f", *floats)


def floats_of(vector: Vector) -> Sequence[float]:
    return struct.unpack(f"<{dimensions_of(vector)}f", vector)


def dimensions_of(vector: Vector) -> int:
    return len(vector) // FLOAT_BYTES


def vectors_in(joined: bytes, dimensions: int) -> list[Vector]:
    return [*map(bytes, batches(joined, dimensions * FLOAT_BYTES))]


def batches(whole: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    if size < 1:
        raise NodeError(f"The batch size must be at least 1, not {size}")
    return (whole[at : at + size] for at in range(0, len(whole), size))


class Document(Struct, frozen=True, omit_defaults=True, rename="camel"):
    page_content: str
    metadata: JsonObject
    id: str | int | None = None
    """In a store that gives it one."""


def fingerprint(text: str) -> str:
    """Of a document's text as PostgreSQL has it, which is without zero bytes."""
    return sha256(text.replace("\0", "").encode()).hexdigest()


class Match(Struct, frozen=True):
    document: Document
    score: float


class Entry(Fields, frozen=True):
    name: str = ""
    value: Value = ""


class Metadata(Fields, frozen=True):
    """As a loader adds it, and as a search requires it."""

    metadata_values: list[Entry] = []

    def by_name(self) -> JsonObject:
        return to_json({each.name: each.value for each in self.metadata_values})
