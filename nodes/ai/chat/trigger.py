"""Chat Trigger."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ....engine.workflow import Node
from ...builtin.triggers.trigger import Route, Trigger
from ...builtin.web.guard import Guard
from ...builtin.web.intake import allowed_origins
from ...builtin.web.listening import Listener, Response, Taken, WebRequest
from ...builtin.web.paths import trigger_path
from ...builtin.web.replying import Replying
from ...builtin.web.webhook import check_responder, fed_with
from ...sdk.context import Context
from ...sdk.parameters import Parameters
from ...sdk.values import is_truthy
from . import delivery
from .history import history
from .messages import as_stream, as_whole_reply, message_in
from .settings import Settings


class ChatTrigger(Trigger, Listener):
    """Shows a chat at `/webhook/WEBHOOK-ID/chat`, and starts a run for each message.

    Unless it is public it has no address, and takes its message from `--input`.
    """

    title = "Chat Trigger"
    versions = (1, 1.1, 1.2, 1.3, 1.4, 1.5)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._is_public = is_truthy(node.parameters.get("public"))
        self._has_page = node.parameters.get("mode", "hostedChat") == "hostedChat"
        self._settings = Parameters(Settings, node.parameters)
        self._guard = Guard(node.parameters if self._is_public else {}, "authentication")
        self.callers_credential_type = self._guard.credential_type
        self.allowed_origins = allowed_origins(node)

    def routes(self, workflow_id: str) -> Sequence[Route]:
        if not self._is_public:
            return ()
        node = self.node
        path = trigger_path("webhook", node, workflow_id, f"{node.webhook_id or ''}/chat")
        return [Route(method, path) for method in ["GET"] * self._has_page + ["POST"]]

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        await self._guard.admit(context, request)
        settings = await self._settings.for_item(context)
        if request.method == "GET":
            from .rendering import chat_page

            return chat_page(settings)

        item, workflow = await message_in(context, request), context.run.workflow
        mode = settings.response_mode
        if item.json.get("action") == "loadPreviousSession":
            match settings.options.load_previous_session:
                case "notSupported":
                    return Response({"data": []})
                case "memory":
                    said_in = partial(delivery.said_in, request, workflow, mode)
                    fed = await fed_with(context, request, item)
                    return Response({"data": await history(fed, said_in)})
                case "manually":  # a chat reads its history whole
                    mode = "lastNode" if mode == "streaming" else mode
        if settings.options.response_mode == "responseNode":
            check_responder(workflow, self.node.name)
        if delivery.HEADER in request.headers:
            return delivery.taken_from_page(request, item, workflow, mode)
        taken = Replying("responseNode" if mode == "responseNodes" else mode).taking(item, workflow)
        return (as_stream if mode == "streaming" else as_whole_reply)(taken, workflow)
