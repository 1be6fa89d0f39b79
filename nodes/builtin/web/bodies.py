"""Reads the query of a request, and its body by its type, as n8n does."""

import asyncio
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from msgspec import Struct
from w3lib.encoding import resolve_encoding

from ....engine.errors import Refusal
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.headers import parameters_of
from ...sdk.items import File
from ...sdk.json_input import MAX_DEPTH, parse_json
from ...sdk.text import decode_escaped, decode_text, decode_value, decode_values, is_utf8
from ...sdk.values import UNDEFINED, JsonObject, Value
from ..files import contents
from .listening import Rejection, WebRequest

MAX_PARSED_BYTES = 16 * 1024 * 1024
MAX_FILE_BYTES = 200 * 1024 * 1024
MAX_FIELDS = 10_000
MAX_QUERY_FIELDS = 1000
MAX_QUERY_PARSED_ON_LOOP = 512
MAX_FIELDS_PARSED_ON_LOOP = 200
MAX_BYTES_PARSED_ON_LOOP = 128 * 1024
"""A larger query or body is read in a thread, so that other runs go on."""

MULTIPART = "multipart/form-data"
URL_ENCODED = "application/x-www-form-urlencoded"

_CHARSET_FIELD = b"_charset_"
"""A browser puts the form's encoding into a hidden field of this name, and into no header."""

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
    def is_json_file(self) -> bool:
        """JSON under another name. n8n gives it only as a file, so it is a file as well."""
        return self.name.endswith(("/json", "+json")) and not self.is_parsed

    @property
    def is_parsed(self) -> bool:
        return self.name in ("application/json", "text/plain", URL_ENCODED) or self.is_xml


class Upload(Struct, frozen=True):
    name: str | None
    mime_type: str
    data: bytes

    async def stored(self, context: Context) -> File:
        return await contents.store(context, self.data, self.name or "", self.mime_type)


class Parts(Struct, frozen=True):
    fields: dict[str, list[str]] = {}
    files: dict[str, list[Upload]] = {}


@lru_cache(maxsize=64)
def _content_type(header: str) -> ContentType:
    name, given = header.partition(";")[0].strip().lower(), parameters_of(header)
    return ContentType(name, given.get("charset", ""), given.get("boundary", ""))


def content_type(request: WebRequest) -> ContentType:
    return _content_type(request.headers.get("content-type", ""))


def offered_name(request: WebRequest) -> str | None:
    header = _from_latin(request.headers.get("content-disposition", ""))
    return _last_part(parameters_of(header).get("filename"))


def _from_latin(text: str) -> str:
    """Headers are parsed as Latin-1, which keeps their bytes, whatever they are in."""
    return text if text.isascii() else decode_value(text.encode("latin-1", "replace"))


async def query_of(text: str) -> JsonObject:
    """`a[b]=1` and `c[]=2` make an object and a list, which they do not in a form."""
    if not text:
        return {}
    if text.count("&") >= MAX_QUERY_FIELDS:
        raise Rejection(414, f"The query has more than {MAX_QUERY_FIELDS} fields")
    decode = _query_decoder()
    return (
        decode(text)
        if len(text) <= MAX_QUERY_PARSED_ON_LOOP
        else await asyncio.to_thread(decode, text)
    )


@cache
def _query_decoder() -> Callable[[str], JsonObject]:
    from qs_codec import DecodeOptions, decode

    def unescape(text: str | None) -> str | None:
        return text and decode_escaped(unquote_plus(text, errors="surrogateescape"))

    return partial(decode, options=DecodeOptions(decoder=unescape))


def fields_of(text: str, charset: str = "") -> dict[str, list[str]]:
    """Those of an encoded form."""
    try:
        pairs = parse_qsl(
            text, keep_blank_values=True, max_num_fields=MAX_FIELDS, errors="surrogateescape"
        )
    except ValueError:
        raise Rejection(413, f"The form has more than {MAX_FIELDS} fields") from None
    sent = [text.encode(errors="surrogateescape") for pair in pairs for text in pair]
    return _decoded_fields(sent, charset)


def _decoded_fields(sent: list[bytes], charset: str) -> dict[str, list[str]]:
    """`sent` has each name followed by its value."""
    if not charset and _CHARSET_FIELD in (names := sent[::2]):
        label = sent[2 * names.index(_CHARSET_FIELD) + 1].decode("latin-1")
        codec = resolve_encoding(label) or "replacement"
        charset = "" if codec.startswith(("utf-16", "replacement")) else codec
    texts = decode_values(sent, charset)
    fields: dict[str, list[str]] = {}
    for name, value in zip(texts[::2], texts[1::2], strict=True):
        fields.setdefault(name, []).append(value)
    return fields


def flattened(fields: dict[str, list[str]]) -> JsonObject:
    """Only a name that is given several times keeps its list."""
    return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}


