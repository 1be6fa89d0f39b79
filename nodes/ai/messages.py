"""What is said to a model and by it, as it is recorded."""

from typing import Generic, Literal, TypeVar

from msgspec import Struct, structs

from ...engine.data import Digest
from ..sdk.errors import Failure
from ..sdk.items import File
from ..sdk.values import JsonObject, Value

T = TypeVar("T")

MODEL_CALL = "model"
"""The kind of recorded call whose request is a `Prompt`, and whose value a `Completion`."""


class _Recorded(Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Exchange(Struct, Generic[T], frozen=True, omit_defaults=True):
    """The reply to any call through a vendor's SDK."""

    value: T | None = None
    error: Failure | None = None
    stands: bool = True
    """If not, a retry of the node makes the call again. A failure that another call has made up
    for stands, or the retry would take another path and repeat all that came after it."""


class ToolDefinition(_Recorded, frozen=True):
    name: str
    """What the model calls it. `tool_name` makes one that every vendor accepts."""
    description: str
    schema: JsonObject
    """Of the arguments, which are an object. A call that does not fit never reaches the tool."""
    own_name: str = ""
    """What the tool is told in place of `name`, such as an MCP server's name for it."""


class ToolCall(_Recorded, frozen=True):
    id: str
    name: str
    arguments: Value
    """An object by the time it reaches a tool. A model may write anything."""
    kept: JsonObject = {}
    """What the vendor wants back with it, such as the signature of the model's reasoning."""


class Attachment(_Recorded, frozen=True):
    """An image or a PDF."""

    source: File | str
    """A file, or a URL that the vendor fetches."""
    detail: str = ""


class Shown(_Recorded, frozen=True):
    """A chat visitor's side of an exchange. The model's side holds the workflow's prompt."""

    run: str = ""
    """The run that the visitor's message began. Several agents may work on one message."""
    words: str = ""
    answer: str = ""
    """Empty if other nodes decide what the visitor gets."""


class Message(_Recorded, frozen=True):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    attachments: list[Attachment] = []
    calls: list[ToolCall] = []
    answers: str = ""
    """The id of the call whose result it is."""
    is_error: bool = False
    kept: JsonObject = {}
    """What the vendor wants back with it: the model's reasoning, in the vendor's form."""
    shown: Shown | None = None
    """On the question that opens a remembered exchange."""
    kept_for: str = ""
    """How the identity begins of any model that may be sent what it and its calls have kept."""

    def as_for(self, identity: str) -> "Message":
        """As it is sent to the model that has that identity."""
        if identity.startswith(self.kept_for):
            return self
        calls = [structs.replace(call, kept={}) for call in self.calls]
        return structs.replace(self, calls=calls, kept={}, kept_for="")


class Prompt(_Recorded, frozen=True):
    """What one turn adds to a conversation, so that the log grows only as that does."""

    model: str
    messages: list[Message]
    after: Digest | None = None
    """The prompt of the turn before."""
    tools: list[ToolDefinition] = []
    """Only the first turn has them."""
    must_call_tool: bool = False
    options: JsonObject = {}
    """In the vendor's words."""
    protocol: str = ""
    """The API whose words those are. Earlier releases did not record it."""


class Tokens(_Recorded, frozen=True):
    input: int = 0
    output: int = 0


class Completion(_Recorded, frozen=True):
    message: Message
    tokens: Tokens
    is_cut_short: bool = False
    """By the limit on tokens."""
    prompt: Digest = ""
    """What it answers. The next turn goes on from that, whatever expressions and memory say now."""
