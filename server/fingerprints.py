"""What makes two requests to a resume URL the same one."""

import re

import msgspec

from ..engine.data import Digest
from ..engine.state import Link
from ..nodes.builtin.web import bodies
from ..nodes.builtin.web.listening import WebRequest
from ..runs.run import StoredRun
from ..store.log_format import digest_of
from .routes import Segments
from .tickets import Ticket

_TRACKING = re.compile(r"utm_\w+|(fb|g|d|ms|tw|tt|y)clid|[gw]braid|mc_[ce]id|mkt_tok|_hs\w+|_g[al]")
"""Query fields that mail and chat programs add to a link, and may change with each click."""


def of_key(salt: bytes, ticket: Ticket, method: str, address: Segments, key: str) -> Digest:
    """A request with an Idempotency-Key is known by that alone."""
    page = "" if ticket.step is None else f"page {ticket.step} "
    return digest_of(salt, f"{page}key {method} {'/'.join(address)} {key}".encode())


def of_request(
    run: StoredRun, link: Link, address: Segments, request: WebRequest, body: bytes
) -> Digest:
    """Of what the caller has said, and not of how: a browser draws a new boundary each time."""
    if boundary := bodies.content_type(request).boundary:
        body = body.replace(boundary.encode(), b"")
    salt, accepted = run.identity.salt, link.accepted
    if accepted:  # A run that began in format 1 knows requests by their exact URL.
        exact = digest_of(salt, f"{request.method} {request.url} {request.query}\n".encode() + body)
        if exact in accepted:
            return exact
    query = {name: each for name, each in request.query.items() if not _TRACKING.fullmatch(name)}
    said = msgspec.json.encode([request.method, address, query], order="sorted")
    return digest_of(salt, said + _in_one_spelling(body))


def _in_one_spelling(body: bytes) -> bytes:
    """A program that builds its JSON anew for a repeat may order the keys in another way."""
    try:
        return msgspec.json.encode(msgspec.json.decode(body), order="sorted")
    except (msgspec.DecodeError, ValueError, RecursionError):
        return body
