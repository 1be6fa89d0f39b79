"""What makes two requests to a resume URL the same one."""

import re
from collections.abc import Container, Iterator
from itertools import chain

import msgspec

from ..engine.data import Digest
from ..nodes.builtin.web import bodies
from ..nodes.builtin.web.listening import WebRequest
from ..nodes.sdk.json_input import json_or
from ..nodes.sdk.threads import MANY_BYTES
from ..nodes.sdk.values import UNDEFINED
from ..store.log_format import digest_of, digest_of_pieces
from .routes import Segments
from .tickets import Ticket

_TRACKING = re.compile(r"utm_\w+|(fb|g|d|ms|tw|tt|y)clid|[gw]braid|mc_[ce]id|mkt_tok|_hs\w+|_g[al]")
"""Query fields that mail and chat programs add to a link, and may change with each click."""


def of_key(salt: bytes, ticket: Ticket, method: str, address: Segments, key: str) -> Digest:
    """A request with an Idempotency-Key is known by that alone."""
    page = "" if ticket.step is None else f"page {ticket.step} "
    return digest_of(salt, f"{page}key {method} {'/'.join(address)} {key}".encode())


def of_request(
    salt: bytes, accepted: Container[Digest], address: Segments, request: WebRequest
) -> Digest:
    """Of what the caller has said, and not of how: a browser draws a new boundary each time."""
    if accepted:  # A run that began in format 1 knows requests by their exact URL.
        head = f"{request.method} {request.url} {request.query}\n".encode()
        if (exact := digest_of_pieces(salt, chain([head], _without_boundary(request)))) in accepted:
            return exact
    query = {name: each for name, each in request.query.items() if not _TRACKING.fullmatch(name)}
    said = msgspec.json.encode([request.method, address, query], order="sorted")
    return digest_of_pieces(salt, chain([said], _in_one_spelling(request)))


def _in_one_spelling(request: WebRequest) -> Iterator[bytes]:
    """A program that builds its JSON anew for a repeat may order the keys in another way."""
    is_json = bodies.content_type(request).name.endswith("json")
    if request.body.size <= (bodies.MAX_PARSED_BYTES if is_json else MANY_BYTES):
        value = json_or(b"".join(request.body.pieces()))
        if value is not UNDEFINED:
            return iter([msgspec.json.encode(value, order="sorted")])
    return _without_boundary(request)


def _without_boundary(request: WebRequest) -> Iterator[bytes]:
    if not (boundary := bodies.content_type(request).boundary.encode()):
        yield from request.body.pieces()
        return
    rest = b""
    for piece in request.body.pieces():
        *whole, last = (rest + piece).split(boundary)
        cut = max(len(last) - len(boundary), 0)  # the next piece may complete a boundary
        yield b"".join([*whole, last[:cut]])
        rest = last[cut:]
    yield rest
