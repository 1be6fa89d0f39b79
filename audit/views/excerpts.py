"""User data as text for a page: laid out, and cut where it is long.

It is text and not JSON, since a browser would round large numbers and reorder keys.
"""

import codecs
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ...engine.data import Digest
from ...engine.errors import NotFound, Refusal
from ...nodes.sdk.items import Item, decode_envelopes
from ...runs.payloads import Payloads
from ...runs.pieces import index_in
from ...store.interface import MissingPayload
from ...store.log_format import DIGEST_PATTERN
from ..times import with_plain_times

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
    payload: Digest
    field: Annotated[str | None, Meta(description="The one that names it. Null for the first.")]
    content: Excerpt


class Contents(Struct):
    parts: Annotated[
        list[Part], Meta(description="The payload, then those that it names, such as a body.")
    ]


def excerpt(data: bytes, max_bytes: int = MAX_PAYLOAD_BYTES, size: int | None = None) -> Excerpt:
    """Give the `size` of the whole if the data is only its beginning."""
    size = size or len(data)
    laid_out = _laid_out(data, size)
    data, is_json = laid_out or data, laid_out is not None
    is_cut = len(data) > max_bytes or (size > len(data) and not is_json)
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data[:max_bytes], final=not is_cut)
    except UnicodeDecodeError:
        text = None
    return Excerpt(text, size, is_json, is_cut)


def item_page(payloads: Payloads, digest: Digest, offset: int, limit: int) -> ItemPage:
    page, total = _page(payloads, digest, offset, limit)
    return ItemPage([_shown(*each) for each in enumerate(page, start=offset)], total)


def _page(payloads: Payloads, digest: Digest, offset: int, limit: int) -> tuple[list[Item], int]:
    """Of a long list, it reads only the pieces in which the page lies."""
    with _found(digest):
        index = index_in(payloads.stored(digest))
        if index is None or not index.counts:
            stored = _items_in(payloads, digest)
            page, total = stored[offset : offset + limit], len(stored)
        else:
            page, total = list[Item](), 0
            for piece, count in zip(index.pieces, index.counts, strict=True):
                if total < offset + limit and offset < total + count:
                    wanted = slice(max(offset - total, 0), offset + limit - total)
                    page += _items_in(payloads, piece)[wanted]
                total += count
    return page, total


def contents(payloads: Payloads, digest: Digest) -> Contents:
    with _found(digest):
        data, size = _beginning(payloads, digest)
    parts = [Part(digest, None, excerpt(data, size=size))]
    for field, name in _NAMING_FIELD.findall(data, endpos=MAX_PAYLOAD_BYTES):
        # Users' own values can look like a digest.
        with suppress(MissingPayload):
            named, size = _beginning(payloads, name.decode())
            parts.append(Part(name.decode(), field.decode(), excerpt(named, size=size)))
        if len(parts) > MAX_NAMED:
            break
    return Contents(parts)


def whole(
    payloads: Payloads, digest: Digest, item: int | None, *, laid_out: bool
) -> Iterator[bytes]:
    """A payload, or the JSON of one of its items. Laying it out changes no digit of a number."""
    with _found(digest):
        if item is not None:
            page, total = _page(payloads, digest, item, 1)
            if not page:
                raise NotFound(f"there is no item {item}: there are {total:,}, numbered from 0")
            data = with_plain_times(bytes(page[0].json))
        elif laid_out and payloads.size(digest) <= MAX_FORMATTED_BYTES:
            data = payloads.read(digest)
        else:
            yield from payloads.stream(digest)
            return
    yield (laid_out and _laid_out(data, len(data))) or data


def _laid_out(data: bytes, size: int) -> bytes | None:
    """None if it is not JSON, or is too large."""
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.format(data, indent=2) if size <= MAX_FORMATTED_BYTES else None
    return None


def _beginning(payloads: Payloads, digest: Digest) -> tuple[bytes, int]:
    """All of it if it is small enough to be laid out, with the size of the whole."""
    index = index_in(payloads.stored(digest))
    if index is not None and index.size > MAX_FORMATTED_BYTES:
        return next(payloads.stream(digest)), index.size
    data = payloads.read(digest)
    return data, len(data)


def _items_in(payloads: Payloads, digest: Digest) -> list[Item]:
    """The `json` of each is still its text."""
    with suppress(msgspec.DecodeError):
        if next(payloads.stream(digest)).startswith(b'[{"json":'):  # or it may be a huge file
            return [*decode_envelopes(payloads.read(digest))]
    raise Refusal(f"payload {digest} is not a list of items")


def _shown(index: int, item: Item) -> ShownItem:
    files = [
        ShownFile(field, file.file_name, file.mime_type, file.size, file.payload)
        for field, file in (item.binary or {}).items()
    ]
    return ShownItem(index, excerpt(with_plain_times(bytes(item.json)), MAX_ITEM_BYTES), files)


@contextmanager
def _found(digest: Digest) -> Generator[None]:
    try:
        yield
    except MissingPayload:
        raise NotFound(f"the run has no payload {digest}") from None
