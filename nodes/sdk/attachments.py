"""The files that items carry: describing a new one, and finding one by its field."""

import base64
import posixpath
import re
from collections.abc import AsyncIterator, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...engine.data import Digest
from .errors import NodeError
from .host import Payloads
from .items import File, Item
from .threads import MANY_BYTES, in_thread
from .values import JsonObject

_TABLES = Path(__file__).parents[1] / "sandbox" / "vendor" / "mime-types.json"
"""Written by the build from npm's mime-types. Python's own differ from machine to machine."""

_TEXT_SIGNATURES = {b"<?xml ": "xml", b"BEGIN:VCALENDAR": "ics", b"BEGIN:VCARD": "vcf"}

_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/_-]", b"", bytes(range(128)))

_FILE_TYPES = {
    "application/json": "json",
    "text/html": "html",
    "image/": "image",
    "audio/": "audio",
    "video/": "video",
    "text/": "text",
    "application/javascript": "text",
    "application/pdf": "pdf",
}
"""By how the MIME type begins. The first match holds."""


class ReturnedFile(Struct, frozen=True, rename="camel"):
    """A file as users' code or a hosted node gives it. A subclass adds its `data`."""

    payload: Digest | None = None
    """If its bytes are those of a file that the node was given."""
    size: int = 0
    mime_type: str | None = None
    file_name: str | None = None
    file_extension: str | None = None
    file_type: str | None = None
    directory: str | None = None
    bare: bool = False

    def with_bytes(self, payload: Digest, size: int) -> File:
        mime_type = self.mime_type or "application/octet-stream"
        labels = self.file_name, self.file_extension, self.file_type, self.directory
        return File(payload, size, mime_type, *labels, self.bare, untyped=not self.mime_type)


class _Tables(Struct):
    types: dict[str, str]
    extensions: dict[str, list[str]]


@cache
def _tables() -> _Tables:
    return msgspec.json.decode(_TABLES.read_bytes(), type=_Tables)


def mime_type_of(name: str) -> str | None:
    """By the name's extension."""
    return _tables().types.get(name.rpartition(".")[2].lower())


def extension_of(mime_type: str) -> str | None:
    known = _tables().extensions.get(mime_type.partition(";")[0].strip().lower())
    return known[0] if known else None


def file_type_of(mime_type: str) -> str | None:
    return next((kind for start, kind in _FILE_TYPES.items() if mime_type.startswith(start)), None)


def size_in_words(size: int) -> str:
    """n8n's `fileSize`: three digits and a decimal unit, such as `1.23 kB`."""
    units = ("B", "kB", "MB", "GB", "TB")
    power = min((len(str(size)) - 1) // 3, len(units) - 1)
    return f"{float(f'{size / 1000**power:.3g}'):g} {units[power]}"


def facts_of_file(file: File, *names: str) -> JsonObject:
    """Those of the facts that it has, by n8n's names for them and in the order given."""
    facts = file.described() | {"fileSize": None if file.bare else size_in_words(file.size)}
    return {name: facts[name] for name in names if facts.get(name) is not None}


def decode_base64(text: str) -> bytes:
    """As lenient as Node.js: either alphabet, any padding, and other characters skipped."""
    return b"".join(decode_base64_in_pieces([text]))


def decode_base64_in_pieces(texts: Iterable[str]) -> Iterator[bytes]:
    rest = b""
    for text in texts:
        text, padding, _ = text.partition("=")
        digits = rest + text.encode("ascii", "ignore").translate(None, _NOT_BASE64)
        whole = len(digits) // 4 * 4
        yield base64.urlsafe_b64decode(digits[:whole])
        rest = digits[whole:]
        if padding:
            break
    if len(rest) > 1:
        yield base64.urlsafe_b64decode(rest + b"==")


def base64_of(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Encodes them as one whole, a piece at a time."""
    rest = b""
    for piece in pieces:
        data = rest + piece
        cut = len(data) - len(data) % 3
        yield base64.b64encode(memoryview(data)[:cut])
        rest = data[cut:]
    yield base64.b64encode(rest)


def write_pieces(payloads: Payloads, pieces: Iterable[bytes]) -> tuple[Digest, int]:
    """Stores them as one payload, and gives its digest and its size."""
    writer = payloads.writer()
    for piece in pieces:
        writer.write(piece)
    return writer.finish(), writer.size


def make_file(
    payloads: Payloads, data: bytes, *, name: str | None = None, mime_type: str | None = None
) -> File:
    """Stores the bytes. `name` may be a path. With no MIME type, the name or the bytes give it."""
    return describe_file(payloads, payloads.write(data), len(data), name=name, mime_type=mime_type)


def describe_file(
    payloads: Payloads,
    payload: Digest,
    size: int,
    *,
    name: str | None = None,
    mime_type: str | None = None,
) -> File:
    """Like `make_file`, for bytes that have been stored already."""
    directory, file_name = posixpath.split(name or "")
    mime_type = mime_type or mime_type_of(file_name)
    extension = extension_of(mime_type) if mime_type else None
    if not mime_type:
        mime_type, extension = _recognise(next(payloads.stream(payload)))
    return File(
        payload,
        size,
        mime_type,
        file_name=file_name or None,
        file_extension=posixpath.splitext(file_name)[1][1:] or extension,
        file_type=file_type_of(mime_type),
        directory=directory or None,
    )


async def pieces_of(payloads: Payloads, payload: Digest, size: int) -> AsyncIterator[bytes]:
    """A file's bytes, about a megabyte at a time, without holding up other runs."""
    if size <= MANY_BYTES:
        yield payloads.read(payload)
        return
    pieces = await in_thread(payloads.stream, payload)
    while (piece := await in_thread(next, pieces, None)) is not None:
        yield piece


def _recognise(data: bytes) -> tuple[str, str | None]:
    import filetype  # pyright: ignore[reportMissingTypeStubs]

    for signature, extension in _TEXT_SIGNATURES.items():
        if data.startswith(signature):
            return _tables().types[extension], extension
    kind: Any = filetype.guess(data)  # pyright: ignore[reportUnknownMemberType]
    if kind:
        return mime_type_of(kind.extension) or kind.mime, kind.extension
    return "text/plain", None


def file_of(item: Item, field: str) -> File:
    files = item.binary or {}
    if field not in files:
        present = f"It has {', '.join(map(repr, files))}" if files else "It has no files"
        raise NodeError(f"The item has no file in the field {field!r}", description=present)
    return files[field]
