"""Text in the encodings that a node's option can name, base64 among them."""

import codecs
import encodings.aliases
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, filterfalse, islice
from typing import AnyStr

from w3lib.encoding import read_bom, resolve_encoding

from .....engine.portions import portions
from ....sdk.attachments import base64_of, decode_base64_in_pieces
from ....sdk.errors import NodeError
from ....sdk.text import BYTE_ORDER_MARK, decode_text, encoding_of, is_utf8

AT_ONCE = 256 * 1024
"""So many characters or bytes are handled in one call, during which no other thread runs."""

_TELLING_BYTES = 64 * 1024
_REPLACEMENT = "\ufffd"

_CODECS = {name.replace("_", ""): codec for name, codec in encodings.aliases.aliases.items()} | {
    "": "utf-8",
    "binary": "latin-1",
    # These names are read as the wider encodings, so they are written as those too.
    "gb2312": "gbk",
    "euckr": "cp949",
    "ucs2": "utf-16-le",
    "windows874": "cp874",
    "koi8r": "koi8-r",
    "koi8u": "koi8-u",
    "koi8t": "koi8-t",
    "hproman8": "hp-roman8",
    **{f"mac{name}": f"mac-{name}" for name in ("croatian", "roman", "turkish")},
    "macromania": "mac-romanian",
    "shiftjis": "cp932",
}
"""n8n writes the names of encodings without punctuation."""

_DATA_URL = re.compile(r"data:[^,]{0,10000};base64,")
_BEFORE_LAST_LINE = re.compile(rb"(?s:.*)(?=[\r\n])|(?s:.*)(?=[\0-/])")
"""In no encoding but UTF-16 and UTF-32 is a line end the second byte of a character."""

Source = Callable[[], Iterable[bytes]]
"""Gives a file's bytes in pieces, from the start each time."""


def codec_for(encoding: str) -> str:
    name = re.sub(r"[-_ ]", "", encoding.lower())
    try:
        codec = codecs.lookup(_CODECS.get(name, name)).name
        "a".encode(codec)
    except (LookupError, ValueError):
        raise NodeError(f"The encoding {encoding!r} is not supported") from None
    return codec


def slices(whole: AnyStr) -> Iterator[AnyStr]:
    return (whole[start : start + AT_ONCE] for start in range(0, len(whole), AT_ONCE))


def gathered(texts: Iterable[str]) -> Iterator[str]:
    """The same text in fewer, longer pieces."""
    return filter(None, map("".join, portions(texts, len, AT_ONCE)))


def decode(data: bytes, encoding: str = "") -> str:
    """`encoding` is what the user has chosen, if anything. Bytes that are not in it are refused."""
    return "".join(decode_pieces(lambda: [data], encoding))


def decode_leniently(data: bytes) -> str:
    """Bytes that have no meaning become U+FFFD, as in a browser."""
    return "".join(_decoded(lambda: slices(data), ""))


def decode_pieces(source: Source, encoding: str = "") -> Iterator[str]:
    def pieces() -> Iterator[bytes]:
        return (piece for each in source() for piece in slices(each))

    if encoding in ("base64", "hex"):
        yield to_base64(b"".join(source())) if encoding == "base64" else b"".join(source()).hex()
        return
    lines = 1
    holds_replacement = cache(lambda: any(map(_holds_replacement, source())))
    for text in _decoded(pieces, encoding):
        if (bad := text.find(_REPLACEMENT)) >= 0 and not holds_replacement():
            line = lines + text.count("\n", 0, bad)
            raise NodeError(
                f"The file is not {encoding or 'UTF-8'} text (line {line})",
                description="Name its encoding in the option Encoding, or save it as UTF-8.",
            )
        lines += text.count("\n")
        yield text


def _decoded(pieces: Callable[[], Iterator[bytes]], encoding: str) -> Iterator[str]:
    codec = codec_for(encoding)
    first = list(islice(pieces(), 2))
    # n8n also offers encodings that browsers lack, such as those of DOS.
    if encoding != "binary" and resolve_encoding(codec):
        label = codec if encoding else ""
        if len(first) < 2:
            yield decode_text(b"".join(first), label)
            return
        sample = first[0] if label or read_bom(first[0])[1] else _telling_part(pieces())
        codec = encoding_of(sample, label, is_markup=sample.lstrip().startswith(b"<"))
        if not codec.startswith(("utf", "iso-2022")):
            yield from (decode_text(piece, codec) for piece in _whole_characters(pieces()))
            return
    texts = codecs.iterdecode(pieces(), codec, "replace")
    yield next(texts, "").removeprefix(BYTE_ORDER_MARK)
    yield from texts


def _telling_part(pieces: Iterator[bytes]) -> bytes:
    """The start, which may declare an encoding, and lines that are not ASCII.

    One such line shows that a file is UTF-8. To tell the older encodings apart takes many.
    """
    parts = _whole_characters(pieces)
    start, lines = next(parts), b""
    for part in chain([start], parts):
        if not part.isascii():
            if not lines and is_utf8(part):
                return start if part is start else start + part
            lines += b"".join(filterfalse(bytes.isascii, part.splitlines(keepends=True)))
            if len(lines) >= _TELLING_BYTES:
                break
    return start + b"\n" + lines


def _whole_characters(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest: list[bytes] = []
    for piece in pieces:
        if before := _BEFORE_LAST_LINE.match(piece):
            yield b"".join([*rest, before[0]])
            rest = []
        rest.append(piece[before.end() :] if before else piece)
    yield b"".join(rest)


def decode_whole(data: bytes, encoding: str, strip_mark: bool) -> str:
    """For the nodes that give a file as one text, where n8n lists Latin-1 and Windows-1252 apart.

    Workflows choose Latin-1 there to get one character for each byte.
    """
    if encoding not in ("base64", "hex") and codec_for(encoding) == "iso8859-1":
        return decode(data, "binary")
    text = decode(data, encoding)
    keeps_mark = not strip_mark and encoding.lower().startswith(("utf", "ucs"))
    return BYTE_ORDER_MARK + text if keeps_mark and read_bom(data)[1] else text


def _holds_replacement(data: bytes) -> bool:
    """Whether U+FFFD was in the file before it was decoded."""
    return any(_REPLACEMENT.encode(codec) in data for codec in ("utf-8", "utf-16-le", "utf-16-be"))


def encode(texts: Iterable[str], encoding: str = "", *, add_mark: bool = False) -> Iterator[bytes]:
    if encoding == "base64":
        yield from from_base64("".join(texts))
        return
    try:
        if encoding == "hex":
            yield bytes.fromhex("".join(texts))
            return
        codec = codec_for(encoding)
        mark = BYTE_ORDER_MARK if add_mark and encoding and codec in ("utf-8", "utf-16-le") else ""
        pieces = (piece for text in texts for piece in slices(text))
        # n8n writes "?" for a character that the encoding lacks.
        yield from codecs.iterencode(chain([mark], pieces), codec, "replace")
    except ValueError as error:
        raise NodeError(f"The text cannot be written as {encoding}: {error}") from None


def to_base64(data: bytes) -> str:
    return "".join([piece.decode() for piece in base64_of(slices(data))])


def from_base64(text: object) -> Iterator[bytes]:
    if not isinstance(text, str):
        raise NodeError("The value must be base64 text")
    prefix, pieces = _DATA_URL.match(text), slices(text)
    first = next(pieces, "")[prefix.end() if prefix else 0 :]
    return decode_base64_in_pieces(chain([first], pieces))
