"""A hosted node's request: as the host would send it, as it is recorded, and as it is sent again.

The node signs a request before stepfold sees it, so its headers are left out of the record.
"""

import re
from contextlib import suppress
from urllib.parse import unquote

from msgspec import Struct, structs

from ..host import Payloads
from ..http.addresses import parse_url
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
from ..items import File
from ..secrets import MASK, Secrets

MAX_INLINE_BYTES = 64 * 2**10

_PUBLIC_HEADERS = ("accept", "content-type", "idempotency-key", "range", "user-agent")
"""Any other may hold a secret, so it does not follow a redirect to another origin."""

_FRAMING_HEADERS = ("accept-encoding", "content-length", "transfer-encoding")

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
    body: bytes
    timeout_ms: float = DEFAULT_TIMEOUT_MS
    max_redirects: int = DEFAULT_MAX_REDIRECTS
    proxy: str = ""
    verify_certificate: bool = True

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name), "")

    def parts(self) -> tuple[Request, Signature]:
        public: Headers = {}
        private: Headers = {}
        for name, value in self.headers.items():
            if name.lower() not in _FRAMING_HEADERS:
                (public if name.lower() in _PUBLIC_HEADERS else private)[name] = value
        request = Request(
            self.method,
            self.url,
            headers=public,
            body=BytesBody(self.body) if self.body else None,
            timeout_ms=self.timeout_ms,
            max_redirects=self.max_redirects,
            proxy=self.proxy,
            verify_certificate=self.verify_certificate,
        )
        return request, Signature(private)

    def recorded(self, secrets: Secrets, payloads: Payloads) -> Request:
        request, _ = self.parts()
        if not self.body:
            return request
        if len(self.body) <= MAX_INLINE_BYTES:
            with suppress(UnicodeDecodeError):
                return structs.replace(request, body=TextBody(self.body.decode()))
        data = secrets.mask_bytes(self.body)
        return structs.replace(request, body=FileBody(File(payloads.write(data), len(data))))

    def lent_to(self, recorded: Request, secrets: Secrets, payloads: Payloads) -> "Wire":
        """The recorded request with this one's secrets, which the record lacks.

        If they do not fit it, only the node can sign a request, and this one stands in for it.
        """
        url = secrets.unmask(recorded.url.encode(), self.url.encode())
        body = secrets.unmask(body_of(recorded, payloads), self.body)
        if url is None or body is None or not self._would_sign(url.decode()):
            return self
        _, signature = self.parts()
        headers = {name: str(each) for name, each in (recorded.headers | signature.headers).items()}
        return structs.replace(
            self, method=recorded.method, url=url.decode(), headers=headers, body=body
        )

    def _would_sign(self, url: str) -> bool:
        lines = (f"{name}: {value}" for name, value in self.headers.items())
        is_same_server = parse_url(url).origin == parse_url(self.url).origin
        return is_same_server and not any(map(_OVER_CONTENT.match, lines))


class QueryKeys:
    """The secrets that a node has shown to each server in a query.

    A reply may repeat one in an address, of an upload or of the next page. It is masked there,
    and is put back when the node follows that address to the same server.
    """

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._shown: dict[tuple[str, str], str] = {}

    def restored(self, wire: Wire) -> Wire:
        address, mark, query = wire.url.partition("?")
        if not mark:
            return wire
        origin, pairs = parse_url(address).origin, query.split("&")
        for at, pair in enumerate(pairs):
            name, _, value = pair.partition("=")
            if unquote(value) == MASK:
                pairs[at] = self._shown.get((origin, name), pair)
            elif self._secrets.mask(value) == MASK:
                self._shown[origin, name] = pair
        return structs.replace(wire, url=f"{address}?{'&'.join(pairs)}")


def body_of(recorded: Request, payloads: Payloads) -> bytes:
    match recorded.body:
        case TextBody(text):
            return text.encode()
        case FileBody(file):
            return payloads.read(file.payload)
        case _:
            return b""
