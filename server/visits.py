"""Leads a person who has sent a page of a form to what is due now, however often they come back.

The reply to a submission can be lost, or take long. So its sender can also get a *receipt*, which
is an address that gives the same reply from the log. If that reply leads to a page that they have
answered since, the receipt gives the reply to that one.
"""

from aiohttp import hdrs, web

from ..engine.events import Entry
from ..nodes.builtin.web.forms.rendering import notice
from ..nodes.builtin.web.listening import Rejection, Response, Taken
from ..runs.run import StoredRun
from ..scheduler import Follower, TriggerContext
from ..store.rows import RunRow
from . import link_pages
from .answering import NOT_YET, RUN_HEADER, progress_of, tell
from .exchange import Exchange
from .intake import faults_hidden
from .tickets import EndedWait, all_uses
from .watching import Watch

POLL_S = 20
"""How long a page's script is kept waiting for news. Proxies commonly allow 30 seconds or more."""


async def answer(exchange: Exchange, row: RunRow, step: int) -> web.StreamResponse:
    """For the holder of the receipt for that step."""
    if exchange.method not in (hdrs.METH_GET, hdrs.METH_HEAD):
        raise Rejection(405, "This address takes no answers", {"allow": "GET, HEAD"})
    exchange.reply_headers[RUN_HEADER] = row.identity.id
    if not row.identity.salt:
        return exchange.reply(_no_longer_known(row))
    runtime = exchange.runtime
    host = await runtime.callbacks.look_at(row.identity)
    uses = all_uses(StoredRun(runtime.store, row.identity))
    answers = {use.wait.step: use for use in uses if use.wait and use.callback}
    limit_s = POLL_S if exchange.method == hdrs.METH_HEAD else None
    if step and step not in answers:  # a retry may begin before it
        return exchange.reply(_no_longer_known(row))

    wait = answers[step].wait if step else None
    with runtime.follow(row.identity) as follower:
        follower.read_log()
        while taken := await follow_up(exchange, host, wait):
            resumed = wait and await _skip_to(follower, wait.end)
            watch = Watch(runtime, follower, taken, resumed)
            progress = await progress_of(exchange, watch, limit_s)
            later = answers.get((progress and progress.page) or 0)
            if not (later and later.callback and later.callback.is_from_page):
                return await tell(exchange, taken, progress, taken.meanwhile or NOT_YET)
            wait = later.wait
    return exchange.reply(_no_longer_known(row))


async def follow_up(
    exchange: Exchange, host: TriggerContext, wait: EndedWait | None
) -> Taken | None:
    """Asks the node that has waited, or else the trigger. None unless it is a form's."""
    run = host.run.log
    name = wait.suspended.node if wait else run.state.start.node
    if (listener := host.run.program.listener(name)) is None:  # as after a move of the run
        return None
    stored = wait and wait.suspended.details
    context = host.context(name, wait.inputs) if wait else host.context(name)
    with faults_hidden(context):
        request = await exchange.request("", {}, "")
        return await listener.follow_up(context, request, stored and run.payloads.read_json(stored))


async def _skip_to(follower: Follower, entry: Entry) -> Entry | None:
    return await follower.next(lambda each: each.seq == entry.seq)


def _no_longer_known(row: RunRow) -> Response:
    if row.summary.status in ("error", "canceled"):
        return notice("Something went wrong", "Your response could not be processed.", 500)
    return link_pages.answers_arrived()
