"""Reads the query of a request, and its body by its type, as n8n does."""

import asyncio
import codecs
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from msgspec import Struct

from ...engine.errors import Refusal
from ..attachments import make_file
from ..context import Context
from ..errors import NodeError
from ..headers import parameters_of
from ..items import File
from ..json_input import MAX_DEPTH, parse_json
from ..values import UNDEFINED, JsonObject, Value
from .listening import Rejection, Request

MAX_PARSED_BYTES = 16 * 1024 * 1024
MAX_FILE_BYTES = 200 * 1024 * 1024
MAX_FIELDS = 10_000
MAX_QUERY_FIELDS = 1000
MAX_INLINE_QUERY = 512
MAX_INLINE_BYTES = 128 * 1024
"""A larger query or body is read in a thread, so that other runs go on."""

MULTIPART = "multipart/form-data"
URL_ENCODED = "application/x-www-form-urlencoded"

_XML_SCRIPT = Path(__file__).parents[1] / "files" / "xml.js"
_XML_OPTIONS = {"normalize": True, "normalizeTags": True, "explicitArray": False}


class ContentType(Struct, frozen=True):
    name: str
    charset: str
    boundary: str

    @property
    def is_xml(self) -> bool:
        return self.name.endswith(("/xml", "+xml"))

    @property
    def is_parsed(self) -> bool:
        return self.name in ("application/json", "text/plain", URL_ENCODED) or self.is_xml


class Upload(Struct, frozen=True):
    name: str | None
    mime_type: str
    data: bytes

    async def stored(self, context: Context) -> File:
        return await asyncio.to_thread(
            make_file, context.run.payloads, self.data, name=self.name, mime_type=self.mime_type
        )


class Parts(Struct, frozen=True):
    fields: dict[str, list[str]] = {}
    files: dict[str, list[Upload]] = {}


@lru_cache(maxsize=64)
def _content_type(header: str) -> ContentType:
    name, given = header.partition(";")[0].strip().lower(), parameters_of(header)
    return ContentType(name, given.get("charset") or "utf-8", given.get("boundary", ""))


def content_type(request: Request) -> ContentType:
    return _content_type(request.headers.get("content-type", ""))


def offered_name(request: Request) -> str | None:
    return _last_part(parameters_of(request.headers.get("content-disposition", "")).get("filename"))


async def query_of(text: str) -> JsonObject:
    """`a[b]=1` and `c[]=2` make an object and a list, which they do not in a form."""
    if not text:
        return {}
    if text.count("&") >= MAX_QUERY_FIELDS:
        raise Rejection(414, f"The query has more than {MAX_QUERY_FIELDS} fields")
    from qs_codec import decode

    return decode(text) if len(text) <= MAX_INLINE_QUERY else await asyncio.to_thread(decode, text)


def fields_of(text: str) -> dict[str, list[str]]:
    """Those of an encoded form."""
    try:
        pairs = parse_qsl(text, keep_blank_values=True, max_num_fields=MAX_FIELDS)
    except ValueError:
        raise Rejection(413, f"The form has more than {MAX_FIELDS} fields") from None
    fields: dict[str, list[str]] = {}
    for name, value in pairs:
        fields.setdefault(name, []).append(value)
    return fields


def flattened(fields: dict[str, list[str]]) -> JsonObject:
    """Only a name that is given several times keeps its list."""
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


async def parsed(context: Context, request: Request) -> Value:
    """`UNDEFINED` if it is empty, or not of a type that `is_parsed`."""
    kind = content_type(request)
    if not (kind.is_parsed and (data := await request.read(MAX_PARSED_BYTES))):
        return UNDEFINED
    try:
        if kind.is_xml:
            from ..javascript import call_trusted

            arguments = (_text(data, kind), _XML_OPTIONS, MAX_DEPTH)
            return await call_trusted(context, _XML_SCRIPT, "parseXml", *arguments)
        if len(data) > MAX_INLINE_BYTES:
            return await asyncio.to_thread(_value, data, kind)
        return _value(data, kind)
    except (Refusal, NodeError) as error:
        raise Rejection(422, f"The body cannot be read: {error}") from None


def _value(data: bytes, kind: ContentType) -> Value:
    text = _text(data, kind)
    if kind.name == "application/json":
        return parse_json(text.encode())
    if kind.name == URL_ENCODED:
        return flattened(fields_of(text.removeprefix("\ufeff")))
    return text


def _text(data: bytes, kind: ContentType) -> str:
    try:
        name = codecs.lookup(kind.charset).name
    except (LookupError, ValueError):
        name = ""
    # Python also knows codecs that are no character sets, and some take quadratic time.
    if not name.startswith(("utf-8", "utf-16", "ascii", "iso8859", "cp")):
        raise Rejection(422, f"The character set {kind.charset!r} is not supported")
    return data.decode(name, "replace")


async def parts_of(request: Request) -> Parts:
    """The fields and files of a form, in either of the encodings that browsers use."""
    kind = content_type(request)
    if kind.name == URL_ENCODED:
        return Parts(fields_of(_text(await request.read(MAX_PARSED_BYTES), kind)))
    if kind.name != MULTIPART:
        raise Rejection(415, f"A form must be sent as {MULTIPART}")
    data = await request.read(MAX_FILE_BYTES)
    return await asyncio.to_thread(_split, data, kind) if data else Parts()


def _split(data: bytes, kind: ContentType) -> Parts:
    # By name, since the MCP SDK brings a forwarding package of that name, which has no types.
    multipart: Any = import_module("multipart")

    segments: list[tuple[Any, bytearray]] = []
    try:
        with multipart.PushMultipartParser(kind.boundary, max_segment_count=MAX_FIELDS) as parser:
            for event in parser.parse(data):
                if isinstance(event, multipart.MultipartSegment):
                    segments.append((event, bytearray()))
                elif event:
                    segments[-1][1].extend(event)
    except multipart.ParserLimitReached as error:
        raise Rejection(413, f"The form is too large: {error}") from None
    except (multipart.MultipartError, ValueError) as error:
        raise Rejection(400, f"The form cannot be read: {error}") from None

    parts, text_bytes = Parts(), 0
    for segment, content in segments:
        name, mime_type = segment.name or "", dict(segment.headerlist).get("Content-Type", "")
        # n8n takes any part without a type for a field, and spoils a file that is not text.
        if not mime_type and (segment.filename is None or _is_text(content)):
            if (text_bytes := text_bytes + len(content)) > MAX_PARSED_BYTES:
                raise Rejection(413, f"The form has more than {MAX_PARSED_BYTES >> 20} MB of text")
            parts.fields.setdefault(name, []).append(_text(bytes(content), kind))
        elif content or segment.filename != "":  # or else it is a file input left empty
            upload = Upload(_last_part(segment.filename), mime_type, bytes(content))
            parts.files.setdefault(name, []).append(upload)
    return parts


def _is_text(content: bytearray) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _last_part(path: str | None) -> str | None:
    """A caller names a file, and has no say in where it is written."""
    return path and path.replace("\\", "/").rpartition("/")[2]
