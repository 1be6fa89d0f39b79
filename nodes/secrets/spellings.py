"""Finds one secret in bytes, however a server or a node has encoded it."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

MASK = "********"

MIN_LENGTH_IN_A_WORD = 6
"""A shorter secret would turn up inside words by chance, so it counts only as a whole word."""

MAX_BYTES_PER_CHARACTER = 32
"""Four bytes of UTF-8, each escaped twice for a URL, take 20. Base64 adds a third."""

_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9_.-]*")
_BEGINS_A_WORD = re.compile(rb"(?:^|[^A-Za-z0-9]|%[0-9A-Fa-f]{2}|\\[nrt])\Z")
_ESCAPE_LETTERS = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f"}
_HTML_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


class Spellings:
    def __init__(self, secret: str) -> None:
        data = _utf8(secret)
        self._is_short = len(secret) < MIN_LENGTH_IN_A_WORD
        encoded = [base64.b64encode(data).decode()] if self._is_short else _base64_forms(data)
        forms = dict.fromkeys([secret, *encoded])
        # A pattern is slow to compile, and a token that is new in each request needs none.
        self._exact = {_utf8(form) for form in forms if _NEVER_ESCAPED.fullmatch(form)}
        self._patterns = [
            re.compile(_utf8("".join(map(_spellings, form))))
            for form in forms
            if not _NEVER_ESCAPED.fullmatch(form)
        ]
        with suppress(UnicodeEncodeError):
            # Without its last zero byte, UTF-16 is the same in both byte orders.
            self._exact.add(secret.encode("utf-16-le").removesuffix(b"\0"))
            self._exact.add(secret.encode("latin-1"))

    def are_in(self, data: bytes) -> bool:
        if self._is_short:
            return self.masked(data) != data
        return any(each in data for each in self._exact) or any(
            pattern.search(data) for pattern in self._patterns
        )

    def masked(self, data: bytes) -> bytes:
        for exact in sorted(self._exact):
            if exact in data:
                data = (
                    re.sub(re.escape(exact), _mask_word, data)
                    if self._is_short
                    else data.replace(exact, MASK.encode())
                )
        for pattern in self._patterns:
            data = pattern.sub(_mask_word if self._is_short else MASK.encode(), data)
        return data


spellings_of = lru_cache(maxsize=256)(Spellings)


def _mask_word(match: re.Match[bytes]) -> bytes:
    before = match.string[max(match.start() - 3, 0) : match.start()]
    after = match.string[match.end() : match.end() + 1]
    return MASK.encode() if _BEGINS_A_WORD.search(before) and not after.isalnum() else match[0]


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _base64_forms(data: bytes) -> Iterator[str]:
    """The characters that depend on the secret alone, for each offset that it can have."""
    for offset in range(3):
        first, end = (offset * 8 + 5) // 6, (offset + len(data)) * 8 // 6
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(offset) + data).decode()[first:end]


def _spellings(character: str) -> str:
    """Matches the character as URLs, JSON and HTML write it, also when encoded twice over."""
    if _NEVER_ESCAPED.fullmatch(character):
        return re.escape(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in _utf8(character)),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#0?{ord(character)};|&#x{ord(character):x};",
    ]
    if character in _HTML_NAMES:
        escapes.append(f"&{_HTML_NAMES[character]};")
    if character in _ESCAPE_LETTERS:
        escapes.append(rf"\\{{1,2}}{_ESCAPE_LETTERS[character]}")
    if character in '"/\\':
        escapes.append(rf"\\{{1,3}}{re.escape(character)}")
    if character == " ":
        escapes.append(r"\+")
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(character)})"
