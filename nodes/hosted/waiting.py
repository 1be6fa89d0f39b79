"""Send and Wait for Response, and any other operation that waits for a request."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import structs

from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.workflow import Node
from ..builtin.web.forms.exchange import before_the_wait, exchange
from ..builtin.web.forms.fields import Definition, Field
from ..builtin.web.forms.page import SUBMIT, Page
from ..builtin.web.listening import Listener, Response, Taken, WebRequest
from ..builtin.web.paths import callback_route
from ..sdk.context import Context
from ..sdk.errors import NodeError, UnsupportedError
from ..sdk.items import Item, Outputs
from ..sdk.moments import iso
from ..sdk.node_type import NodeType
from ..sdk.parameters import Fields, Parameters
from ..sdk.values import JsonObject
from .buttons import App, Buttons, app_that_answers
from .catalog import description_of
from .choices import Choices
from .receiving import receive

SEND_AND_WAIT = "sendAndWait"


class _FormOptions(Fields, frozen=True):
    response_form_title: str = ""
    response_form_description: str = ""
    response_form_button_label: str = ""
    response_form_custom_css: str = ""


class _Question(Fields, frozen=True):
    message: str = ""
    response_type: str = "approval"
    options: _FormOptions = _FormOptions()


def resource_that_waits(node: Node) -> JsonObject:
    """The choice of a resource under which the node has Send and Wait, if it needs one."""
    for choice in description_of(node).choices:
        if choice.name == "operation" and SEND_AND_WAIT in (choice.options or ()):
            return {"resource": shown[0]} if (shown := choice.show.get("resource")) else {}
    raise UnsupportedError(f"{node.type} cannot send a message and wait")


class MayWait(NodeType, Listener):
    """The node itself judges an approval. A form is stepfold's, as n8n's is not in the package."""

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._choices = choices = Choices(node)
        operation = str(choices.values.get("operation"))
        self._question = (
            Parameters(_Question, node.parameters) if operation == SEND_AND_WAIT else None
        )
        self._app: App | None = app_that_answers(node.parameters) if self._question else None
        self.has_own_address = self._question is not None
        may_wait = "wait" in operation.lower()
        self._webhooks = {
            w.method: w for w in choices.description.webhooks if w.resumes and may_wait
        }
        suffix = quote(node.id or "", safe="") if self._question else ""
        self.callback_routes = [
            callback_route(method, "webhook", suffix) for method in self._webhooks
        ]
        self._is_form = choices.values.get("responseType") not in (None, "approval")
        if self._question and not self._is_form:
            self.link_queries = {"approve": "approved=true&", "decline": "approved=false&"}

    async def _await_response(self, context: Context, until: Millis | None) -> Outputs:
        """If the time runs out, the items are passed on."""
        if not (self.callback_routes or until):
            raise NodeError("The node waits for a request that stepfold cannot bring to it")
        details = await self._page(context)
        if details is None and self._app:
            details = Buttons.of(context, self._app)
        return await self.await_callback(context, until, details)

    async def take_over(self, context: Context) -> object:
        if self._app and not self._is_form:
            raise Refusal(f"the buttons that n8n has sent to {self._app.title()} lead only to n8n")
        return await (self._page(context) if self.callback_routes else super().take_over(context))

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        context.node = self.node  # as a tool, it has another type and other parameters
        if details is not None and Buttons.among(details) is None:
            taken = await exchange(context, request, msgspec.convert(details, Page))
            if isinstance(taken, Response):
                return taken
            return structs.replace(taken, items=_as_response(context, taken.items))
        if await self._page(context) is None:
            name = self._webhooks[request.method].name
            return await receive(context, self._choices.credential_types, name, request, "")
        return before_the_wait(request)

    async def _page(self, context: Context) -> Page | None:
        if self._question is None or not self._is_form:
            return None
        question = await self._question.for_item(context)
        if question.response_type == "customForm":
            fields = await Definition(self.node).fields(context)
        elif question.response_type == "freeText":
            fields = [Field("textarea", "Response", "text", required_field=True)]
        else:
            return None
        options = question.options
        return Page(
            options.response_form_title,
            (options.response_form_description or question.message).replace("\\n", "\n"),
            fields,
            "nothing",
            options.response_form_button_label or SUBMIT,
            options.response_form_custom_css,
            turn=sha256(context.host.seed.encode()).hexdigest()[:16],
        )


def _as_response(context: Context, items: Sequence[Item]) -> list[Item]:
    (item,) = items
    answers: JsonObject = {
        name: value for name, value in item.json.items() if name not in ("submittedAt", "formMode")
    }
    answers["respondedAt"] = iso(context.host.now())
    return [Item({"data": answers}, binary=item.binary)]
