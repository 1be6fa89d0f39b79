"""The process's one HTTP client. It keeps no cookies, and sends nothing twice by itself."""

import asyncio
import errno
import socket
from collections.abc import Generator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass

import aiohttp
import yarl
from aiohttp.connector import Connection

from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.text import decode_escaped
from .addresses import parse_url, refuse_link_local
from .authorities import tls_context
from .compression import ACCEPTED, BadCompression, pieces_of
from .decoding import with_encoding
from .dialing import note_connection
from .doubt import TooLarge, Unanswered
from .echoes import confine_echoes, inspect_request
from .hops import first_hop, next_hop, outgoing
from .messages import MAX_REPLY_BYTES, Limit, Request, Response, Signature, text_limit
from .receiving import body_of, head_of
from .room import Room, rough_size
from .sending import UnreadFile, content_of, sent_headers

MAX_HEADER_BYTES = 64 * 2**10
MAX_HEADERS = 1000

KEEP_ALIVE_SECONDS = 1
"""Below what servers commonly allow, since a request that meets a closing connection fails."""

READ_BUFFER_BYTES = 32 * 2**10
"""With twice as many unread, aiohttp stops reading from the socket. Hundreds may be open."""


def open_socket(address: tuple[int, int, int, str, tuple[Any, ...]]) -> socket.socket:
    """Sees each address after its name is resolved, so no answer from DNS can evade the rule."""
    family, kind, protocol, _, (host, *_) = address
    try:
        refuse_link_local(str(host))
    except NodeError as error:
        raise PermissionError(errno.EACCES, error.message) from None
    return socket.socket(family, kind, protocol)


class _Connector(aiohttp.TCPConnector):
    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        connection = await super().connect(*args, **kwargs)
        note_connection()
        return connection


class Client:
    def __init__(self) -> None:
        # aiohttp's own limit would let one run's slow server hold up the others. See `room.py`.
        connector = _Connector(
            limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS, socket_factory=open_socket
        )
        self._session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "stepfold", "Accept-Encoding": ACCEPTED},
            auto_decompress=False,
            skip_auto_headers=["Content-Type"],
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
            read_bufsize=READ_BUFFER_BYTES,
        )
        # aiohttp has no public switch for resending PUT and DELETE on a dropped connection.
        self._session._retry_connection = False  # pyright: ignore[reportPrivateUsage]
        self._proxies = getproxies_environment()

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self, request: Request, signature: Signature, room: Room, limit: Limit = text_limit
    ) -> Response:
        """Follows redirects. If no reply comes, the `NodeError` has a `code` in its details.

        The reply's charset is just what the server says, and its body may not be in memory.
        """
        return await (await self.follow(request, signature, room, limit)).received(limit)

    async def follow(
        self, request: Request, signature: Signature, room: Room, limit: Limit = text_limit
    ) -> "StreamedResponse":
        """For a reply that is read as it comes, after any redirects. `limit` is for those."""
        hop = first_hop(request)
        for redirects in range(request.max_redirects + 1):
            login = signature.digest_login if hop.signed else None
            with _after_an_arrival() if redirects else nullcontext():
                sent = outgoing(hop, signature)
                response = await self._begin(sent, login, room)
            reply = StreamedResponse(sent, response, room, signature.domains, redirects > 0)
            head = reply.head
            if not (request.max_redirects and 300 <= head.status < 400 and head.header("location")):
                return reply
            await reply.received(limit)
            with _after_an_arrival():
                hop = next_hop(hop, head.status, head.header("location"))
        raise _no_reply(f"There were more than {request.max_redirects} redirects", "EREDIRECTS")

    async def _begin(
        self, request: Request, digest_login: tuple[str, str] | None, room: Room
    ) -> aiohttp.ClientResponse:
        url = yarl.URL(request.url, encoded=True)
        seconds = request.timeout_ms / 1000 if request.timeout_ms > 0 else None
        content = await room.work_on(_size_of(request), _checked_content, request, room.payloads)
        digest = [aiohttp.DigestAuthMiddleware(*digest_login)] if digest_login else None
        with _failures_of(request):
            async with asyncio.timeout(seconds):
                proxy = await self._proxy_for(url, request.proxy)
                is_secure = url.scheme == "https" or (proxy or "").startswith("https:")
                return await self._session.request(
                    request.method,
                    url,
                    headers=sent_headers(request, content),
                    data=content,
                    allow_redirects=False,
                    proxy=proxy,
                    ssl=is_secure and request.verify_certificate and tls_context(),
                    timeout=aiohttp.ClientTimeout(sock_read=seconds),
                    middlewares=digest,
                )

    async def _proxy_for(self, url: yarl.URL, chosen: str) -> str | None:
        proxy = chosen or self._proxies.get(url.scheme)
        if not proxy or (not chosen and proxy_bypass(f"{url.host}:{url.port}")):
            return None
        # The proxy does the connecting, so the name is checked here, as far as it is known here.
        with suppress(socket.gaierror):
            for *_, (host, *_) in await asyncio.get_running_loop().getaddrinfo(url.host, url.port):
                refuse_link_local(str(host))
        return parse_url(proxy if "://" in proxy else f"http://{proxy}").href


