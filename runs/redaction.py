"""Masks resume tokens, which would let whoever reads a run or its export answer for it.

They are known by their form and not by the key, since a run's data may hold the tokens of other
runs too: its origin's, its parent's, or one that came in a webhook. A file is never cut
into pieces within a token, so each payload can be masked by itself.
"""

import binascii
import re
from base64 import b64decode, b64encode

from .sealed import for_readers

MASK = b"REDACTED" * 8
"""As long as a token, so that a file keeps its size."""
REACH_BYTES = 1024
"""More than a token takes with the URL before it, even in base64."""

# A token is 56 random hex digits, then 8 that number the run's links from zero.
_IN_URL = re.compile(rb"(-waiting(?:/|%2[Ff]|\\/)[^\s\"]{1,200}?signature(?:=|%3[Dd]))[0-9a-f]{64}")
_LINK_NUMBER = re.compile(rb"0000(?<=[0-9a-f]{60})[0-9a-f]{4}(?![0-9a-f])")
_PADDING = b"0" * 8
_BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{86,}")
_AS_A_IF_BASE64 = bytes(b" a"[bool(_BASE64.match(bytes([n]) * 86))] for n in range(256))


def with_tokens_masked(stored: bytes) -> bytes:
    """Of a payload that is sealed, only the part for readers is changed."""
    shown = for_readers(stored)
    return stored[: len(stored) - len(shown)] + without_tokens(shown)


def without_tokens(data: bytes) -> bytes:
    """It keeps its length."""
    data = _masked(data)
    has_base64 = b"a" * 86 in data.translate(_AS_A_IF_BASE64)  # far quicker than the search
    return _BASE64.sub(_masked_base64, data) if has_base64 else data


def _masked(data: bytes) -> bytes:
    data = _IN_URL.sub(rb"\1" + MASK, data)
    masked = bytearray(data)
    for match in _LINK_NUMBER.finditer(data):
        start = match.end() - len(MASK)
        if _PADDING not in data[start : match.start()]:  # else it is a number, written in full
            masked[start : match.end()] = MASK
    return bytes(masked)


def _masked_base64(match: re.Match[bytes]) -> bytes:
    """As in a mail that is sent raw. What stands before it may be taken for a part of it."""
    text = match[0]
    alphabet = b"-_" if b"-" in text or b"_" in text else None
    for skip in range(4):
        encoded = text[skip:]
        try:
            plain = b64decode(encoded + b"==", alphabet)
        except binascii.Error:
            continue
        if (masked := _masked(plain)) != plain:
            return text[:skip] + b64encode(masked, alphabet).rstrip(b"=")
    return text
