"""Turns bytes from outside into text, as a browser does.

w3lib does all of it. A byte-order mark counts first, then the label, and then what an HTML or XML
document declares of itself. Without any of those, the bytes are UTF-8 if they can be, and otherwise
in the encoding that Firefox would guess. Labels mean what the WHATWG Encoding Standard says, so
`latin1` is Windows-1252, and one that it does not know is ignored. A byte that has no meaning in
the encoding becomes U+FFFD.

Guessing takes about a second for 5 MB and lets other threads run, so decode much data in a thread.
"""

import re

from frostwork.encoding import bom_encoding, detect_encoding
from w3lib.encoding import html_to_unicode

_PAST_THE_HEAD = b"<body>".ljust(1024)
"""A browser looks for a declaration in a page's head, and in its first 1,024 bytes."""

_MARKUP = re.compile(rb"\s*<")


def decode_text(data: bytes, charset: str = "") -> str:
    """Decodes a whole body or file. HTML that a plain text quotes has no say in the encoding."""
    if charset or bom_encoding(data) or _MARKUP.match(data):
        return _decoded(data, charset)
    return decode_value(data)


def decode_value(data: bytes, charset: str = "") -> str:
    """Decodes what is not a document, such as a file's name or a form's field.

    It is read as a line in the body of a page. So HTML that it quotes has no say in the encoding,
    and the last letter of `José` is not mistaken for UTF-8 that was cut short.
    """
    return _decoded(_PAST_THE_HEAD + data + b"\n", charset)[len(_PAST_THE_HEAD) : -1]


def decode_escaped(text: str, charset: str = "") -> str:
    """Decodes a value that Python has read as UTF-8, keeping other bytes as lone surrogates."""
    if text.isascii() and not charset:
        return text
    return decode_value(text.encode(errors="surrogateescape"), charset)


def encoding_of(data: bytes, charset: str, *, is_markup: bool) -> str:
    """The encoding's WHATWG name, from the library that w3lib asks, for decoding elsewhere."""
    is_document = is_markup or bom_encoding(data)
    return detect_encoding(data if is_document else _PAST_THE_HEAD + data + b"\n", charset).lower()


def _decoded(data: bytes, charset: str) -> str:
    return html_to_unicode(f"charset={charset}", data)[1]
