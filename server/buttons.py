"""The two fixed addresses to which Slack and Telegram post the presses of approval buttons.

A press is led to the one wait that its button was sent for, and is then a callback like any other.
`nodes/hosted/buttons.py` says how that wait is known.
"""

from contextlib import suppress

from aiohttp import hdrs, web

from ..nodes.builtin.web import bodies
from ..nodes.builtin.web.listening import Rejection, Response
from ..nodes.hosted.buttons import PRESS, App, Buttons, Reference
from ..nodes.sdk.json_input import json_or
from ..nodes.sdk.paths import get_field
from ..nodes.sdk.values import Value, to_text
from ..runs.relatives import last_retry
from ..scheduler import Runtime
from ..store.rows import RunRow
from . import callbacks
from .exchange import Exchange
from .routes import Segments, segments_of
from .tickets import Ticket
from .waits import Waits

APPS: tuple[App, ...] = ("slack", "telegram")

MAX_PRESS_BYTES = 2**20

CLOSED = "This request is no longer open"


async def answer(app: App, exchange: Exchange) -> web.StreamResponse:
    if exchange.method != hdrs.METH_POST:
        raise Rejection(405, "This address only takes the press of a button", {"allow": "POST"})
    press = _press_in(app, await exchange.body.read(MAX_PRESS_BYTES))
    carried = get_field(press, "actions[0].value" if app == "slack" else "data")
    if (reference := Reference.read(to_text(carried))) is None:
        # The app posts the presses of all its buttons here, and of links too.
        return exchange.reply(Response(""))
    try:
        return await _deliver(app, exchange, reference)
    except Rejection as rejection:
        if app == "slack" or rejection.status != 409:
            raise
    # Telegram would send a refused update again and again. It carries out a reply's method.
    told = {"callback_query_id": to_text(get_field(press, "id")), "text": CLOSED}
    return exchange.reply(Response({"method": "answerCallbackQuery"} | told))


async def _deliver(app: App, exchange: Exchange, reference: Reference) -> web.StreamResponse:
    runtime = exchange.runtime
    # A retry does not send again the message that has gone out, so its buttons lead to it.
    if (row := runtime.store.run(last_retry(runtime.store, reference.run))) is None:
        raise Rejection(409, CLOSED)
    exchange.body.door, exchange.query = row.identity.workflow, PRESS
    await _wait_for(runtime, app, row, reference)  # so that a stranger takes no turn
    # The node writes the outcome into the message, which only the press that counts may do.
    async with runtime.callbacks.turn_at(row.identity.id):
        waits, address = await _wait_for(runtime, app, row, reference)
        return await callbacks.enter(exchange, waits, address, None)


async def _wait_for(
    runtime: Runtime, app: App, row: RunRow, reference: Reference
) -> tuple[Waits, Segments]:
    """The run as it is now, with a ticket for the wait that has the button, and its address."""
    host = await runtime.callbacks.look_at(row.identity)
    state, payloads = host.run.log.state, host.run.payloads
    for step, suspended in () if state.finished else state.waits:
        buttons = suspended.details and Buttons.among(payloads.read_json(suspended.details))
        if buttons and buttons.app == app and reference.is_among(buttons):
            listener = host.run.program.listener(step.node)
            for route in listener.callback_routes if listener else ():
                ticket = Ticket(row.identity.id, step=step.last_number)
                return Waits(host, ticket), segments_of(route.path)
    if state.status == "running":  # the message goes out a moment before its wait begins
        raise Rejection(503, "The run does not wait for this now")
    raise Rejection(409, CLOSED)


def _press_in(app: App, body: bytes) -> Value:
    if app == "telegram":
        return get_field(json_or(body, None), "callback_query")
    with suppress(KeyError, ValueError):
        return json_or(bodies.fields_of(body)["payload"][-1], None)
