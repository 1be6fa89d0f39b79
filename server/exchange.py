"""One request of an outside caller and its reply, between aiohttp's terms and a node's."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler
from msgspec import structs

from ..nodes.builtin.web.bodies import query_of
from ..nodes.builtin.web.forms.rendering import notice
from ..nodes.builtin.web.listening import Listener, Rejection, Response, WebRequest, is_browser
from ..nodes.builtin.web.paths import METHODS
from ..nodes.builtin.web.reply_bytes import names_much_data, pieces_of_reply, plain_body
from ..nodes.sdk.host import Payloads
from ..nodes.sdk.threads import MANY_BYTES, in_thread_if
from ..scheduler import Runtime
from ..store.interface import OutOfReach, StoreError
from .bodies import Bodies, IncomingBody
from .sending import send

PREFLIGHT_MAX_AGE_S = 300
ROLL_CALL_S = 1

SANDBOX = (
    "sandbox allow-downloads allow-forms allow-modals allow-orientation-lock allow-pointer-lock"
    " allow-popups allow-popups-to-escape-sandbox allow-presentation allow-scripts"
    " allow-top-navigation-by-user-activation allow-top-navigation-to-custom-protocols"
)
"""Without `allow-same-origin`, a workflow's page is a stranger to the inspector and the API."""

_OURS = frozenset(("content-length", "transfer-encoding", "connection", "clear-site-data")) | {
    "strict-transport-security",
    "service-worker-allowed",
    "alt-svc",
    "nel",
}
"""Headers that frame the reply, or that would reach beyond it to the whole origin."""
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")

_NOT_THERE = "It has been closed, or the address is wrong. Ask whoever gave you the address."

logger = logging.getLogger("stepfold")


class Callers:
    """Those of one server. A handler is not canceled when its caller hangs up, since a caller that
    sends a request and leaves at once still means it."""

    def __init__(self, runtime: Runtime, bodies: Bodies) -> None:
        self.runtime = runtime
        self.bodies = bodies
        self.waiting: dict[asyncio.Timeout, web.Request] = {}

    async def forget_the_gone(self) -> None:
        while True:
            await asyncio.sleep(ROLL_CALL_S)
            self._release([key for key, each in self.waiting.items() if each.transport is None])

    async def release_all(self) -> None:
        """They will be told that their runs are stored, so a commit comes first."""
        waiting = list(self.waiting)
        with suppress(StoreError):
            if waiting:
                await self.runtime.flush()
            self._release(waiting)

    def _release(self, chosen: list[asyncio.Timeout]) -> None:
        for patience in chosen:
            if self.waiting.pop(patience, None) is not None and not patience.expired():
                patience.reschedule(0)


