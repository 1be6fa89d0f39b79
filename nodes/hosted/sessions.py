"""Keeps a community node's session out of the log, wherever and however the node logs in.

Its requests cannot be told from its logins, and any part of one may hold a token that it got in an
earlier run. So readers of the log see just the outline of its requests and replies. A value that a
reply gave for a credential's secret, and that the node then shows in a header or a query, is
a token, and from then on a secret like any other.
"""

import re
from collections import deque
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec import structs

from ...engine.workflow import Node
from ..http.messages import FileBody, Reply, Request, Response, TextBody
from ..secrets import MASK, Secrets
from .index import is_community
from .wire import MAX_SEARCHED_BYTES, Wire

REPLIES_KEPT = 4
"""A node logs in just before it uses its token."""

_LIKE_A_TOKEN = re.compile(r"[^/]{12,}|(?=[^/]*\d)(?=[^/]*[A-Za-z])[^/]{6,}")
_WORDS = re.compile(r"[^\s;,=]{6,}=*")


def may_log_in_unseen(node: Node) -> bool:
    """n8n's own nodes log in only in the ways that `logins.py` knows."""
    return is_community(node.type.rpartition(".")[0])


def outline(recorded: Request | Reply) -> Request | Reply:
    if isinstance(recorded, Reply):
        head = recorded.head
        kept = {name: head.headers[name] for name in ("content-type",) if name in head.headers}
        return structs.replace(
            recorded, head=structs.replace(head, headers=kept, url=_outlined(head.url))
        )
    body = recorded.body if isinstance(recorded.body, FileBody | None) else TextBody(MASK)
    return Request(recorded.method, _outlined(recorded.url), body=body)


def _outlined(url: str) -> str:
    parts = urlsplit(url)
    path = "/".join(
        MASK if _LIKE_A_TOKEN.fullmatch(each) else each for each in parts.path.split("/")
    )
    query = f"?{MASK}" if parts.query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}{query}"


class Sessions:
    """Those of one job."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._replies: deque[bytes] = deque(maxlen=REPLIES_KEPT)

    def note_request(self, wire: Wire) -> None:
        if not self._replies:
            return
        _, signature = wire.parts()
        values = [*map(str, signature.headers.values())]
        values += (value for _, value in parse_qsl(urlsplit(wire.url).query))
        # One that shows a known secret needs no token, and its other values are mere data.
        if not self._shows_secret(wire):
            for word in {word for value in values for word in _WORDS.findall(value)}:
                if any(word.encode() in reply for reply in self._replies):
                    self._secrets.add(word)

    def note_reply(self, wire: Wire, response: Response) -> None:
        if response.size <= MAX_SEARCHED_BYTES and self._shows_secret(wire):
            headers = msgspec.json.encode(response.head.headers)
            self._replies.append(headers + response.data.replace(b"\\/", b"/"))

    def _shows_secret(self, wire: Wire) -> bool:
        sent = msgspec.json.encode([wire.url, wire.headers]) + wire.body[:MAX_SEARCHED_BYTES]
        return bool(self._secrets.found_in(sent))