class StreamedResponse:
    """A reply whose head has come."""

    def __init__(
        self,
        request: Request,
        response: aiohttp.ClientResponse,
        room: Room,
        domains: list[str] | None,
        was_redirected: bool,
    ) -> None:
        """`domains` are the only ones that the request's credential may be used with."""
        self._room = room
        self._request = request
        self._response = response
        self._domains = domains
        self._was_redirected = was_redirected
        self.head = head_of(response, request.url)
        self._pieces = pieces_of(response)
        self._size = 0
        self._tail = b""

    async def received(self, limit: Limit) -> Response:
        head, response = self.head, self._response
        announced = 0 if response.method == "HEAD" else response.content_length or 0
        arrival = _after_an_arrival() if self._was_redirected else nullcontext()
        with arrival, _failures_of(self._request):
            async with response:
                body = await body_of(
                    head, announced, self._pieces, limit(head), self._room.payloads
                )
        whole = Response(head, body)
        if self._domains is not None:
            await self._confine_echoes(whole, self._domains)
        return whole

    async def whole(self) -> Response:
        """In memory, and with its encoding worked out."""
        response = await self.received(text_limit)
        return await self._room.work_on(response.size, with_encoding, response)

    async def piece(self) -> bytes:
        """Empty at the end."""
        with _failures_of(self._request):
            piece = await anext(self._pieces, b"")
        self._size += len(piece)
        if self._size > MAX_REPLY_BYTES:
            raise TooLarge(f"The reply is larger than {MAX_REPLY_BYTES:,} bytes", self.head)
        if self._domains is not None:
            # With the end of the pieces before it, since a secret may lie across two.
            longest = self._room.payloads.secrets.longest_spelling
            self._tail = self._tail[max(len(self._tail) - longest, 0) :] + piece
            await self._confine_echoes(Response(self.head, self._tail), self._domains)
        return piece

    async def _confine_echoes(self, response: Response, domains: list[str]) -> None:
        room, sent = self._room, self._request
        size = response.size + _size_of(sent)
        await room.work_on(size, confine_echoes, sent, response, domains, room.payloads)

    def close(self) -> None:
        self._response.close()


def _size_of(request: Request) -> int:
    return request.file_bytes + rough_size(request.body) if request.body else 0


def _checked_content(request: Request, payloads: Payloads) -> aiohttp.Payload | None:
    sizes = inspect_request(request, payloads)
    return content_of(request.body, sizes, payloads) if request.body else None


@contextmanager
def _after_an_arrival() -> Generator[None]:
    """The server that sent a redirect may have acted, whatever goes wrong in following it."""
    try:
        yield
    except NodeError as error:
        raise Unanswered.of(error.failure) from None


@contextmanager
def _failures_of(request: Request) -> Generator[None]:
    try:
        yield
    except (aiohttp.ClientError, BadCompression, OSError, ValueError) as error:
        if isinstance(unread := error.__cause__, UnreadFile):
            raise unread.error from None
        host = yarl.URL(request.url, encoded=True).host
        if isinstance(error, TimeoutError):
            silence = f"{request.timeout_ms:g} ms"
            raise _no_reply(f"{host} did not answer in {silence}", "ETIMEDOUT") from None
        cause, code = _describe(error)
        failure = _no_reply(f"The request to {host} failed: {cause}", code)
        was_not_sent = isinstance(
            error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError | ValueError
        )
        raise (NodeError.of(failure.failure) if was_not_sent else failure) from None


def _describe(error: Exception) -> tuple[str, str]:
    """In words and as a code, without aiohttp's own text where that quotes a URL."""
    match error:
        case aiohttp.ClientSSLError():
            return f"its certificate or TLS set-up was not accepted ({error.__cause__})", "ETLS"
        case aiohttp.ClientConnectorDNSError():
            return f"the name {error.host} was not found", "ENOTFOUND"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status} {decode_escaped(error.message)}", "EPROXY"
        case aiohttp.ClientResponseError():
            return "the reply is not valid HTTP", "EPROTO"
        case aiohttp.ServerDisconnectedError() | aiohttp.ClientPayloadError():
            return "the reply was cut short", "ECONNRESET"
        case BadCompression():
            return f"the reply cannot be decoded: {error}", "ECONNRESET"
        case OSError(errno=int(number)):
            return str(error.strerror), errno.errorcode.get(number, "EIO")
        case _:
            return str(error), "EIO"


def _no_reply(message: str, code: str) -> NodeError:
    return Unanswered(message, details={"code": code})
