import re
from typing import Annotated, Literal

from msgspec import UNSET, field

from ....engine.workflow import Node, Ports
from ...sdk.attachments import file_of
from ...sdk.context import Context
from ...sdk.conversion import convert
from ...sdk.errors import NodeError
from ...sdk.items import File, Item, Outputs
from ...sdk.json_input import json_or
from ...sdk.node_type import REPLY, NodeType
from ...sdk.parameters import Fields, Options, Parameters, When
from ...sdk.paths import set_field
from ...sdk.threads import in_thread_if
from ...sdk.values import UNDEFINED, JsonObject, Value, is_object, is_truthy, stringify, to_json
from ..files.contents import failed_as_one
from . import tokens
from .listening import Response, Stored
from .replying import AS_JSON, Headers, checked_status

_EXAMPLE = '{"myField": "value"}'
"""What the editor offers, and so leaves out of the file."""

_SCHEME_OR_PATH = re.compile(r"/|[a-z][a-z0-9+.-]*:(?!\d)", re.IGNORECASE)
_LISTENERS = ("webhook", "formTrigger", "chatTrigger", "wait")
_FILE = When(respond_with="binary")

Kind = Literal[
    "allIncomingItems", "binary", "firstIncomingItem", "json", "jwt", "noData", "redirect", "text"
]


class RespondOptions(Options, frozen=True):
    response_code: int = 0
    response_headers: Headers = Headers()
    response_key: str = ""
    enable_streaming: bool = True


class Given(Fields, frozen=True):
    respond_with: Kind = "firstIncomingItem"
    response_body: Annotated[Value, When(respond_with=("json", "text"))] = UNDEFINED
    payload: Annotated[Value, When(respond_with="jwt")] = _EXAMPLE
    url: Annotated[str, When(respond_with="redirect")] = field(default="", name="redirectURL")
    response_data_source: Annotated[Literal["automatically", "set"], _FILE] = "automatically"
    input_field_name: Annotated[str, _FILE] = "data"
    options: RespondOptions = RespondOptions()


class RespondToWebhook(NodeType):
    """Answers the caller of a Webhook, Form Trigger or Wait, and passes its items on.

    The answer is on disk before it is sent. Unless streamed, only the first reaches the caller.
    """

    title = "Respond to Webhook"
    versions = (1, 1.1, 1.2, 1.3, 1.4, 1.5)
    changes_state = (REPLY,)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._given = Parameters(Given, node.parameters)
        if node.parameters.get("respondWith") == "jwt":
            self.credential_type = tokens.CREDENTIAL
        is_all = node.parameters.get("respondWith") == "allIncomingItems"
        self.needs_items = not (is_all and self._can_name_its_input)

    @classmethod
    def ports(cls, node: Node) -> Ports:
        is_asked = node.version >= 1.4 and is_truthy(node.parameters.get("enableResponseOutput"))
        return Ports(outputs=2 if node.version == 1.3 or is_asked else 1)

    async def run(self, context: Context) -> Outputs:
        try:
            response = await self._response(context)
        except NodeError as error:
            return [[failed_as_one(context, error)]]
        await context.host.step.reply(response)
        if self.node.ports.outputs == 1:
            return [await context.unopened()]
        body = {} if response.body is UNSET else {"body": response.body}
        shown = body | {"headers": response.headers, "statusCode": response.status}
        return [context.items, [Item({"response": shown})]]

    async def _response(self, context: Context) -> Response:
        self._check_caller(context)
        given = await self._given.for_item(context)
        kind, options = given.respond_with, given.options
        status = checked_status(options.response_code or (307 if kind == "redirect" else 200))
        headers = options.response_headers.by_name()
        if kind == "redirect":
            if not (location := given.url):
                raise NodeError("There is no URL to redirect to")
            location = location if _SCHEME_OR_PATH.match(location) else f"https://{location}"
            return Response(UNSET, status, headers | {"location": location})
        if kind == "binary":
            file = _file(context.items[0], given)
            return Response(UNSET, status, {"content-type": file.mime_type} | headers, file.payload)
        key = options.response_key
        chunks = "elements" if kind == "allIncomingItems" and not key else "whole"
        if self.node.version < 1.5 or not options.enable_streaming:
            chunks = "none"
        if kind == "allIncomingItems" and context.is_large and self._can_name_its_input:
            parts = _stored_under(key, Stored(context.fed[0].items))
            return Response(UNSET, status, AS_JSON | headers, chunks=chunks, parts=parts)
        body = self._content(context, given)
        body = UNSET if body is UNDEFINED else await in_thread_if(context.is_large, to_json, body)
        return Response(body, status, headers, chunks=chunks)

    @property
    def _can_name_its_input(self) -> bool:
        """A long list is not copied into the reply, unless the second output shows that copy."""
        return self.node.ports.outputs == 1 and not self.node.execute_once

    def _check_caller(self, context: Context) -> None:
        workflow = context.run.workflow
        before = (workflow.nodes[name].type for name in workflow.ancestors(self.node.name))
        if self.node.version >= 1.1 and not any(
            kind.rpartition(".")[2] in _LISTENERS for kind in before
        ):
            raise NodeError("No Webhook, Form Trigger, Chat Trigger or Wait comes before this node")

    def _content(self, context: Context, given: Given) -> Value:
        kind, key = given.respond_with, given.options.response_key
        match kind:
            case "allIncomingItems":
                return _under(key, [item.json for item in context.items])
            case "firstIncomingItem":
                return _under(key, context.items[0].json)
            case "json" | "text":
                body = given.response_body
                if "responseBody" not in self.node.parameters:
                    body = _EXAMPLE if kind == "json" else ""
                return _as_json(body) if kind == "json" else body
            case "jwt":
                claims = to_json(convert(given.payload, "object", "The payload"))
                if not is_object(claims):
                    raise NodeError("The payload must be an object")
                claims.setdefault("iat", context.host.now() // 1000)
                credential = context.host.credentials.get(self.node, tokens.CREDENTIAL)
                return {"token": tokens.signed(claims, credential)}
            case _:
                return UNDEFINED


def _file(item: Item, given: Given) -> File:
    if given.response_data_source == "set":
        return file_of(item, given.input_field_name)
    return file_of(item, next(iter(item.binary or ()), "data"))


def _under(key: str, value: Value) -> Value:
    if not key:
        return value
    holder: JsonObject = {}
    set_field(holder, key, value)
    return holder


def _stored_under(key: str, stored: Stored) -> list[str | Stored]:
    """The text of `_under`. Its last `true` is the value, since all keys come before that."""
    before, _, after = stringify(_under(key, True)).rpartition("true")
    return [part for part in (before, stored, after) if part]


def _as_json(body: Value) -> Value:
    if not is_truthy(body):
        return UNDEFINED
    if isinstance(body, str) and (body := json_or(body)) is UNDEFINED:
        raise NodeError("The response body is not JSON")
    return body
