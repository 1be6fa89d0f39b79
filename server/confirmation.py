"""The button for a person whose link has been used, or has run out, and serves a new wait now.

The server cannot tell a reload from a second answer with the same words, so it asks the person.
The button posts the refused request back, with a token that is good for one wait. A reload or a
link preview only repeats the refused request, and so never presses it.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode

import msgspec
from aiohttp import hdrs

from ..nodes.builtin.web import bodies
from ..nodes.builtin.web.forms.rendering import Button
from ..nodes.builtin.web.listening import Rejection
from ..nodes.sdk.threads import in_thread
from .exchange import Exchange
from .tickets import Ticket

_MARK = "stepfold-confirm&"
"""It opens the query of a press. The rest is the query of the refused request."""

_MAX_PRESS_BYTES = bodies.MAX_PARSED_BYTES * 4 // 3 + (1 << 20)

_COPIES_IN_A_PAGE = 6

_DESCRIBING = ("content-", "sec-fetch-", "transfer-encoding", "cache-control", "origin", "referer")
"""Headers that describe one request. The others, which say who sends it, come from the press:
so no secret is written into the page, and the wait's guard checks whoever presses."""

_UNREADABLE = "This is not what the page's button sends"


class _Head(msgspec.Struct, frozen=True):
    method: str
    headers: dict[str, str]


async def button_for(exchange: Exchange, ticket: Ticket, step: int) -> Button | None:
    """None if no button can stand for the request, whose body is written into the page."""
    body = exchange.body
    if body.size > bodies.MAX_PARSED_BYTES:
        return None
    await body.reserve("values", body.size * _COPIES_IN_A_PAGE)
    fields = {
        "token": exchange.runtime.callbacks.signer.token_of(_buttons(ticket), step),
        "head": msgspec.json.encode(_Head(exchange.method, _describing(exchange.headers))).decode(),
        "body": await in_thread(lambda: urlsafe_b64encode(b"".join(body.pieces())).decode()),
    }
    return Button("Answer the new request too", f"?{_MARK}{exchange.query}", fields)


def _buttons(ticket: Ticket) -> str:
    return f"{ticket.run} link {ticket.link} button"


async def unwrap(exchange: Exchange, ticket: Ticket) -> Ticket:
    """If the button was pressed, turns the exchange into the request that the button stands for,
    and ties the ticket to the wait that the button was made for."""
    if not exchange.query.startswith(_MARK):
        return ticket
    if exchange.method != hdrs.METH_POST:
        raise Rejection(409, "This address only takes the press of a button")
    exchange.query = exchange.query.removeprefix(_MARK)
    token, head, body = await in_thread(_pressed, await exchange.body.read(_MAX_PRESS_BYTES))
    if (step := exchange.runtime.callbacks.signer.number_in(_buttons(ticket), token)) is None:
        raise Rejection(401, _UNREADABLE)
    own = {name: text for name, text in exchange.headers.items() if not _describes(name)}
    exchange.method = head.method
    exchange.body.replace(body)
    exchange.headers = own | _describing(head.headers)
    return msgspec.structs.replace(ticket, step=step)


def _pressed(data: bytes) -> tuple[str, _Head, bytes]:
    try:
        fields = bodies.fields_of(data)
        token, head, body = (fields[name][-1] for name in ("token", "head", "body"))
        return token, msgspec.json.decode(head, type=_Head), urlsafe_b64decode(body)
    except (KeyError, ValueError, msgspec.DecodeError):
        raise Rejection(400, _UNREADABLE) from None


def _describes(name: str) -> bool:
    return name.startswith(_DESCRIBING)


def _describing(headers: dict[str, str]) -> dict[str, str]:
    return {name: text for name, text in headers.items() if _describes(name)}
