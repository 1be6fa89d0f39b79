"""What a node type says of a call, so that the journal knows what it may repeat."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from ...engine.events import CallId, Nature
from ...engine.workflow import NodeName
from .errors import NodeError
from .values import Value

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Arrived(Struct, Generic[Reply], frozen=True):
    reply: Reply


Finding = Arrived[Reply] | Literal["not arrived", "unknown"] | None
"""What the other side says of a call in doubt. If that is "unknown", the run is held. None is no
finding at all, and leaves it to the call's nature."""


def any_reply(_reply: object) -> bool:
    """For `succeeded`, where only an error is a failure."""
    return True


def _unless_answered(outcome: object, _was_in_doubt: bool) -> bool:
    return isinstance(outcome, NodeError)


def never(_outcome: object, _was_in_doubt: bool) -> bool:
    """For `leaves_doubt`, where every failure is certain."""
    return False


def any_request(_request: object) -> None:
    """For `identity`, where an item's requests differ only by their order."""


@dataclass(frozen=True)
class CallPolicy(Generic[Request, Reply]):
    nature: Nature = "acts"

    identity: Callable[[Request], object] | None = None
    """What makes two of an item's requests the same one, as JSON. By default all of the request
    does. Times of day never count, since a node that is entered again reads another clock."""

    leaves_doubt: Callable[[Reply | NodeError, bool], bool] = _unless_answered
    """Whether it is unknown, after that reply or error, if the other side has acted. It is also
    told whether that was unknown before this sending."""

    look_into: Callable[[Request, Any], Awaitable[Finding[Reply]]] | None = None
    """Asks the other side what became of a call in doubt, and must change nothing there. It is
    given the request, and the receipt or None. A `NodeError` counts as no finding."""

    stand_in: Callable[[Request, Value], Reply] | None = None
    """The reply of a call that the operator says has arrived, from the data that they gave or
    None. A call without one must be harmless to send again, since that is done instead."""

    stale: Callable[[], Iterable[CallId]] | None = None
    """Asked before a newly built request is sent: the look-ups that it rests on, if they are too
    old for that. They expire, and the node is entered again instead."""

    _: KW_ONLY

    ends_step: bool = False
    """The node does nothing with the reply but give it on. So it need not wait until that is on
    disk, and the reply can share its commit with the next step's call."""

    stays_inside: bool = False
    """It asks nothing of the outside, and is a call only so that the journal keeps its reply."""

    outline: Callable[[Request | Reply], Request | Reply] | None = None
    """All that readers may see of a request or a reply that could hold an unknown secret."""


ACTS = CallPolicy[Any, Any]()
READS = CallPolicy[Any, Any]("reads")


class Asked(Struct, Generic[Request, Reply], frozen=True):
    """The arguments of `Host.call`."""

    item: int
    kind: str
    request: Request
    send: Callable[[Request, str], Awaitable[Reply]]
    reply_type: type[Reply]
    succeeded: Callable[[Reply], bool]
    policy: CallPolicy[Request, Reply]
    by: NodeName | None
