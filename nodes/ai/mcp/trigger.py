"""MCP Server Trigger."""

from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from ....engine.workflow import Node
from ...builtin.triggers.trigger import Route, Trigger
from ...builtin.web import bodies
from ...builtin.web.guard import Guard
from ...builtin.web.listening import Listener, Progress, Rejection, Response, Taken, WebRequest
from ...builtin.web.paths import fixed_text, trigger_path
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item, Outputs
from ...sdk.parameters import Fields, Parameters
from ...sdk.values import JsonObject, to_text
from ..messages import ToolCall
from ..tools.tool import tool_name
from ..tools.toolbox import Toolbox
from . import rpc
from .messages import Listed, Result, own_version
from .streams import ACCEPTED, Streams

Deliver = Callable[[JsonObject], Response]


class About(Fields, frozen=True):
    instructions: str = ""


class Wanted(Struct, frozen=True, rename="camel"):
    tool_name: str
    arguments: JsonObject = {}


class Calling(Struct, frozen=True, rename="camel"):
    """The trigger's item."""

    mcp_tool_call: Wanted
    mcp_message_id: str = ""


class McpTrigger(Trigger, Listener):
    """Offers the tools that are attached to it at `/mcp/PATH`. Each call of one is a run."""

    title = "MCP Server Trigger"
    versions = (1, 1.1, 2, 2.1)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        self._path = fixed_text(node.parameters.get("path"), "path")
        self._guard = Guard(node.parameters, "authentication")
        self.callers_credential_type = self._guard.credential_type
        self._about = Parameters(About, node.parameters)
        self._stream_suffix, self._post_suffix = (
            ("/sse", "/messages") if node.version < 2 else ("", "")
        )

    def routes(self, workflow_id: str) -> Sequence[Route]:
        path = trigger_path("mcp", self.node, workflow_id, self._path)
        return [Route("GET", path + self._stream_suffix), Route("POST", path + self._post_suffix)]

    async def run(self, context: Context) -> Outputs:
        try:
            calling = msgspec.convert(context.items[0].json, Calling)
        except msgspec.ValidationError as error:
            raise NodeError(f"The item does not name a tool to call: {error}") from None
        wanted, toolbox = calling.mcp_tool_call, await Toolbox.of(context, 0)
        call = ToolCall(calling.mcp_message_id, wanted.tool_name, wanted.arguments)
        (made,) = await toolbox.call([call])
        result = Result([{"type": "text", "text": made.text}], is_error=made.error is not None)
        await context.host.step.reply(Response(msgspec.to_builtins(result)))
        return [await context.unopened()]

    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        _refuse_other_sites(request)
        caller = await self._guard.admit(context, request)
        streams, path = context.host.resources.get(Streams), urlsplit(request.url).path
        if request.method == "GET":
            # Only a client of streamable HTTP has a version by now, and it is sent nothing unasked.
            if "mcp-protocol-version" in request.headers:
                raise Rejection(405, "This server sends only answers", {"allow": "POST"})
            return streams.open(path.removesuffix(self._stream_suffix) + self._post_suffix)

        session = request.query.get("sessionId")
        deliver: Deliver = streams.find(path, to_text(session)).send if session else Response
        if bodies.content_type(request).name != "application/json":
            raise Rejection(415, "A message must be sent as application/json")
        try:
            message = msgspec.convert(await bodies.parsed(context, request), rpc.Message)
        except msgspec.ValidationError as error:
            return Response(
                rpc.error(rpc.INVALID_REQUEST, f"Not one JSON-RPC message: {error}"), 400
            )
        if not message.wants_answer:
            return ACCEPTED
        if message.method == "tools/call":
            return await self._taking(context, message, caller, deliver)
        return deliver(await self._answer(context, message))

    async def _answer(self, context: Context, message: rpc.Message) -> JsonObject:
        match message.method:
            case "initialize":
                asked, known = message.given.protocol_version, rpc.PROTOCOL_VERSIONS
                server: JsonObject = {
                    "protocolVersion": asked if asked in known else known[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": tool_name(self.node.name), "version": own_version()},
                }
                text = (await self._about.for_item(context)).instructions
                return message.result(server | ({"instructions": text} if text else {}))
            case "ping":
                return message.result({})
            case "tools/list":
                definitions = (await Toolbox.of(context, 0)).definitions
                tools = [Listed(each.name, each.description, each.schema) for each in definitions]
                return message.result({"tools": msgspec.to_builtins(tools)})
            case other:
                return message.error(rpc.METHOD_NOT_FOUND, f"There is no method {other!r}")

    async def _taking(
        self, context: Context, message: rpc.Message, caller: JsonObject, deliver: Deliver
    ) -> Taken | Response:
        name = message.given.name
        if all(each.name != name for each in (await Toolbox.of(context, 0)).definitions):
            return deliver(message.error(rpc.INVALID_PARAMS, f"There is no tool named {name!r}"))

        def respond(progress: Progress) -> Response:
            if progress.reply is None:
                return deliver(message.error(rpc.INTERNAL_ERROR, "The run ended with no result"))
            return deliver(message.result(progress.reply.body))

        calling = Calling(Wanted(name, message.given.arguments or {}), str(message.id))
        json = msgspec.to_builtins(calling) | (caller if self.node.version >= 2.1 else {})
        return Taken([Item(json)], "reply", respond, outwaits=lambda _: True)


def _refuse_other_sites(request: WebRequest) -> None:
    """The protocol requires it, or any page could call the tools of a server on localhost."""
    own = urlsplit(request.url)
    if request.headers.get("origin") not in (None, f"{own.scheme}://{own.netloc}"):
        raise Rejection(403, "Pages of other sites may not call this server")
