"""Form Trigger."""

from collections.abc import Sequence
from typing import Any

from msgspec import structs

from .....engine.workflow import Node
from ....sdk.context import Context
from ....sdk.values import JsonObject, Value, is_array, is_object, to_text
from ...triggers.trigger import Route, Trigger
from ..guard import Guard
from ..intake import option
from ..listening import Listener, Response, Taken, WebRequest
from ..paths import fixed_text, trigger_path
from ..webhook import check_responder
from .exchange import exchange, follow_up, inquiry
from .layout import edition_of
from .rendering import SENT
from .sequence import has_next_page
from .standalone import Standalone

QUERY = "formQueryParameters"


class FormTrigger(Trigger, Listener):
    """Shows a form at `/form/PATH`, and starts a run with each submission as its item."""

    title = "Form Trigger"
    versions = (1, 2, 2.1, 2.2, 2.3, 2.4, 2.5, 2.6)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._form = Standalone(node)
        self._given = self._form.given
        self._edition = edition_of(node)
        self._guard = Guard(node.parameters, "authentication")
        self.callers_credential_type = self._guard.credential_type
        path = option(node, "path") if node.version >= 2.2 else node.parameters.get("path")
        self._path = fixed_text(path, "path")

    def routes(self, workflow_id: str) -> Sequence[Route]:
        if self.node.version == 1:
            path = trigger_path("webhook", self.node, workflow_id, f"{self._path}/n8n-form")
        else:
            path = trigger_path("form", self.node, workflow_id, self._path)
        return [Route("GET", path), Route("POST", path)]

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        caller = await self._guard.admit(context, request)
        given, workflow = await self._given.for_item(context), context.run.workflow
        if given.response_mode == "responseNode" and not has_next_page(workflow, self.node.name):
            check_responder(workflow, self.node.name)
        page = await self._form.page(context, given)
        facts: JsonObject = {"headers": caller["headers"]} if given.options.show_headers else {}
        if query := {name: each for name, each in request.query.items() if name != SENT}:
            facts[QUERY] = query
        page = structs.replace(page, prefill=prefill_from(query), edition=self._edition)
        if request.method == "GET" and SENT in request.query:
            return inquiry(page, to_text(request.query[SENT]))
        return await exchange(context, request, page, facts)

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken:
        """As for any later page, the signature in the address stands in for the guard."""
        return follow_up(await self._form.page(context))


def prefill_from(query: Value) -> dict[str, list[str]]:
    return {
        name: [*map(to_text, value)] if is_array(value) else [to_text(value)]
        for name, value in (query.items() if is_object(query) else ())
    }
