"""Masks resume tokens, which would let whoever reads an export answer for a waiting run.

They are known by their form and not by the key, since a run's data may hold the tokens of other
runs too: its origin's, its parent's, or one that came in a webhook.
"""

import binascii
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..engine.data import Digest
from ..runs.pieces import index_in
from ..runs.sealed import for_readers
from ..store.rows import Body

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

_Neighbours = tuple[Digest | None, Digest | None]


def with_tokens_masked(payloads: Mapping[Digest, Body]) -> Iterator[tuple[Digest, bytes, bool]]:
    """Each payload, and whether that has changed it.

    A token may lie across two pieces of a file, so a piece is read together with the edges of
    those around it, in each place where it is used.
    """

    def shown(digest: Digest | None) -> bytes:
        return for_readers(bytes(payloads.get(digest or "", b"")))

    places = _neighbours(payloads)
    for digest, body in payloads.items():
        stored = bytes(body)
        masked = for_readers(stored)
        seal = stored[: len(stored) - len(masked)]
        for earlier, later in places.get(digest) or [(None, None)]:
            before, after = shown(earlier)[-REACH_BYTES:], shown(later)[:REACH_BYTES]
            masked = without_tokens(before + masked + after)[len(before) :][: len(masked)]
        yield digest, seal + masked, not stored.endswith(masked)


def _neighbours(payloads: Mapping[Digest, Body]) -> dict[Digest, set[_Neighbours]]:
    places: defaultdict[Digest, set[_Neighbours]] = defaultdict(set)
    for body in payloads.values():
        if (index := index_in(bytes(body))) and not index.counts:  # a list is cut between items
            row = [None, *index.pieces, None]
            for earlier, piece, later in zip(row, index.pieces, row[2:], strict=False):
                places[piece].add((earlier, later))
    return places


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
