"""Reads the query of a request, and its body by its type, as n8n does."""

import codecs
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from urllib.parse import unquote_plus, unquote_to_bytes

from msgspec import Struct
from w3lib.encoding import resolve_encoding

from ....engine.errors import Refusal
from ...sandbox import call_trusted
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.headers import parameters_of
from ...sdk.json_input import MAX_DEPTH, parse_json
from ...sdk.text import decode_escaped, decode_text, decode_value, decode_values
from ...sdk.threads import in_thread, in_thread_if
from ...sdk.values import UNDEFINED, JsonObject, Value
from .listening import Rejection, WebRequest

MAX_PARSED_BYTES = 16 * 1024 * 1024
MAX_FIELDS = 10_000
MAX_QUERY_FIELDS = 1000
MAX_QUERY_PARSED_ON_LOOP = 512
MAX_FIELDS_PARSED_ON_LOOP = 200
MAX_BYTES_PARSED_ON_LOOP = 128 * 1024
"""A larger query or body is read in a thread, so that other runs go on."""
UNESCAPED_AT_ONCE = 64 * 1024

FILE_BUFFER_BYTES = 12 * 1024 * 1024
"""About the most memory that storing a body's files takes, however large they are."""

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


@lru_cache(maxsize=64)
def _content_type(header: str) -> ContentType:
    name, given = header.partition(";")[0].strip().lower(), parameters_of(header)
    return ContentType(name, given.get("charset", ""), given.get("boundary", ""))


def content_type(request: WebRequest) -> ContentType:
    return _content_type(request.headers.get("content-type", ""))


def offered_name(request: WebRequest) -> str | None:
    header = from_latin(request.headers.get("content-disposition", ""))
    return last_part(parameters_of(header).get("filename"))


def from_latin(text: str) -> str:
    """Headers are parsed as Latin-1, which keeps their bytes, whatever they are in."""
    return text if text.isascii() else decode_value(text.encode("latin-1", "replace"))


async def query_of(text: str) -> JsonObject:
    """`a[b]=1` and `c[]=2` make an object and a list, which they do not in a form."""
    if not text:
        return {}
    if text.count("&") >= MAX_QUERY_FIELDS:
        raise Rejection(414, f"The query has more than {MAX_QUERY_FIELDS} fields")
    decode = _query_decoder()
    return await in_thread_if(len(text) > MAX_QUERY_PARSED_ON_LOOP, decode, text)


@cache
def _query_decoder() -> Callable[[str], JsonObject]:
    from qs_codec import DecodeOptions, decode

    def unescape(text: str | None) -> str | None:
        return text and decode_escaped(unquote_plus(text, errors="surrogateescape"))

    return partial(decode, options=DecodeOptions(decoder=unescape))


def fields_of(data: bytes, charset: str = "") -> dict[str, list[str]]:
    """Those of an encoded form."""
    if data.count(b"&") >= MAX_FIELDS:
        raise Rejection(413, f"The form has more than {MAX_FIELDS} fields")
    pairs = (pair.partition(b"=")[::2] for pair in data.split(b"&") if pair)
    return decoded_fields([_unescaped(each) for pair in pairs for each in pair], charset)


def _unescaped(data: bytes) -> bytes:
    """In slices, since Python makes an object for each escape, in one call into C."""
    slices: list[bytes] = []
    start = 0
    while start < len(data):
        end = data.find(b"%", start + UNESCAPED_AT_ONCE)
        end = len(data) if end < 0 else end
        slices.append(unquote_to_bytes(data[start:end].replace(b"+", b" ")))
        start = end
    return b"".join(slices)


def decoded_fields(sent: list[bytes], charset: str) -> dict[str, list[str]]:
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
    kind, body = content_type(request), request.body
    if kind.is_json_file:
        await body.receive()
        if body.size > MAX_PARSED_BYTES:
            return UNDEFINED
        data = await body.read(MAX_PARSED_BYTES)
        return await in_thread_if(_is_slow_to_parse(data), _json_in_file, data, kind)
    if not (kind.is_parsed and (data := await body.read(MAX_PARSED_BYTES))):
        return UNDEFINED
    try:
        if kind.is_xml:
            arguments = (await in_thread(_text, data, kind), _XML_OPTIONS, MAX_DEPTH)
            return await call_trusted(context, _XML_SCRIPT, "parseXml", *arguments)
        return await in_thread_if(_is_slow_to_parse(data), _value, data, kind)
    except (Refusal, NodeError) as error:
        raise Rejection(422, f"The body cannot be read: {error}") from None


async def encoded_form(request: WebRequest) -> dict[str, list[str]]:
    data = await request.body.read(MAX_PARSED_BYTES)
    return await in_thread_if(_is_slow_to_parse(data), _form, data, content_type(request))


def _is_slow_to_parse(data: bytes) -> bool:
    return len(data) > MAX_BYTES_PARSED_ON_LOOP or data.count(b"&") > MAX_FIELDS_PARSED_ON_LOOP


def _value(data: bytes, kind: ContentType) -> Value:
    if kind.name == URL_ENCODED:
        return flattened(_form(data, kind))
    if kind.name == "text/plain":
        return _text(data, kind)
    return parse_json(_text(data, kind) if kind.charset else data)


def _json_in_file(data: bytes, kind: ContentType) -> Value:
    """One that cannot be parsed is not refused, since the workflow gets the file."""
    try:
        return _value(data, kind)
    except (Refusal, Rejection):
        return UNDEFINED


def _text(data: bytes, kind: ContentType) -> str:
    return decode_text(data, _charset(kind))


def _form(data: bytes, kind: ContentType) -> dict[str, list[str]]:
    return fields_of(data.removeprefix(codecs.BOM_UTF8), form_charset(kind))


def _charset(kind: ContentType) -> str:
    """A caller can be told of a label that is not known, which is better than a guess."""
    if kind.charset and resolve_encoding(kind.charset) in (None, "replacement"):
        raise Rejection(422, f"The character set {kind.charset!r} is not supported")
    return kind.charset


def form_charset(kind: ContentType) -> str:
    if (resolve_encoding(kind.charset) or "").startswith("utf-16"):
        raise Rejection(422, "A form cannot be sent in UTF-16")
    return _charset(kind)


async def receive_files(request: WebRequest) -> None:
    """Waits for a body that is to be stored, and for the memory to do that."""
    body = request.body
    await body.receive()
    await body.reserve("files", min(3 * body.size, FILE_BUFFER_BYTES))


def last_part(path: str | None) -> str | None:
    """A caller names a file, and has no say in where it is written."""
    return path and path.replace("\\", "/").rpartition("/")[2]
