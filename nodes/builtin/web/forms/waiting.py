"""A page at `$execution.resumeFormUrl`, for which a run waits."""

from abc import abstractmethod
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import msgspec
from msgspec import structs

from .....engine.workflow import Node
from ....sdk.context import Context
from ...triggers.trigger import Route
from ..guard import Guard
from ..intake import option
from ..listening import Listener, Response, Taken, WebRequest
from ..paths import callback_route, fixed_text
from .exchange import before_the_wait, exchange, follow_up
from .page import Page
from .rendering import lead_on
from .sequence import is_next_page
from .standalone import Standalone


class AwaitedPage(Listener):
    def __init__(self, node: Node) -> None:
        self.guard = Guard(node.parameters, "incomingAuthentication")
        self._suffix = fixed_text(option(node, "webhookSuffix"), "webhookSuffix").strip("/")

    @abstractmethod
    async def page(self, context: Context) -> Page: ...

    def callback_routes(self) -> Sequence[Route]:
        return [callback_route(method, "form", self._suffix) for method in ("GET", "POST")]

    async def details(self, context: Context) -> Page:
        """Also sends on to it whoever has just answered the page before."""
        page = await self.take_over(context)
        if is_next_page(context.run, context.node):
            await context.host.step.reply(lead_on(self._suffix), with_wait=True)
        return page

    async def take_over(self, context: Context) -> Page:
        page = await self.page(context)
        return structs.replace(page, turn=sha256(context.host.seed.encode()).hexdigest()[:16])

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        await self.guard.admit(context, request)
        if details is not None:
            return await exchange(context, request, msgspec.convert(details, Page))
        return before_the_wait(request)

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken:
        await self.guard.admit(context, request)
        return follow_up(msgspec.convert(details, Page))


class FormWait(AwaitedPage):
    """A Wait's side of its form."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._form = Standalone(node)

    async def page(self, context: Context) -> Page:
        return await self._form.page(context, await self._form.given.for_item(context))
