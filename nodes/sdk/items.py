"""Items: the data that passes between nodes."""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct

from ...engine.data import Digest, Source
from .large_json import LARGE_BYTES, decode_large, decode_members
from .values import JsonObject, Value

MAX_ENCODED_AT_ONCE = 32


class File(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """A file in an item. Its bytes are a payload, stored once however many items name it."""

    payload: Digest
    size: int
    mime_type: str = "application/octet-stream"
    file_name: str | None = None
    file_extension: str | None = None
    file_type: str | None = None
    directory: str | None = None
    bare: bool = False
    """Pinned or made by code without a `fileSize`, so that expressions see none."""
    untyped: bool = False
    """Made without a `mimeType`, so that expressions, code and n8n's own nodes see none."""

    def described(self) -> JsonObject:
        """Its fields under n8n's names."""
        fields: JsonObject = msgspec.to_builtins(self) | {"mimeType": self.mime_type}
        if fields.pop("untyped", False):
            del fields["mimeType"]
        return fields


class Link(Struct, frozen=True, omit_defaults=True, gc=False):
    """An input item from which an output item was made."""

    item: int
    input: int = 0
    source: Source | None = None
    """Where that item came from, if not from what fed this run of the node (as in a loop)."""


def described_source(source: Source | None) -> JsonObject | None:
    """Its fields under n8n's names."""
    return source and {
        "previousNode": source.node,
        "previousNodeOutput": source.output,
        "previousNodeRun": source.run_index,
    }


class Item(Struct, omit_defaults=True, gc=False):
    json: Value
    """Plain JSON. Pass what an expression gave through `to_json` first.

    It is an object, except that HTTP Request passes on whatever a server sent, as n8n does."""
    paired: int | list[Link] | None = None
    """n8n's `pairedItem`. A number is short for one link to the first input."""
    binary: dict[str, File] | None = None
    error: str | None = None
    """Marks the item as failed. Its `json` is replaced by this message."""

    @property
    def links(self) -> list[Link]:
        return [Link(self.paired)] if isinstance(self.paired, int) else self.paired or []


Outputs = Sequence[Sequence[Item]]

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[Item]).decode


class _Envelope(Item):
    """An item whose `json` is skipped when it is read, which is quick."""

    json: msgspec.Raw


decode_envelopes = msgspec.json.Decoder(list[_Envelope]).decode
"""For items that are only passed on. Encoding their `json` again just copies its bytes."""


def decode_items(data: bytes | msgspec.Raw) -> list[Item]:
    if len(data) <= LARGE_BYTES:
        return _decode(data)
    members = msgspec.json.decode(data, type=list[msgspec.Raw])
    return decode_members(members, _decode, _decode_large_item)


def _decode_large_item(data: msgspec.Raw) -> Item:
    item = msgspec.json.decode(data, type=_Envelope)
    return Item(decode_large(item.json), item.paired, item.binary, item.error)


def encode_items(items: Sequence[Item]) -> bytes:
    return _checked(_encode(items))


def encode_in_pieces(items: Sequence[Item], size: int) -> Iterator[tuple[Sequence[Item], bytes]]:
    """Slices of the list, each with its JSON, which is cut off once it has reached that size.

    Items may share their values, so only encoding them can tell how large they are. That is done a
    few at a time: as many as should fit, if they are like the last ones.
    """
    encoded: list[bytes] = []
    start = end = total = 0
    count = 1
    while end < len(items):
        encoded.append(_encode(items[end : end + count])[1:-1])
        end, total = end + count, total + len(encoded[-1])
        count = max(1, min((size - total) * count // len(encoded[-1]), MAX_ENCODED_AT_ONCE))
        if total >= size or end >= len(items):
            yield items[start:end], _checked(b"[%b]" % b",".join(encoded))
            encoded, start, total = [], end, 0


def _checked(data: bytes) -> bytes:
    """Structs are not checked when they are built, and a bad one would spoil its run's log."""
    decode_envelopes(data)
    return data
