"""Names a recorded request in a few words."""

from contextlib import suppress

import msgspec

from ..engine.data import Digest
from ..runs.payloads import ERASED_TEXT, Payloads
from .phrases import clipped

MAX_QUOTED = 200


def request_named(payloads: Payloads, request: Digest) -> str:
    """An HTTP request by its method, address and body, and any other by its JSON."""
    # Few runs need this, and every command would pay for loading it.
    from ..nodes.http.encoding import url_encoded
    from ..nodes.http.messages import Request

    if payloads.is_erased:
        return ERASED_TEXT
    data = payloads.shown(request)
    with suppress(msgspec.ValidationError):
        sent = msgspec.json.decode(data, type=Request)
        query = url_encoded(sent.query, sent.arrays)
        address = f"{sent.url}{'&' if '?' in sent.url else '?'}{query}" if query else sent.url
        body = sent.body and msgspec.json.encode(msgspec.structs.astuple(sent.body)[0])
        return f"{sent.method} {address}" + (f" with {_quoted(body)}" if body else "")
    return _quoted(data)


def _quoted(data: bytes) -> str:
    return clipped(data[: 4 * MAX_QUOTED].decode(errors="ignore"), MAX_QUOTED)
