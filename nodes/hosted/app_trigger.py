"""A hosted trigger that an app calls, once it has been told where."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from ...engine.workflow import Node
from ..builtin.triggers.registered import Registered
from ..builtin.triggers.trigger import Route
from ..builtin.web.listening import Listener, Response, Taken, WebRequest
from ..builtin.web.paths import fixed_text, method_of, trigger_path
from ..sdk.context import Context
from .choices import HostedTrigger
from .job import HostJob
from .receiving import receive


class AppTrigger(HostedTrigger, Registered, Listener):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._webhooks = {
            each.name: (method_of(each.method), fixed_text(each.path, "the webhook's path"))
            for each in self._choices.description.webhooks
        }

    def routes(self, workflow_id: str) -> Sequence[Route]:
        prefix = f"{self.node.webhook_id}/" if self.node.webhook_id else ""
        return [
            Route(method, trigger_path("webhook", self.node, workflow_id, prefix + path))
            for method, path in self._webhooks.values()
        ]

    async def register(self, context: Context, base_url: str) -> None:
        await self._tell_app(context, "register", base_url)

    async def unregister(self, context: Context, base_url: str) -> None:
        await self._tell_app(context, "unregister", base_url)

    async def _tell_app(self, context: Context, task: str, base_url: str) -> None:
        await HostJob(context, self._choices.credential_types).run(
            task, type(None), base_url=base_url
        )

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        routes = zip(self._webhooks, self.routes(context.run.workflow.id), strict=True)
        name, path = next(
            (name, route.path)
            for name, route in routes
            if route.method == request.method and request.url.endswith(unquote(route.path))
        )
        base_url = request.url.rsplit("/", path.count("/"))[0]
        return await receive(context, self._choices.credential_types, name, request, base_url)
