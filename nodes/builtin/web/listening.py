"""All that the server knows of a node that takes requests: to start a run, or to end a wait."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import UNSET, Struct

from ....engine.data import Batch, Digest, Millis
from ....engine.workflow import NodeName, Workflow
from ...sdk.context import Context
from ...sdk.host import Payloads
from ...sdk.items import Item, Outputs
from ...sdk.json_input import items_from
from ...sdk.values import JsonObject
from ..triggers.trigger import Route

Purpose = Literal["values", "files"]
"""A body takes memory for what is parsed from it, and for the buffers that store its files."""

_JAVA = "text/html, image/gif, image/jpeg"


class Body(Protocol):
    """That of a request, decompressed. Nothing of it is taken in until a node asks, so a caller is
    checked first. A node may ask more than once. Whatever waits may raise `Rejection`."""

    size: int
    """As far as it has been received."""

    @property
    def is_large(self) -> bool:
        """Work on it, or on what is made of it, belongs in a thread."""
        ...

    async def receive(self, limit: int | None = None) -> None:
        """Waits for all of it, which takes no memory. Without a limit, the server's own holds."""
        ...

    def pieces(self) -> Iterator[bytes]:
        """What has been received, about a megabyte at a time. No piece is empty."""
        ...

    async def read(self, limit: int) -> bytes:
        """Receives it, and waits until the server has the memory to parse it."""
        ...

    async def reserve(self, purpose: Purpose, weight: int) -> None:
        """Waits until the server has so many bytes of memory. Once for each purpose is enough."""
        ...


class WebRequest(Struct):
    method: str
    headers: dict[str, str]
    """By their names in lower case."""
    query: JsonObject
    address: str
    """The caller's."""
    body: Body
    url: str = ""
    """The public address of the route."""
    params: dict[str, str] = {}
    last_use: str = ""
    """If a link has served an earlier wait, a sentence for a person about how and when."""
    told: Callable[[str, "Taken"], Iterable["Progress"]] = lambda _run, _taken: ()
    """What an earlier run of the workflow told its caller, if that was taken in the given way."""


def is_browser(headers: Mapping[str, str]) -> bool:
    """Whether a person reads the reply, and so should get a page.

    Some programs accept HTML too: the HTTP Request node after JSON, and Java's client by default.
    """
    accepted = headers.get("accept", "")
    before, html, _ = accepted.partition("text/html")
    return bool(html) and "application/json" not in before and not accepted.startswith(_JAVA)


class Stored(Struct, frozen=True, omit_defaults=True):
    """Data of the run that stands in a reply's text. It is read only while the reply is sent."""

    items: Batch | None = None
    """Their JSON, as one list."""
    base64: Digest | None = None


class Response(Struct, frozen=True, omit_defaults=True):
    """What `Host.reply` records, too."""

    body: Any = UNSET
    """Text is sent as HTML, unless a header says otherwise, and any other value as JSON."""
    status: int = 200
    headers: dict[str, str] = {}
    file: Digest | None = None
    """A payload of the run, to send instead of the body."""
    chunks: Literal["whole", "elements", "none"] = "whole"
    """What a caller gets of the body if the replies are streamed."""
    is_sandboxed: bool = True
    """False only for a page of ours whose own policy lets no script of a workflow run."""
    page_suffix: str | None = None
    """If set, it redirects to the page for which the node is about to wait, under this suffix.
    The server adds the address, with a signature that opens no other page."""
    parts: list[str | Stored] = []
    """A text to send instead of the body."""
    is_for_chat: bool = False
    """It is for the visitor of the run's chat and nobody else, whoever has ended the last wait."""

    @property
    def is_empty(self) -> bool:
        return self.body is UNSET and self.file is None and not self.parts


class Generated(Response, frozen=True, kw_only=True):
    """A response whose body is made while it is sent, maybe in a thread. It is never recorded."""

    generate: Callable[[], Iterator[bytes]]


class Feed(Response, frozen=True, kw_only=True):
    """A trigger's response that goes on until the caller leaves. It is never recorded."""

    pieces: AsyncGenerator[str]


class Inquiry(Response, frozen=True, kw_only=True):
    """A trigger's response, unless a run has this alias. Then the person is led to that run."""

    alias: str


