"""Turns bytes from outside into text, as a browser does.

w3lib does all of it. A byte-order mark counts first, then the label, and then what an HTML or XML
document declares of itself. Without any of those, the bytes are UTF-8 if they can be, and otherwise
in the encoding that Firefox would guess. Labels mean what the WHATWG Encoding Standard says, so
`latin1` is Windows-1252. The code pages of DOS and mainframes and UTF-32, which it lacks, are left
to Python's codecs, and any other label is ignored. A byte that has no meaning in the encoding
becomes U+FFFD.

Guessing takes about a second for 5 MB and lets other threads run, so decode much data in a thread.
"""

import codecs
import re
from collections.abc import Sequence

from frostwork.encoding import bom_encoding, detect_encoding, resolve_label
from w3lib.encoding import html_to_unicode

BYTE_ORDER_MARK = "\ufeff"

_PAST_THE_HEAD = b"<body>".ljust(1024)
"""A browser looks for a declaration in a page's head, and in its first 1,024 bytes."""

_MARKUP = re.compile(rb"\s*<")
_CODEC_BEYOND_BROWSERS = re.compile(r"cp\d+|utf-32(-[lb]e)?")


def decode_text(data: bytes, charset: str = "") -> str:
    """Decodes a whole body or file. HTML that a plain text quotes has no say in the encoding."""
    if codec := _codec_beyond_browsers(charset):
        return data.decode(codec, "replace")
    if charset or bom_encoding(data) or _MARKUP.match(data):
        return _decoded(data, charset)
    return decode_value(data)


def decode_value(data: bytes, charset: str = "") -> str:
    """Decodes what is not a document, such as a file's name or a form's field.

    It is read as a line in the body of a page. So HTML that it quotes has no say in the encoding,
    and the last letter of `José` is not mistaken for UTF-8 that was cut short.
    """
    return _decoded(_PAST_THE_HEAD + data + b"\n", charset)[len(_PAST_THE_HEAD) : -1]


def decode_values(values: Sequence[bytes], charset: str = "") -> list[str]:
    """Decodes values from one source, such as a form's fields.

    One of them may be too short to guess from, so those that are not UTF-8 share one guess.
    """
    if charset:
        return [decode_value(value, charset) for value in values]
    older = b"\n".join(value for value in values if not is_utf8(value))
    guessed = older and encoding_of(older, "", is_markup=False)
    return [
        decode_value(value, guessed) if guessed and not is_utf8(value) else value.decode()
        for value in values
    ]


def is_utf8(data: bytes | bytearray) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def decode_escaped(text: str) -> str:
    """Decodes a value that Python has read as UTF-8, keeping other bytes as lone surrogates."""
    return text if text.isascii() else decode_value(text.encode(errors="surrogateescape"))


def encoding_of(data: bytes, charset: str, *, is_markup: bool) -> str:
    """The encoding's name, from the library that w3lib asks, for decoding later."""
    if codec := _codec_beyond_browsers(charset):
        return codec
    is_document = is_markup or bom_encoding(data)
    return detect_encoding(data if is_document else _PAST_THE_HEAD + data + b"\n", charset).lower()


def _codec_beyond_browsers(label: str) -> str:
    if not label or resolve_label(label):
        return ""
    try:
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        return ""
    return name if _CODEC_BEYOND_BROWSERS.fullmatch(name) else ""


def _decoded(data: bytes, charset: str) -> str:
    return html_to_unicode(f"charset={charset}", data)[1]