async def parsed(context: Context, request: WebRequest) -> Value:
    """`UNDEFINED` if it is empty, or not of a type that is parsed."""
    kind = content_type(request)
    if kind.is_json_file:
        return await asyncio.to_thread(_json_in_file, await request.read(MAX_FILE_BYTES), kind)
    if not (kind.is_parsed and (data := await request.read(MAX_PARSED_BYTES))):
        return UNDEFINED
    try:
        if kind.is_xml:
            from ...sandbox import call_trusted

            arguments = (await asyncio.to_thread(_text, data, kind), _XML_OPTIONS, MAX_DEPTH)
            return await call_trusted(context, _XML_SCRIPT, "parseXml", *arguments)
        if len(data) > MAX_BYTES_PARSED_ON_LOOP or data.count(b"&") > MAX_FIELDS_PARSED_ON_LOOP:
            return await asyncio.to_thread(_value, data, kind)
        return _value(data, kind)
    except (Refusal, NodeError) as error:
        raise Rejection(422, f"The body cannot be read: {error}") from None


def _value(data: bytes, kind: ContentType) -> Value:
    if kind.name == URL_ENCODED:
        return flattened(_form(data, kind))
    if kind.name == "text/plain":
        return _text(data, kind)
    return parse_json(_text(data, kind) if kind.charset else data)


def _json_in_file(data: bytes, kind: ContentType) -> Value:
    """One that cannot be parsed is not refused, since the workflow gets the file."""
    try:
        return _value(data, kind) if len(data) <= MAX_PARSED_BYTES else UNDEFINED
    except (Refusal, Rejection):
        return UNDEFINED


def _text(data: bytes, kind: ContentType) -> str:
    return decode_text(data, _charset(kind))


def _form(data: bytes, kind: ContentType) -> dict[str, list[str]]:
    return fields_of(data.decode("utf-8-sig", "surrogateescape"), _form_charset(kind))


def _charset(kind: ContentType) -> str:
    """A caller can be told of a label that is not known, which is better than a guess."""
    if kind.charset and resolve_encoding(kind.charset) in (None, "replacement"):
        raise Rejection(422, f"The character set {kind.charset!r} is not supported")
    return kind.charset


def _form_charset(kind: ContentType) -> str:
    if (resolve_encoding(kind.charset) or "").startswith("utf-16"):
        raise Rejection(422, "A form cannot be sent in UTF-16")
    return _charset(kind)


async def parts_of(request: WebRequest) -> Parts:
    """The fields and files of a form, in either of the encodings that browsers use."""
    kind = content_type(request)
    if kind.name == URL_ENCODED:
        return Parts(await asyncio.to_thread(_form, await request.read(MAX_PARSED_BYTES), kind))
    if kind.name != MULTIPART:
        raise Rejection(415, f"A form must be sent as {MULTIPART}")
    data = await request.read(MAX_FILE_BYTES)
    return await asyncio.to_thread(_split, data, kind) if data else Parts()


def _split(data: bytes, kind: ContentType) -> Parts:
    # By name, since the MCP SDK brings a forwarding package of that name, which has no types.
    multipart: Any = import_module("multipart")

    segments: list[tuple[Any, bytearray]] = []
    try:
        with multipart.PushMultipartParser(
            kind.boundary, max_segment_count=MAX_FIELDS, header_charset="latin-1"
        ) as parser:
            for event in parser.parse(data):
                if isinstance(event, multipart.MultipartSegment):
                    segments.append((event, bytearray()))
                elif event:
                    segments[-1][1].extend(event)
    except multipart.ParserLimitReached as error:
        raise Rejection(413, f"The form is too large: {error}") from None
    except (multipart.MultipartError, ValueError) as error:
        raise Rejection(400, f"The form cannot be read: {error}") from None

    fields: list[bytes] = []
    files: dict[str, list[Upload]] = {}
    text_bytes = 0
    for segment, content in segments:
        headers = dict(segment.headerlist)
        name, mime_type = segment.name or "", headers.get("Content-Type", "")
        # n8n takes any part without a type for a field, and spoils a file that is not text.
        if not mime_type and (segment.filename is None or is_utf8(content)):
            if (text_bytes := text_bytes + len(content)) > MAX_PARSED_BYTES:
                raise Rejection(413, f"The form has more than {MAX_PARSED_BYTES >> 20} MB of text")
            fields += name.encode("latin-1", "replace"), bytes(content)
        elif content or segment.filename != "":  # or else it is a file input left empty
            upload = Upload(
                _file_name(segment.filename, headers["Content-Disposition"]),
                mime_type,
                bytes(content),
            )
            files.setdefault(_from_latin(name), []).append(upload)
    return Parts(_decoded_fields(fields, _form_charset(kind)) if fields else {}, files)


def _file_name(plain: str | None, disposition: str) -> str | None:
    """The parser passes over `filename*`, which .NET and some other clients send."""
    if "filename*=" in disposition:
        return _last_part(parameters_of(_from_latin(disposition)).get("filename"))
    return _last_part(plain and _from_latin(plain))


def _last_part(path: str | None) -> str | None:
    """A caller names a file, and has no say in where it is written."""
    return path and path.replace("\\", "/").rpartition("/")[2]