class Exchange:
    def __init__(self, incoming: web.Request, callers: Callers) -> None:
        self.incoming = incoming
        self.runtime = callers.runtime
        self.method = incoming.method
        self.query = incoming.rel_url.raw_query_string
        self.headers = _headers_of(incoming)
        self.body = IncomingBody(callers.bodies, incoming, callers.bodies.max_upload_bytes)
        self.reply_headers: dict[str, str] = {}
        self._callers = callers

    @asynccontextmanager
    async def waiting(self, limit_s: float | None = None) -> AsyncGenerator[None]:
        """Leaves the block early if the caller or the store has gone, or the server stops."""
        with suppress(TimeoutError, ConnectionError, OutOfReach):
            async with asyncio.timeout(limit_s) as patience:
                self._callers.waiting[patience] = self.incoming
                try:
                    yield
                finally:
                    self._callers.waiting.pop(patience, None)

    async def request(self, url: str, params: dict[str, str], raw_query: str) -> WebRequest:
        query, address = await query_of(raw_query), self._address()
        return WebRequest(self.method, self.headers, query, address, self.body, url, params)

    def allow_origin(self, listeners: Mapping[str, Listener]) -> None:
        """Tells a browser what it may do at this address. The listeners are by method."""
        if (origin := self.headers.get("origin")) is None:
            return
        reply, method = self.reply_headers, self.method
        reply["access-control-allow-methods"] = ", ".join([hdrs.METH_OPTIONS, *sorted(listeners)])
        reply["vary"] = "Origin"
        if method == hdrs.METH_OPTIONS:
            if (method := self.headers.get("access-control-request-method")) is None:
                return
            reply["access-control-max-age"] = str(PREFLIGHT_MAX_AGE_S)
            if asked := self.headers.get("access-control-request-headers"):
                reply["access-control-allow-headers"] = asked
        allowed = listeners[method].allowed_origins if method in listeners else ("*",)
        is_allowed = "*" in allowed or origin in allowed
        reply["access-control-allow-origin"] = origin if is_allowed else allowed[0]

    def reply(self, response: Response) -> web.Response:
        """For a small one that names no data of a run."""
        return web.Response(
            body=plain_body(response), status=response.status, headers=self._head(response)
        )

    async def reply_from(
        self, payloads: Payloads, response: Response, *, is_large: bool = False
    ) -> web.StreamResponse:
        """Even a large one has a Content-Length, as it has in n8n."""
        pieces, headers = pieces_of_reply(response, payloads), self._head(response)
        if not names_much_data(response, payloads):
            body = await in_thread_if(is_large, b"".join, pieces)
            return web.Response(body=body, status=response.status, headers=headers)

        def measure() -> int:
            if response.file is not None:
                return payloads.exact_size(response.file)
            return sum(map(len, pieces_of_reply(response, payloads)))

        # Anything but a file is measured by making it all, so it is made just once if it can be.
        ahead = MANY_BYTES if response.file else 16 * MANY_BYTES
        return await send(self.incoming, response.status, headers, pieces, measure, ahead)

    async def stream(self, head: Response) -> web.StreamResponse:
        stream = web.StreamResponse(status=head.status, headers=self._head(head))
        await stream.prepare(self.incoming)
        return stream

    def _head(self, response: Response) -> list[tuple[str, str]]:
        headers = dict(self.reply_headers)
        for name, value in response.headers.items():
            if name not in _OURS and _HEADER_NAME.fullmatch(name) and not _CONTROL.search(value):
                headers[name] = value
            else:
                logger.warning("A reply to %r leaves out the header %r", self.incoming.path, name)
        if response.file is None and response.status != 204:
            usual = "text/html" if isinstance(response.body, str) else "application/json"
            kind = headers.get("content-type", usual)
            headers["content-type"] = kind if "charset" in kind else f"{kind}; charset=utf-8"
        if not response.is_sandboxed:
            return [*headers.items()]
        # A browser obeys every policy that it is sent, so a workflow's own can only add to this.
        return [*headers.items(), ("content-security-policy", SANDBOX)]

    def _address(self) -> str:
        """Each proxy adds its own caller, so only so many entries from the end can be trusted."""
        hops = self.runtime.settings.proxy_hops
        if not (forwarded := hops and self.headers.get("x-forwarded-for")):
            return self.incoming.remote or ""
        return forwarded.split(",")[-hops:][0].strip()


def handler_for(
    callers: Callers, answer: Callable[[Exchange], Awaitable[web.StreamResponse]]
) -> Handler:
    """Gives every refusal one shape. A stranger is not told what is wrong with the server."""

    async def handle(incoming: web.Request) -> web.StreamResponse:
        exchange = Exchange(incoming, callers)
        try:
            if incoming.method not in METHODS and incoming.method != hdrs.METH_OPTIONS:
                allowed = {"allow": ", ".join(METHODS)}
                raise Rejection(405, f"No workflow can take a {incoming.method}", allowed)
            return await answer(exchange)
        except Rejection as raised:
            rejection = raised
        except StoreError as error:
            logger.debug("A request was turned away: %s", error)
            rejection = Rejection(503, "The request cannot be stored now")
        finally:
            exchange.body.close()
        status, message, headers = rejection.status, str(rejection), rejection.headers
        if is_browser(exchange.headers) and (thing := _opened_by_people(incoming.path)):
            story = _NOT_THERE if status == 404 else message
            page = notice(f"This {thing} cannot be used", story, status)
            return exchange.reply(structs.replace(page, headers=page.headers | headers))
        return exchange.reply(Response({"code": status, "message": message}, status, headers))

    return handle


def _opened_by_people(path: str) -> str | None:
    """What a person would call the address, if it is of a kind that is given to people."""
    if path.startswith("/form") or path.endswith("/n8n-form"):
        return "form"
    return "link" if path.startswith("/webhook-waiting/") else None


def _headers_of(incoming: web.Request) -> dict[str, str]:
    """As Node reads them: in Latin-1, and with a repeated one as a single list."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in incoming.raw_headers:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        if name in headers:
            value = f"{headers[name]}{'; ' if name == 'cookie' else ', '}{value}"
        headers[name] = value
    return headers
