"""The page for a person whose link has been used, or whose wait has run out, and its button.

The server cannot tell a reload from a second answer with the same words, so it asks the person.
The button posts the refused request back, with a token that is good for one wait. A reload or a
link preview only repeats the refused request, and so never presses it.
"""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from datetime import UTC, datetime

import msgspec
from aiohttp import hdrs

from ..engine import events as e
from ..engine.data import Millis
from ..engine.state import Link
from ..nodes.builtin.web import bodies
from ..nodes.builtin.web.forms.rendering import Button, notice
from ..nodes.builtin.web.listening import Rejection, Response
from ..nodes.sdk.threads import in_thread
from ..scheduler import Signer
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


def token_for(signer: Signer, ticket: Ticket, step: int) -> str:
    return signer.token_of(_buttons(ticket), step)


async def can_hold(exchange: Exchange) -> bool:
    """Whether a button can stand for the request, whose body is written into the page."""
    if exchange.body.size > bodies.MAX_PARSED_BYTES:
        return False
    await exchange.body.reserve("values", exchange.body.size * _COPIES_IN_A_PAGE)
    return True


def _buttons(ticket: Ticket) -> str:
    return f"{ticket.run} link {ticket.link} button"


async def unwrap(exchange: Exchange, signer: Signer, ticket: Ticket) -> Ticket:
    """If the button was pressed, turns the exchange into the request that the button stands for,
    and ties the ticket to the wait that the button was made for."""
    if not exchange.query.startswith(_MARK):
        return ticket
    if exchange.method != hdrs.METH_POST:
        raise Rejection(409, "This address only takes the press of a button")
    exchange.query = exchange.query.removeprefix(_MARK)
    token, head, body = await in_thread(_pressed, await exchange.body.read(_MAX_PRESS_BYTES))
    if (step := signer.number_in(_buttons(ticket), token)) is None:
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


def last_use(link: Link) -> str:
    """For the top of a form. A form has its own button, which is tied to the present wait."""
    used, lapsed = (max(times.values(), default=0) for times in (link.accepted, link.lapsed))
    if lapsed > used:
        return f"This link has expired: the wait for an answer ran out on {_when(lapsed)}."
    return f"This link has already been used, on {_when(used)}." if used else ""


def _when(at: Millis) -> str:
    return f"{datetime.fromtimestamp(at / 1000, UTC):%Y-%m-%d at %H:%M:%S} UTC"


def refusal_page(exchange: Exchange, use: e.Entry | None, cause: str, token: str = "") -> Response:
    """`use` is what became of the link. With a token, the page has the button."""
    heading, story = "Nothing was sent", ""
    if use is not None:
        when = _when(use.at)
        if isinstance(use.event, e.CallbackAccepted):
            heading, story = "This link has already been used", f"It was used on {when}."
        else:
            heading, story = "This link has expired", f"The wait for an answer ran out on {when}."
        story += " Nothing was sent this time.\n\n"
    if not token:
        return notice(heading, f"{story}{cause}.", 409)

    head = msgspec.json.encode(_Head(exchange.method, _describing(exchange.headers))).decode()
    body = urlsafe_b64encode(b"".join(exchange.body.pieces())).decode()
    fields = {"token": token, "head": head, "body": body}
    button = Button("Answer the new request too", f"?{_MARK}{exchange.query}", fields)
    story += (
        "A new request is now waiting at the same link, and it may be meant for someone else."
        " Press the button only if you mean to give it this answer."
    )
    return notice(heading, story, 409, button=button)
