"""The fields and files of a form, in either of the encodings that browsers use.

A multipart body is gone through more than once, and no file in it is ever held whole. The first
pass finds what is in it, and later ones read its fields and store the files that the node wants.
"""

import codecs
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from typing import Any

from msgspec import Struct

from ...sdk.context import Context
from ...sdk.headers import parameters_of
from ...sdk.items import File
from ...sdk.threads import in_thread_if
from ..files.contents import store_pieces
from . import bodies
from .bodies import MAX_FIELDS, MAX_PARSED_BYTES, MULTIPART, URL_ENCODED
from .listening import Rejection, WebRequest

MAX_BYTES_SPLIT_ON_LOOP = 16 * 1024
COPIES_OF_A_FIELD = 4


class Upload(Struct, frozen=True):
    name: str | None
    mime_type: str
    size: int
    position: int
    """Among all the parts of the body."""


class Parts(Struct, frozen=True):
    fields: dict[str, list[str]] = {}
    files: dict[str, list[Upload]] = {}

    @property
    def uploads(self) -> list[Upload]:
        return [upload for each in self.files.values() for upload in each]


async def parts_of(request: WebRequest) -> Parts:
    kind, body = bodies.content_type(request), request.body
    if kind.name == URL_ENCODED:
        return Parts(await bodies.encoded_form(request))
    if kind.name != MULTIPART:
        raise Rejection(415, f"A form must be sent as {MULTIPART}")
    await bodies.receive_files(request)
    if not body.size:
        return Parts()
    names, text_bytes, files = await in_thread_if(_is_long(request), _survey, request)
    await body.reserve("values", text_bytes * COPIES_OF_A_FIELD)
    fields = await in_thread_if(_is_long(request), _fields, request, names) if names else {}
    return Parts(fields, files)


async def stored(context: Context, request: WebRequest, uploads: Sequence[Upload]) -> list[File]:
    """In the order given."""
    wanted = {each.position: each for each in uploads}

    def store() -> list[File]:
        files = {
            at: store_pieces(context.run.payloads, pieces, wanted[at].name, wanted[at].mime_type)
            for at, pieces in contents(request, wanted)
        }
        return [files[each.position] for each in uploads]

    return await in_thread_if(_is_long(request), store)


def contents(
    request: WebRequest, positions: Collection[int]
) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The bytes of the parts at those positions, in the order in which they were sent."""
    left = len(positions)
    for position, (_, pieces) in enumerate(_segments(request) if left else ()):
        if position in positions:
            yield position, pieces
            if not (left := left - 1):
                return


def _is_long(request: WebRequest) -> bool:
    return request.body.size > MAX_BYTES_SPLIT_ON_LOOP


def _survey(request: WebRequest) -> tuple[dict[int, str], int, dict[str, list[Upload]]]:
    """The names of the fields by position, the size of their texts, and the files by name."""
    names: dict[int, str] = {}
    files: dict[str, list[Upload]] = {}
    text_bytes = 0
    for position, (segment, pieces) in enumerate(_segments(request)):
        headers = dict(segment.headerlist)
        name, mime_type = segment.name or "", headers.get("Content-Type", "")
        # n8n takes any part without a type for a field, and spoils a file that is not text.
        is_field = not mime_type and (segment.filename is None or _is_utf8(pieces))
        _skip(pieces)
        if is_field:
            if (text_bytes := text_bytes + segment.size) > MAX_PARSED_BYTES:
                raise Rejection(413, f"The form has more than {MAX_PARSED_BYTES >> 20} MB of text")
            names[position] = name
        elif segment.size or segment.filename != "":  # or else it is a file input left empty
            file_name = _file_name(segment.filename, headers["Content-Disposition"])
            upload = Upload(file_name, mime_type, segment.size, position)
            files.setdefault(bodies.from_latin(name), []).append(upload)
    return names, text_bytes, files


def _fields(request: WebRequest, names: dict[int, str]) -> dict[str, list[str]]:
    sent: list[bytes] = []
    for position, pieces in contents(request, names):
        sent += names[position].encode("latin-1", "replace"), b"".join(pieces)
    return bodies.decoded_fields(sent, bodies.form_charset(bodies.content_type(request)))


def _segments(request: WebRequest) -> Iterator[tuple[Any, Iterator[bytes]]]:
    """The head of each part, with its bytes. Those can be read until the next is asked for."""
    events = _events(request)
    for segment in events:
        pieces = map(bytes, iter(events.__next__, None))
        yield segment, pieces
        _skip(pieces)


def _events(request: WebRequest) -> Iterator[Any]:
    """For each part, the parser gives its head, any number of pieces, and None."""
    # By name, since the MCP SDK brings a forwarding package of that name, which has no types.
    multipart: Any = import_module("multipart")
    boundary = bodies.content_type(request).boundary
    try:
        with multipart.PushMultipartParser(
            boundary, max_segment_count=MAX_FIELDS, header_charset="latin-1"
        ) as parser:
            for piece in request.body.pieces():
                yield from parser.parse(piece)
    except multipart.ParserLimitReached as error:
        raise Rejection(413, f"The form is too large: {error}") from None
    except (multipart.MultipartError, ValueError) as error:
        raise Rejection(400, f"The form cannot be read: {error}") from None


def _skip(pieces: Iterator[bytes]) -> None:
    for _ in pieces:
        pass


def _is_utf8(pieces: Iterator[bytes]) -> bool:
    try:
        for _ in codecs.iterdecode(pieces, "utf-8"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _file_name(plain: str | None, disposition: str) -> str | None:
    """The parser passes over `filename*`, which .NET and some other clients send."""
    if "filename*=" in disposition:
        return bodies.last_part(parameters_of(bodies.from_latin(disposition)).get("filename"))
    return bodies.last_part(plain and bodies.from_latin(plain))
