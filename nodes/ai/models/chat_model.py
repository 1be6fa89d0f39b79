"""What every chat model provides, and what its protocols share."""

import base64
import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...sdk.context import Context
from ...sdk.host import Payloads
from ...sdk.items import File
from ...sdk.json_input import json_or
from ...sdk.step_host import Draft
from ...sdk.values import JsonObject, Value, is_object, stringify
from ..api import Api
from ..attached import SubNode
from ..messages import Attachment, Completion, Message, Prompt, ToolCall

TIMEOUT_MS = 600_000
"""The SDKs' own."""

_DATA_URL = re.compile(r"data:([^;,]+)[^,]*;base64,")


@dataclass(frozen=True)
class ChatProtocol:
    name: str
    """As prompts record it."""
    complete: Callable[[Any, Prompt, Payloads, Draft | None], Awaitable[Completion]]
    """It is given the SDK's client, and the whole conversation as one prompt. With a draft, it
    asks for a stream."""


@dataclass(frozen=True)
class Model:
    """A chat model as it is set up for one item."""

    name: str
    options: JsonObject
    api: Api
    protocol: ChatProtocol
    answers_in_json: bool = False
    may_answer_in_json: bool = False
    """It is not told to, but n8n's chain reads its answers as JSON all the same."""
    has_own_limit: bool = False
    """The workflow says how many tokens an answer may have."""
    built_in_tools: Sequence[JsonObject] = ()
    """Those that the vendor runs within a turn."""
    former: "Model | None" = None
    """As it was asked before prompts named their protocol. A conversation that began that way
    goes on that way, since its server may speak nothing else."""

    @property
    def identity(self) -> str:
        """Reasoning is signed or encrypted for one vendor, one account and one model."""
        return f"{self.api.account}/{self.name}/"

    def with_built_in_tools(self) -> "Model":
        tools = [*self.options.get("tools", ()), *self.built_in_tools]
        return replace(self, options=self.options | {"tools": tools}) if tools else self

    def going_on_from(self, recorded: Prompt) -> "Model":
        return self.former if self.former and not recorded.protocol else self


class ChatModel(SubNode):
    @abstractmethod
    async def model(self, context: Context, index: int) -> Model: ...


def chosen(parameter: Value) -> Value:
    """Later versions keep the model's name in a resource locator."""
    return parameter.get("value") if is_object(parameter) else parameter


def given(**options: Value) -> JsonObject:
    """An option that the workflow leaves out is left to the vendor."""
    return {name: value for name, value in options.items() if value is not None}


def positive(number: int | None) -> int | None:
    """n8n's editor writes -1 for no limit."""
    return number if number and number > 0 else None


def asked_at(messages: Sequence[Message]) -> int:
    """The position of the user's last words. What lies before them is from earlier exchanges."""
    return max((at for at, each in enumerate(messages) if each.role == "user"), default=0)


def with_tool_names(messages: Sequence[Message]) -> Iterator[tuple[Message, str]]:
    """Each message, and the name of the tool if it is the result of one."""
    names: dict[str, str] = {}
    for message in messages:
        names |= {call.id: call.name for call in message.calls}
        yield message, names.get(message.answers, "")


def arguments_from(written: Value) -> Value:
    """Text that is not JSON stays text, so that the model can be told what is wrong with it."""
    if isinstance(written, str):
        return json_or(written, written) if written.strip() else {}
    return written or {}


def arguments_object(call: ToolCall) -> JsonObject:
    """Servers refuse a conversation in which arguments are not an object."""
    return call.arguments if is_object(call.arguments) else {}


def arguments_text(call: ToolCall) -> str:
    return stringify(arguments_object(call))


def is_pdf(file: "File | Inline") -> bool:
    return file.mime_type == "application/pdf"


class Inline(NamedTuple):
    mime_type: str
    base64: str


def inline_data(attachment: Attachment, payloads: Payloads) -> Inline | None:
    """None for a URL that the vendor must fetch."""
    source = attachment.source
    if isinstance(source, File):
        return Inline(source.mime_type, base64.b64encode(payloads.read(source.payload)).decode())
    found = _DATA_URL.match(source)
    return found and Inline(found[1], source[found.end() :])


def url_of(attachment: Attachment, payloads: Payloads) -> str:
    inline = inline_data(attachment, payloads)
    return f"data:{inline.mime_type};base64,{inline.base64}" if inline else str(attachment.source)
