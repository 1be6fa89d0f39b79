"""Starts a run for a request to a deployed trigger: a webhook, a form or any other `Listener`."""

from functools import partial

from aiohttp import hdrs, web

from ..nodes.builtin.web.forms.rendering import redirect
from ..nodes.builtin.web.listening import (
    Feed,
    Inquiry,
    Rejection,
    Response,
    Taken,
    WebRequest,
    is_browser,
)
from ..runs.relatives import last_retry
from ..scheduler import Follower, retry_conflicts
from . import answering, link_pages
from .answering import NOT_YET, RUN_HEADER
from .exchange import Exchange
from .intake import check_open, faults_hidden, idempotency_key
from .request_keys import key_of_request
from .routes import Endpoint, Routes, segments_of
from .tickets import receipt_url
from .watching import Watch, told


async def answer(routes: Routes, exchange: Exchange) -> web.StreamResponse:
    method, segments = exchange.method, segments_of(exchange.incoming.rel_url.raw_path)
    endpoints = routes.at(segments)
    exchange.allow_origin({name: each.listener for name, each in endpoints.items()})
    if method == hdrs.METH_OPTIONS:
        return exchange.reply(Response(status=204))
    if (endpoint := endpoints.get(method)) is None:
        others = f". It takes {', '.join(endpoints)}" if endpoints else ""
        raise Rejection(404, f"No active workflow takes a {method} at this address{others}")

    check_open(exchange.runtime, needs_room=True)
    address = "/".join([exchange.runtime.settings.base_url, *endpoint.segments])
    request = await exchange.request(address, endpoint.params(segments), exchange.query)
    exchange.body.door = workflow_id = endpoint.plan.program.workflow.id
    request.told = partial(told, exchange.runtime.store, workflow_id)
    key = idempotency_key(exchange)
    enter = partial(_enter, exchange, endpoint, request, key)
    return await retry_conflicts("the workflow's keys or shared state", enter)


async def _enter(
    exchange: Exchange, endpoint: Endpoint, request: WebRequest, key: str | None
) -> web.StreamResponse:
    trigger = exchange.runtime.request_at(endpoint.plan)
    with faults_hidden(trigger.context):
        taken = await endpoint.listener.take(trigger.context, request, None)
    is_large = exchange.body.is_large
    if isinstance(taken, Feed):
        return await answering.send_feed(exchange, taken)
    if isinstance(taken, Inquiry) and (
        sent := trigger.run_with_alias(_alias(exchange, taken.alias))
    ):
        return exchange.reply(redirect(receipt_url(exchange.runtime, sent, 0)))
    if isinstance(taken, Response):
        await trigger.save()
        return await exchange.reply_from(trigger.payloads, taken, is_large=is_large)
    key = _run_key(exchange, key, taken.key)
    if key and (first := trigger.run_with_key(key)):
        del trigger  # with any files that were stored for it
        return await _repeat(exchange, taken, first)
    if taken.unless_repeat is not None:
        return exchange.reply(taken.unless_repeat)

    check_open(exchange.runtime, needs_room=True)
    # The buffers of a large body count until it is stored.
    stored = is_large or taken.awaits in ("nothing", "replies") or bool(taken.meanwhile)
    with await trigger.start(
        taken.items,
        key,
        stored=stored,
        alias=taken.alias and _alias(exchange, taken.alias),
        traceparent=exchange.incoming.headers.get("traceparent"),
    ) as follower:
        exchange.body.hand_to(exchange.runtime, follower.run_id)
        exchange.reply_headers[RUN_HEADER] = follower.run_id
        taken.items = ()  # the caller may stay for much longer than the run is in memory
        del trigger
        return await _tell(exchange, taken, follower)


async def _repeat(exchange: Exchange, taken: Taken, run_id: str) -> web.StreamResponse:
    run_id = last_retry(exchange.runtime.store, run_id)  # its log begins with the same replies
    exchange.reply_headers[RUN_HEADER] = run_id
    row = exchange.runtime.store.run(run_id)
    if row is None or not row.identity.salt:
        if taken.alias and is_browser(exchange.headers):
            return exchange.reply(link_pages.answers_arrived(410))
        raise Rejection(410, "The Idempotency-Key has had its run, whose data is gone")
    exchange.body.close()
    taken.items = ()
    with exchange.runtime.follow(row.identity) as follower:
        follower.read_log()
        if taken.for_workflow:
            taken = taken.for_workflow(follower.run.workflow)
        return await _tell(exchange, taken, follower)


async def _tell(exchange: Exchange, taken: Taken, follower: Follower) -> web.StreamResponse:
    receipt = taken.meanwhile and redirect(receipt_url(exchange.runtime, follower.run_id, 0))
    watch = Watch(exchange.runtime, follower, taken)
    return await answering.answer(exchange, watch, receipt or NOT_YET)


def _run_key(exchange: Exchange, given: str | None, made: str | None) -> str | None:
    """A key that a page has `made` begins with no method, so it cannot be `given` in a header.

    Every reader is shown it, and could otherwise use it to get the visitor's next page.
    """
    path = exchange.incoming.rel_url.raw_path.removesuffix("/")
    if given:
        return key_of_request(exchange.incoming.method, path, given)
    return f"page {path} {made}" if made else None


def _alias(exchange: Exchange, alias: str) -> str:
    """With its address, it cannot find the run of another trigger, which may have a password."""
    return f"{exchange.incoming.rel_url.raw_path.removesuffix('/')} {alias}"
