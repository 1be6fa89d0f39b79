"""A page at `$execution.resumeFormUrl`, for which a run waits."""

from collections.abc import Awaitable, Callable
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import structs

from .....engine.data import Millis
from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.items import Outputs
from ..guard import Guard
from ..intake import option
from ..listening import Listener, Response, Taken, WebRequest
from ..paths import callback_route, fixed_text
from .exchange import before_the_wait, exchange, follow_up
from .page import Page
from .rendering import lead_on
from .sequence import is_next_page


class AwaitedPage(Listener):
    def __init__(self, node: Node, page: Callable[[Context], Awaitable[Page]]) -> None:
        self._page = page
        self.guard = Guard(node.parameters, "incomingAuthentication")
        self._suffix = fixed_text(option(node, "webhookSuffix"), "webhookSuffix").strip("/")
        self.callback_routes = [callback_route(m, "form", self._suffix) for m in ("GET", "POST")]

    async def details(self, context: Context) -> Page:
        page = await self._page(context)
        return structs.replace(page, turn=sha256(context.host.seed.encode()).hexdigest()[:16])

    async def wait(self, context: Context, until: Millis | None) -> Outputs:
        """Also sends on to the page whoever has just answered the one before."""
        page = await self.details(context)
        if is_next_page(context.run, context.node):
            await context.host.step.reply(lead_on(self._suffix), with_wait=True)
        return await self.await_callback(context, until, page)

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        await self.guard.admit(context, request)
        if details is not None:
            return await exchange(context, request, msgspec.convert(details, Page))
        return before_the_wait(request)

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken:
        await self.guard.admit(context, request)
        return follow_up(msgspec.convert(details, Page))
