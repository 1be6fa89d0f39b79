"""Text in the encodings that a node's option can name, base64 among them."""

import base64
import codecs
import encodings.aliases
import re

from w3lib.encoding import read_bom, resolve_encoding

from ....sdk.attachments import decode_base64
from ....sdk.errors import NodeError
from ....sdk.text import BYTE_ORDER_MARK, decode_text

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

_DATA_URL = re.compile(r"\Adata:[^,]*;base64,")


def codec_for(encoding: str) -> str:
    name = re.sub(r"[-_ ]", "", encoding.lower())
    try:
        codec = codecs.lookup(_CODECS.get(name, name)).name
        "a".encode(codec)
    except (LookupError, ValueError):
        raise NodeError(f"The encoding {encoding!r} is not supported") from None
    return codec


def decode(data: bytes, encoding: str = "") -> str:
    """`encoding` is what the user has chosen, if anything. Bytes that are not in it are refused."""
    if encoding == "base64":
        return to_base64(data)
    if encoding == "hex":
        return data.hex()
    codec = codec_for(encoding)
    if encoding == "binary" or not resolve_encoding(codec):
        # n8n also offers encodings that browsers lack, such as those of DOS.
        text = data.decode(codec, "replace").removeprefix(BYTE_ORDER_MARK)
    else:
        text = decode_text(data, codec if encoding else "")
    if (bad := text.find(_REPLACEMENT)) >= 0 and not _holds_replacement(data):
        line = text.count("\n", 0, bad) + 1
        raise NodeError(
            f"The file is not {encoding or 'UTF-8'} text (line {line})",
            description="Name its encoding in the option Encoding, or save it as UTF-8.",
        )
    return text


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


def encode(text: str, encoding: str = "", *, add_mark: bool = False) -> bytes:
    if encoding == "base64":
        return from_base64(text)
    try:
        if encoding == "hex":
            return bytes.fromhex(text)
        codec = codec_for(encoding)
        marked = add_mark and codec in ("utf-8", "utf-16-le")
        # n8n writes "?" for a character that the encoding lacks.
        return (BYTE_ORDER_MARK + text if marked else text).encode(codec, errors="replace")
    except ValueError as error:
        raise NodeError(f"The text cannot be written as {encoding}: {error}") from None


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(text: object) -> bytes:
    if not isinstance(text, str):
        raise NodeError("The value must be base64 text")
    return decode_base64(_DATA_URL.sub("", text))