class Rejection(Exception):
    """The request is turned away, and leaves no trace. With 503, it may be sent again soon."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or ({"retry-after": "1"} if status == 503 else {})


class Progress(Struct, frozen=True):
    """How far the run has come, when it is time to answer."""

    payloads: Payloads
    at: Millis = 0
    node: NodeName | None = None
    """The one that has replied, or else the last."""
    has_failed: bool = False
    reply: Response | None = None
    """What a node has replied."""
    last: Batch | None = None
    """The first output of the last node."""
    run_index: int = 0
    """That of the node, if the replies are streamed."""
    item: int = 0
    is_partial: bool = False
    """The reply is only for a caller who is streamed to."""
    is_draft: bool = False
    """The reply is the text so far of a partial one, and is not on disk. If it is empty, the draft
    has come to nothing."""
    is_waiting: bool = False
    """The last node has not finished, so `last` is its input."""
    has_waited: bool = False
    """The last node has waited for a callback, so `last` is what that brought, or its input."""
    is_large: bool = False
    """Work on the reply or on the last items belongs in a thread."""
    page: int | None = None
    """If the reply leads to a further page of a form, the step that waits for that page."""


Awaits = Literal["nothing", "end", "reply", "replies"]
"""Beyond its being stored, the caller waits for: nothing; the run to end or wait for long; a
node's reply, or else the end; each reply until the end, with their bodies sent as they come.
In that case `respond` is first asked for the status and the headers, with no node yet."""


class Taken(Struct):
    """A request that goes into the run."""

    items: Sequence[Item]
    """The server drops them once the run has them."""
    awaits: Awaits
    respond: Callable[[Progress], Response]
    """It is called in a thread if the progress is large."""
    is_for_this_wait: bool = False
    """It answers what one wait has shown, so it is never kept for a later one."""
    has_seen_wait: bool = False
    """It proves that its sender was shown the present wait, so it is no repeat and not late."""
    outwaits: Callable[[NodeName], bool] = lambda _: False
    """Whether the caller stays while that node waits for long, instead of being answered."""
    key: str | None = None
    """What a trigger knows a repeat by, unless the caller gives an Idempotency-Key."""
    unless_repeat: Response | None = None
    """A trigger's refusal. It is sent instead of starting a run, unless the key has had one."""
    alias: str | None = None
    """What an `Inquiry` finds the run by."""
    meanwhile: Response | None = None
    """The page for a person whose run takes a while. It needs the node's `follow_up`."""
    is_chat: bool = False
    """The caller is the visitor of the run's chat."""
    for_workflow: Callable[[Workflow], "Taken"] | None = None
    """How to answer a repeat, whose run may have begun under an earlier version of the workflow."""


class Listener(ABC):
    """A node type is one as well if it has `routes` as a trigger, or `callback_routes`."""

    allowed_origins: Sequence[str] = ("*",)
    """The sites whose pages may read its replies."""

    has_own_address = False
    """Each of its waits has an address of its own, which the node gets as its resume URL. The run's
    resume URL does not answer it, since other nodes may have given that to anyone."""

    callback_routes: Sequence[Route] = ()
    """As `/webhook-waiting/SUFFIX` or `/form-waiting/SUFFIX`, which leaves out the run."""

    link_queries: Mapping[str, str] = {"": ""}
    """If a link itself carries the answer, how its query begins for each one."""

    def items_for(self, context: Context, data: Sequence[Item]) -> Sequence[Item]:
        """What a callback with that data would give, when the operator stands in for one."""
        return [item for each in data for item in items_from(each.json)]

    async def follow_up(self, context: Context, request: WebRequest, details: Any) -> Taken | None:
        """How to tell a person who comes back what has followed from the request that was taken.

        It has no items. `details` are those of the wait that the request has ended.
        """
        return None

    async def await_callback(
        self, context: Context, until: Millis | None, details: object
    ) -> Outputs:
        """The items that the callback brings. If the time runs out, the node's own pass on."""
        answer = await context.host.step.wait_for_callback(until, details)
        if (items := answer.items) is None:
            return [context.copy_of(context.fed[0])]
        if answer.by == "operator":
            items = self.items_for(context, items)
        return [[Item(each.json, binary=each.binary) for each in items]]

    @abstractmethod
    async def take(self, context: Context, request: WebRequest, details: Any) -> Taken | Response:
        """A `Response` is sent at once, and leaves the run as it is. Raises `Rejection`.

        `details` are what the node has given to `Host.wait_for_callback`. They are None for a
        trigger, and for a callback that comes before the node has begun to wait.
        """


class HasListener:
    """A node type that leaves its requests to another object, if it takes any."""

    listener: Listener | None = None


def listener_of(behaviour: object) -> Listener | None:
    if isinstance(behaviour, HasListener):
        return behaviour.listener
    return behaviour if isinstance(behaviour, Listener) else None
