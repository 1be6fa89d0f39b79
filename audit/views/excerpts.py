"""User data as text for a page: laid out, and cut where it is long.

It is text and not JSON, since a browser would round large numbers and reorder keys.
"""

import codecs
import re
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Raw, Struct

from ...engine.data import Digest
from ...engine.errors import NotFound, Refusal
from ...nodes.sdk.items import File
from ...runs.payloads import MissingPayload, Payloads
from ...store.log_format import DIGEST_PATTERN

MAX_ITEM_BYTES = 20_000
MAX_PAYLOAD_BYTES = 200_000
MAX_FORMATTED_BYTES = 4_000_000
"""Laying JSON out holds the interpreter's lock, and so the server."""
MAX_NAMED = 5

_NAMING_FIELD = re.compile(rb'"(\w+)":"(%b)"' % DIGEST_PATTERN)


class Excerpt(Struct, rename="camel"):
    text: Annotated[str | None, Meta(description="Null if it is not UTF-8.")]
    size: Annotated[int, Meta(description="Of the whole, in bytes.")]
    is_json: bool
    is_cut: bool


class ShownFile(Struct, rename="camel"):
    field: str
    name: str | None
    mime_type: str
    size: int
    payload: Digest


class ShownItem(Struct):
    index: int
    json: Excerpt
    files: list[ShownFile]


class ItemPage(Struct):
    items: list[ShownItem]
    total: int


class Part(Struct):
    field: Annotated[str | None, Meta(description="The one that names it. Null for the first.")]
    content: Excerpt


class Contents(Struct):
    parts: Annotated[
        list[Part], Meta(description="The payload, then those that it names, such as a body.")
    ]


class _StoredItem(Struct, gc=False):
    json: Raw
    binary: dict[str, File] = {}


def excerpt(data: bytes, max_bytes: int = MAX_PAYLOAD_BYTES) -> Excerpt:
    size, is_json = len(data), False
    if size <= MAX_FORMATTED_BYTES:
        with suppress(msgspec.DecodeError, RecursionError):
            data, is_json = msgspec.json.format(data, indent=2), True
    is_cut = len(data) > max_bytes
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data[:max_bytes], final=not is_cut)
    except UnicodeDecodeError:
        text = None
    return Excerpt(text, size, is_json, is_cut)


def item_page(payloads: Payloads, digest: Digest, offset: int, limit: int) -> ItemPage:
    try:
        stored = msgspec.json.decode(_read(payloads, digest), type=list[_StoredItem])
    except msgspec.DecodeError:
        raise Refusal(f"payload {digest} is not a list of items") from None
    page = enumerate(stored[offset : offset + limit], start=offset)
    return ItemPage([_shown(index, item) for index, item in page], len(stored))


def contents(payloads: Payloads, digest: Digest) -> Contents:
    data = _read(payloads, digest)
    parts = [Part(None, excerpt(data))]
    for field, name in _NAMING_FIELD.findall(data, endpos=MAX_PAYLOAD_BYTES):
        # Users' own values can look like a digest.
        with suppress(MissingPayload):
            parts.append(Part(field.decode(), excerpt(payloads.read(name.decode()))))
        if len(parts) > MAX_NAMED:
            break
    return Contents(parts)


def _shown(index: int, item: _StoredItem) -> ShownItem:
    files = [
        ShownFile(field, file.file_name, file.mime_type, file.size, file.payload)
        for field, file in item.binary.items()
    ]
    return ShownItem(index, excerpt(bytes(item.json), MAX_ITEM_BYTES), files)


def _read(payloads: Payloads, digest: Digest) -> bytes:
    try:
        return payloads.read(digest)
    except MissingPayload:
        raise NotFound(f"the run has no payload {digest}") from None
