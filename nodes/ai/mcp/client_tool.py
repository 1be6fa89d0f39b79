"""MCP Client Tool."""

import re
from collections.abc import Awaitable, Callable, Sequence
from operator import attrgetter
from typing import Any, Literal

from ....engine.workflow import Node
from ...http.credential import Credential
from ...sdk.call_policy import READS, CallPolicy
from ...sdk.context import Context
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Options, Parameters, fixed_choice
from ...sdk.values import JsonObject, Value, is_object, stringify
from ..extra import load, require_extra
from ..messages import ToolCall, ToolDefinition
from ..tools.tool import MAX_NAME_LENGTH, Tool, tool_name
from .messages import Calling, Endpoint, Listed, Listing, Result, TransportName

_CREDENTIALS = {
    "bearerAuth": "httpBearerAuth",
    "headerAuth": "httpHeaderAuth",
    "mcpOAuth2Api": "mcpOAuth2Api",
    "multipleHeadersAuth": "httpMultipleHeadersAuth",
}


class Limits(Options, frozen=True):
    timeout: float = 60_000


class Server(Fields, frozen=True):
    sse_endpoint: str = ""
    endpoint_url: str = ""
    server_transport: TransportName | None = None
    options: Limits = Limits()


class Choice(Fields, frozen=True):
    include: Literal["all", "selected", "except"] = "all"
    include_tools: list[str] = []
    exclude_tools: list[str] = []

    def admits(self, name: str) -> bool:
        if self.include == "selected" and self.include_tools:
            return name in self.include_tools
        return self.include != "except" or name not in self.exclude_tools


class McpClientTool(Tool):
    """Offers the tools of an MCP server, over streamable HTTP or SSE.

    The list of tools and each call are recorded, and a run's calls share one session.
    """

    title = "MCP Client Tool"
    versions = (1, 1.1, 1.2, 1.3, 1.4)

    def __init__(self, node: Node) -> None:
        super().__init__(node)
        require_extra("mcp")
        scheme = fixed_choice(node.parameters, "authentication", "none", _CREDENTIALS)
        self.credential_type = _CREDENTIALS.get(scheme)
        self.required_fields = ("sseEndpoint" if node.version < 1.1 else "endpointUrl",)
        self._server = Parameters(Server, node.parameters)
        self._choice = Parameters(Choice, node.parameters)

    async def definitions(self, context: Context, index: int) -> Sequence[ToolDefinition]:
        request = Listing(await self._endpoint(context, index))
        send = await self._sender(context, index)
        listed = await context.host.call(
            index, "mcp list", request, send, list[Listed], bool, policy=READS, by=self.node.name
        )
        choice = await self._choice.for_item(context, index)
        if not (chosen := [each for each in listed if choice.admits(each.name)]):
            names = ", ".join(each.name for each in listed) or "none"
            raise NodeError(f"{self.node.name!r} has no tool to offer. Its server has: {names}")
        return [
            ToolDefinition(self._name_of(each), each.description, each.input_schema, each.name)
            for each in chosen
        ]

    async def call(self, context: Context, call: ToolCall) -> Sequence[Item]:
        request = Calling(await self._endpoint(context, 0), call.name, call.arguments)
        send = await self._sender(context, 0)
        result = await context.host.call(
            0, "mcp call", request, send, Result, _has_succeeded, policy=_CALLING
        )
        if result.is_error and self.node.version >= 1.3:
            texts = (each["text"] for each in result.content if "text" in each)
            raise NodeError(next(texts, f"The tool {call.name!r} failed"))
        json: JsonObject = {"response": result.content}
        if is_object(result.structured_content):
            json["structuredContent"] = result.structured_content
        # Before version 1.3 an error is an item, so the toolbox cannot tell that it must mask it.
        return [Item(context.host.secrets.mask(json) if result.is_error else json)]

    async def _endpoint(self, context: Context, index: int) -> Endpoint:
        given, version = await self._server.for_item(context, index), self.node.version
        if version == 1:
            return Endpoint(given.sse_endpoint, "sse", given.options.timeout)
        transport = given.server_transport or ("sse" if version < 1.2 else "httpStreamable")
        return Endpoint(given.endpoint_url, transport, given.options.timeout)

    async def _sender(
        self, context: Context, index: int
    ) -> Callable[[Listing, str], Awaitable[Any]]:
        kind = self.credential_type
        credential = await Credential.load(context, kind, index) if kind else None

        async def send(recorded: Listing, key: str) -> list[Listed] | Result:
            await load("mcp")
            from .sessions import in_session
            from .transport import Sender

            return await in_session(recorded, Sender(context, credential, key))

        return send

    def _name_of(self, tool: Listed) -> str:
        """After as much of the node's name as fits, since two servers may use one name."""
        room = max(MAX_NAME_LENGTH - len(tool.name) - 1, 0)
        prefix = re.sub(r"[^a-zA-Z0-9]", "_", self.node.name)[:room]
        return tool_name(f"{prefix}_{tool.name}" if prefix else tool.name)


def _has_succeeded(result: Result) -> bool:
    return not result.is_error


def _stand_in(_request: Calling, data: Value) -> Result:
    return Result(
        [{"type": "text", "text": "Done" if data is None else stringify(data)}], None, False
    )


_CALLING = CallPolicy[Calling, Result]("keyed", attrgetter("name"), stand_in=_stand_in)
