"""Tells the requests by which a node logs in, rather than its credential type.

They cannot be recorded calls. The log may not hold the token, and a node that has one from an
earlier run leaves its login out, so its later calls would not be the same ones after a crash.
"""

import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlsplit

from ..http.decoding import text_of
from ..http.encoding import header_of
from ..http.messages import Response
from ..sdk.json_input import json_or
from ..sdk.paths import texts_in
from ..sdk.values import JsonObject, is_object
from .wire import MAX_SEARCHED_BYTES, Wire

MAX_TOKEN_LENGTH = 8192
"""Servers take no longer header. Masking is slow for long texts."""

_GRANT = re.compile(
    r"authorization_code|(client|account)_credentials|password|refresh_token|urn:.+"
)
"""The grant types of RFC 6749, its extensions, and Zoom's."""

_LOGIN_PATH = re.compile(
    r"""[/._-] (?: log[_-]?[io]n | sign[_-]?in | auth | authenticate | authentication | auth/local
    | auth-with-password | (?P<token>(?:access_?)?token) | (?P<session>sessions?) )
    (?P<extension>\.\w+)? /? $""",
    re.VERBOSE | re.IGNORECASE,
)
_PROOF = re.compile(r"pass(word|wd)?$|pwd$|secret$|api.?(key|token)$", re.IGNORECASE)
_TOKEN = re.compile(r"(token|jwt|ticket|secret|key|signature|session.?(id)?|^sid)$", re.IGNORECASE)


def is_login(wire: Wire) -> bool:
    """It asks for an OAuth2 grant, or brings a password, or only headers, to a path like /login."""
    if wire.method not in ("GET", "POST") or wire.file or len(wire.body) > MAX_SEARCHED_BYTES:
        return False
    address = urlsplit(wire.url)
    fields = dict(parse_qsl(address.query)) | _fields_of(wire.body.decode(errors="replace"))
    if isinstance(grant := fields.get("grant_type"), str) and _GRANT.fullmatch(grant):
        return True
    if (path := _LOGIN_PATH.search(address.path)) is None:
        return False
    if fields:
        return any(_PROOF.search(name) for name, _ in texts_in(fields))
    if wire.method == "GET":
        return bool(path["token"]) and not path["extension"]  # or it would be any file named so
    # Many apps have sessions of another kind, which nodes make.
    is_basic = (header_of(dict(wire.headers), "authorization") or "").startswith("Basic ")
    return is_basic or not path["session"]


def tokens_in(response: Response) -> Iterator[str]:
    """What the reply to a login gives the node to show from then on."""
    fields = _fields_of(text_of(response)) if len(response.data) <= MAX_SEARCHED_BYTES else {}
    found = (text.strip() for name, text in texts_in(fields) if _TOKEN.search(name))
    yield from (text for text in found if len(text) <= MAX_TOKEN_LENGTH)
    for cookie in response.head.headers.get("set-cookie", ()):
        yield cookie.partition(";")[0].partition("=")[2]


def _fields_of(text: str) -> JsonObject:
    """Of a JSON object or a form. Anything else is one field."""
    value = json_or(text, dict(parse_qsl(text)) or text)
    return value if is_object(value) else {"token": value} if value else {}
