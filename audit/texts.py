"""Looks for a text in bytes, however they spell it. It holds only a piece of them at a time."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote_plus

import msgspec

from ..engine.errors import Refusal
from ..nodes.sdk.text import decode_text, encoding_of, is_utf8
from ..nodes.secrets import MASK
from ..nodes.secrets.spellings import MAX_BYTES_PER_CHARACTER

SAMPLE_BYTES = 16 * 1024
"""An encoding is guessed from so much."""
MAX_JSON_DEPTH = 3
"""A string may hold JSON, and a string in that may hold more."""

_UTF_16 = {b"\xff\xfe": "utf-16le", b"\xfe\xff": "utf-16be"}
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_PERCENT = re.compile(r"%[0-9a-fA-F]{2}|\+")
_NEVER_ESCAPED = re.compile(r"[a-z0-9]+")
_ESCAPED_LETTERS = [
    re.compile(each) for each in (r"\\u", "%[89a-fA-F]", "&(?!amp;|lt;|gt;|quot;|nbsp;)#?\\w+;")
]
_WORD = re.compile(r"\w+")
_decode_string = msgspec.json.Decoder(str).decode

# An address, a decimal number and an id such as c-17 are each one word.
_NO_WORD_BEFORE, _NO_WORD_AFTER = r"(?<!\w{0})(?<!\w[.@+-]{0})", r"(?!\w)(?![.@+-]\w)"
_CUT = "x"
"""Stands where a text goes on in another piece, so that no word seems to begin or end there."""


class Texts:
    """Any of them is a match, in any case."""

    def __init__(self, texts: Sequence[str], *, whole_words: bool = False) -> None:
        if not all(text.strip() for text in texts):
            raise Refusal("the text to search for is empty")
        folded = [_folded(text) for text in texts]
        self._patterns = [re.compile(_pattern(text, whole_words)) for text in folded]
        self._words = [_WORD.findall(text) for text in folded]
        # Any spelling has these. An `ss` may be an escaped `ß`.
        self._plain_parts = [_NEVER_ESCAPED.findall(text.replace("ss", " ")) for text in folded]
        cases = (case(text) for text in texts for case in (str, str.lower, str.upper, str.title))
        self._in_binary = {each.encode(errors="replace").lower() for each in cases}
        self._has_whole_words = whole_words
        self._reach = (max(map(len, folded)) + 2) * MAX_BYTES_PER_CHARACTER // 4 * 4

    def are_in_json(self, data: bytes) -> bool:
        return self._are_in(data.decode(errors="replace"), is_json=True)

    def are_in(self, pieces: Iterable[bytes]) -> bool:
        """The pieces are those of one file, and may be cut anywhere."""
        pieces = filter(None, pieces)
        window, offset = next(pieces, b""), 0
        charset = _UTF_16.get(window[:2])
        while True:
            following = next(pieces, None)
            before = _CUT if offset and self._has_whole_words else ""
            after = _CUT if following and self._has_whole_words else ""
            readings = _readings(window, charset) if charset or self._may_be_in(window) else ()
            if any(self._are_in(before + text + after) for text in readings):
                return True
            if following is None:
                return False
            passed = max(len(window) - self._reach, 0) // 2 * 2  # a unit of UTF-16 stays whole
            window, offset = window[passed:] + following, offset + passed

    def _may_be_in(self, data: bytes) -> bool:
        """Decoding a picture or a video is slow, and any text in one is there as it is."""
        if b"\0" not in data or is_utf8(data):
            return True
        lower = data.lower()
        return any(each in lower for each in self._in_binary)

    def _are_in(self, text: str, *, is_json: bool = False) -> bool:
        text = text.replace(MASK, "\0")
        folded = _folded(text)
        may_hide_letters = any(each.search(text) for each in _ESCAPED_LETTERS)
        needed = self._plain_parts if may_hide_letters else self._words
        if not any(all(part in folded for part in parts) for parts in needed):
            return False  # which spares most data the slow undoing of its escapes
        spellings = map(_folded, _spellings(_unescaped(text) if is_json else text))
        return any(pattern.search(each) for each in spellings for pattern in self._patterns)


def _folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def _pattern(text: str, whole_words: bool) -> str:
    """It begins with the text itself, which `re` finds quickly."""
    literal = re.escape(text)
    return literal + _NO_WORD_BEFORE.format(literal) + _NO_WORD_AFTER if whole_words else literal


def _readings(data: bytes, charset: str | None) -> Iterator[str]:
    if charset:
        yield decode_text(data, charset)
        return
    yield data.decode(errors="replace")
    if b"\0" not in data and not is_utf8(data):
        # An older encoding shows only where the text is more than ASCII.
        start = next(re.finditer(rb"[\x80-\xff]", data)).start()
        sample = data[max(start - 100, 0) : start + SAMPLE_BYTES]
        yield decode_text(data, encoding_of(sample, "", is_markup=False))


def _spellings(text: str) -> Iterator[str]:
    """As it is, and with the escapes of JSON, URLs and HTML undone."""
    yield text
    for _ in range(MAX_JSON_DEPTH):
        if (plainer := _unescaped(text)) == text:
            break
        yield (text := plainer)
    if "&" in text:
        yield html.unescape(text)
    if _PERCENT.search(text):
        yield unquote_plus(text)


def _unescaped(text: str) -> str:
    def plain(escapes: re.Match[str]) -> str:
        with suppress(msgspec.DecodeError):  # half of a surrogate pair
            return _decode_string(f'"{escapes[0]}"')
        return escapes[0]

    return _ESCAPES.sub(plain, text) if "\\" in text else text
