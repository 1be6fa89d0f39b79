"""What HTTP says of sending a request again, and of whether a server has acted on it.

The rules for idempotency keys are Stripe's (https://docs.stripe.com/error-low-level), which most
services follow: a key's first result is kept and given again, but a request can be turned away
before its key is looked at.
"""

from msgspec import structs

from ...engine.events import Nature
from ..sdk.errors import NodeError
from ..sdk.host import Payloads
from ..sdk.values import Value, stringify
from .encoding import JSON, with_default
from .messages import Head, Reply, Request

_NATURES: dict[str, Nature] = {
    **dict.fromkeys(("GET", "HEAD", "OPTIONS"), "reads"),
    **dict.fromkeys(("POST", "PATCH"), "keyed"),
}

_GATEWAY_GAVE_UP = (502, 504, 520, 524)
"""The server behind it may have acted all the same. The last two are Cloudflare's."""

_TURNED_AWAY = (401, 403, 407, 408, 409, 423, 425, 429)
"""These say nothing of an earlier sending: it is still being worked on, or was not looked for."""


class Unanswered(NodeError):
    """The request may have reached the server, and no whole reply came."""


class TooLarge(Unanswered):
    """The reply's head has come, and its body was given up."""

    def __init__(self, message: str, head: Head) -> None:
        super().__init__(message, details={"code": "ETOOLARGE"})
        self.head = head


def nature_of(request: Request) -> Nature:
    return _NATURES.get(request.method, "repeatable")


def with_idempotency_key(request: Request, key: str) -> Request:
    if nature_of(request) != "keyed":
        return request
    return structs.replace(request, headers=with_default(request.headers, "idempotency-key", key))


def address_of(request: Request) -> object:
    return request.method, request.url, request.query


def leaves_doubt(outcome: Reply | NodeError, was_in_doubt: bool) -> bool:
    if isinstance(outcome, NodeError):
        return was_in_doubt or isinstance(outcome, Unanswered)
    head = outcome.head
    if head.status >= 500:
        # Stripe, which names the key in its replies, says that it may have failed midway.
        return (
            was_in_doubt or head.status in _GATEWAY_GAVE_UP or bool(head.header("idempotency-key"))
        )
    return was_in_doubt and head.status in _TURNED_AWAY


def stand_in(payloads: Payloads, request: Request, data: Value) -> Reply:
    """The reply of a request that is known to have arrived."""
    head = Head(200, "OK", {"content-type": JSON}, request.url, "utf-8")
    return Reply(head, payloads.write(stringify({} if data is None else data).encode()), True)


def as_sent_now(recorded: Request, built: Request) -> Request:
    """A request in doubt keeps its bytes. How long it is waited for, and its route, may change."""
    return structs.replace(
        recorded,
        timeout_ms=built.timeout_ms,
        proxy=built.proxy,
        verify_certificate=built.verify_certificate,
    )
