"""How a webhook answers its caller, by its response mode."""

from functools import partial
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Struct

from ....engine.data import NO_ITEMS
from ....engine.workflow import Node, NodeName, Workflow
from ...sdk.errors import NodeError
from ...sdk.items import Item
from ...sdk.parameters import Fields, Inside
from ...sdk.paths import get_field
from ...sdk.values import UNDEFINED, Value, is_truthy, to_json
from .listening import Awaits, Progress, Response, Stored, Taken
from .streaming import Stream

Mode = Literal["onReceived", "lastNode", "responseNode", "streaming"]
LastNodeData = Literal["allEntries", "firstEntryJson", "firstEntryBinary", "noData"]

AWAITS: dict[Mode, Awaits] = {
    "onReceived": "nothing",
    "lastNode": "end",
    "responseNode": "reply",
    "streaming": "replies",
}
STARTED = {"message": "Workflow was started"}
FAILED = Response({"message": "Error in workflow"}, 500)
AS_JSON = {"content-type": "application/json"}


class Header(Fields, frozen=True):
    name: str = ""
    value: str = ""


class Headers(Fields, frozen=True):
    entries: list[Header] = []

    def by_name(self) -> dict[str, str]:
        return {each.name.lower(): each.value for each in self.entries if each.name}


class CodeChoice(Fields, frozen=True):
    response_code: str = "200"
    """A number, or `customCode`."""
    custom_code: int = 200

    @property
    def code(self) -> int:
        chosen = self.response_code
        return int(chosen) if chosen.isdecimal() else self.custom_code


class ReplyOptions(Fields, frozen=True):
    no_response_body: bool = False
    response_code: Annotated[CodeChoice, Inside("values")] = CodeChoice()
    response_content_type: str = ""
    response_data: Value = None
    response_headers: Headers = Headers()
    response_property_name: str | None = None


class ReplyParameters(Fields, frozen=True):
    response_mode: Mode = "onReceived"
    response_code: int = 0
    response_data: LastNodeData = "firstEntryJson"
    response_binary_property_name: str = "data"
    options: ReplyOptions = ReplyOptions()


class Replying(Struct, frozen=True, omit_defaults=True):
    """The parameters once evaluated, as a Wait stores them."""

    mode: Mode = "onReceived"
    at_once: Response = Response()
    """Its status and headers hold for the last node's data too."""
    data: LastNodeData = "firstEntryJson"
    field: str | None = None
    content_type: str = ""

    @classmethod
    def of(cls, given: ReplyParameters) -> "Replying":
        options, mode = given.options, given.response_mode
        status = checked_status(given.response_code or options.response_code.code)
        if mode != "onReceived" or options.no_response_body:
            body = UNSET
        elif is_truthy(options.response_data):
            body = to_json(options.response_data)
        else:
            body = STARTED
        is_file = given.response_data == "firstEntryBinary"
        return cls(
            mode,
            Response(body, status, options.response_headers.by_name()),
            given.response_data,
            given.response_binary_property_name if is_file else options.response_property_name,
            options.response_content_type,
        )

    def taking(self, item: Item, workflow: Workflow) -> Taken:
        is_streamed = self.mode == "streaming"
        respond = Stream(workflow, self.at_once.headers).respond if is_streamed else self._respond
        return Taken([item], AWAITS[self.mode], respond, outwaits=partial(self._outwaits, workflow))

    def _outwaits(self, workflow: Workflow, name: NodeName) -> bool:
        """A reply may come after a Wait, unless the next one is for the Wait's own caller."""
        node = workflow.nodes.get(name)  # a repeat's run may be of an earlier version
        return self.mode == "responseNode" and node is not None and not claims_replies(node)

    def _respond(self, progress: Progress) -> Response:
        if reply := progress.reply or (FAILED if progress.has_failed else None):
            return msgspec.structs.replace(reply, headers=self.at_once.headers | reply.headers)
        if self.mode != "lastNode" or self.data == "noData":
            return self.at_once
        return self._last_node(progress)

    def _last_node(self, progress: Progress) -> Response:
        status, headers = self.at_once.status, self.at_once.headers
        last = progress.last or NO_ITEMS
        if self.data == "allEntries":
            return Response(UNSET, status, AS_JSON | headers, parts=[Stored(last)])
        items = progress.payloads.items(last) if last.payload else [Item({})][: last.count]
        if not items:
            return Response({"message": "The last node gave no item to answer with"}, 500)
        if self.data == "firstEntryBinary":
            if (file := (items[0].binary or {}).get(self.field or "")) is None:
                return Response({"message": f"The last node gave no file {self.field!r}"}, 500)
            return Response(UNSET, status, headers | {"content-type": file.mime_type}, file.payload)
        body = items[0].json if self.field is None else get_field(items[0].json, self.field)
        if self.content_type:
            headers = headers | {"content-type": self.content_type}
        return Response(UNSET if body is UNDEFINED else body, status, headers)


def claims_replies(wait: Node) -> bool:
    """Whether the replies after that node are for whoever ends its wait."""
    return wait.parameters.get("responseMode") in ("responseNode", "streaming")


def checked_status(status: int) -> int:
    if not 200 <= status <= 599:
        raise NodeError(f"The response code must be from 200 to 599, not {status}")
    return status
