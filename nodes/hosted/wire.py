"""A hosted node's request: as the host would send it, as it is recorded, and as it is sent again.

The node signs a request before stepfold sees it, so its headers are left out of the record.
"""

import re
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from msgspec import Struct, structs

from ..http.addresses import parse_url
from ..http.hops import FRAMING_HEADERS
from ..http.messages import (
    DEFAULT_MAX_REDIRECTS,
    DEFAULT_TIMEOUT_MS,
    BytesBody,
    FileBody,
    Headers,
    Request,
    Signature,
    TextBody,
)
from ..sdk.host import Payloads
from ..sdk.items import File
from ..sdk.threads import MANY_BYTES
from ..secrets import Secrets
from .marshalling import StoredBytes

MAX_TEXT_BODY_BYTES = 64 * 2**10
"""A larger body is recorded as a file."""

MAX_SEARCHED_BYTES = 64 * 2**10
"""A larger request or reply is not searched for a login, a token or a refusal."""

_PUBLIC_HEADERS = ("accept", "content-type", "idempotency-key", "range", "user-agent")
"""Any other may hold a secret, so it does not follow a redirect to another origin."""

_OVER_CONTENT = re.compile(
    r"""[\w-]* (?: sign | hmac | md5 | sha-?\d | digest | checksum ) [\w-]* :
    | authorization: (?: \ sharedkey | .* \b (?: \w*signature | sig ) (?: = | %3d ) )""",
    re.VERBOSE | re.IGNORECASE,
)
"""A header that is computed from the request's address or body, as those of AWS and OAuth1 are."""


class Wire(Struct, frozen=True, rename="camel"):
    """A request as the host would send it."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes = b""
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    max_redirects: int = DEFAULT_MAX_REDIRECTS
    proxy: str = ""
    verify_certificate: bool = True
    file: StoredBytes | None = None
    """Takes the place of a large body."""
    wants_bytes: bool = False
    """The node does not read the reply as text."""

    def parts(self, domains: list[str] | None = None) -> tuple[Request, Signature]:
        public: Headers = {}
        private: Headers = {}
        for name, value in self.headers.items():
            if name.lower() not in FRAMING_HEADERS:
                (public if name.lower() in _PUBLIC_HEADERS else private)[name] = value
        file = self.file and FileBody(File(self.file.payload, self.file.size))
        request = Request(
            self.method,
            self.url,
            headers=public,
            body=BytesBody(self.body) if self.body else file,
            timeout_ms=self.timeout_ms,
            max_redirects=self.max_redirects,
            proxy=self.proxy,
            verify_certificate=self.verify_certificate,
        )
        return request, Signature(private, domains=domains)

    def recorded(self, payloads: Payloads, shown: bytes | None = None) -> Request:
        """`shown` is what readers see in place of a body that is a payload of its own."""
        request, _ = self.parts()
        if not self.body:
            return request
        if len(self.body) <= MAX_TEXT_BODY_BYTES:
            with suppress(UnicodeDecodeError):
                return structs.replace(request, body=TextBody(self.body.decode()))
        file = File(payloads.write(self.body, shown), len(self.body))
        return structs.replace(request, body=FileBody(file))

    def lent_to(self, recorded: Request, payloads: Payloads) -> "Wire":
        """The recorded request under this one's signature, which the record lacks.

        If that would not fit it, this one stands in, since only the node can sign a request.
        """
        parts = recorded.url.encode(), body_of(recorded, payloads)
        url, body = _with_renewed_secrets(parts, (self.url.encode(), self.body), payloads.secrets)
        if not self._would_sign(url.decode()):
            return self
        _, signature = self.parts()
        headers = {name: str(each) for name, each in (recorded.headers | signature.headers).items()}
        file = next((StoredBytes(f.payload, f.size) for f in recorded.files if not body), None)
        return structs.replace(
            self, method=recorded.method, url=url.decode(), headers=headers, body=body, file=file
        )

    def _would_sign(self, url: str) -> bool:
        lines = (f"{name}: {value}" for name, value in self.headers.items())
        is_same_server = parse_url(url).origin == parse_url(self.url).origin
        return is_same_server and not any(map(_OVER_CONTENT.match, lines))


def _with_renewed_secrets(
    old: tuple[bytes, bytes], new: tuple[bytes, bytes], secrets: Secrets
) -> tuple[bytes, bytes]:
    """A token or a session in an address or a body may have been replaced by now."""
    before, now = (secrets.found_in(b"\n".join(parts)).keys() for parts in (old, new))
    if not (len(before - now) == len(now - before) == 1):
        return old
    [gone], [fresh], (url, body) = before - now, now - before, old
    for spell in (str, partial(quote, safe="")):
        url, body = (
            each.replace(spell(gone).encode(), spell(fresh).encode()) for each in (url, body)
        )
    return url, body


def body_of(recorded: Request, payloads: Payloads) -> bytes:
    """Empty if it is large."""
    match recorded.body:
        case TextBody(text):
            return text.encode()
        case FileBody(file) if file.size <= MANY_BYTES:
            return payloads.read(file.payload)
        case _:
            return b""
