"""Brings a request at a resume URL to its run, whichever process has that, or none."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aiohttp import hdrs, web

from ..engine import events as e
from ..engine import reasons
from ..engine.callbacks import refusal
from ..engine.data import Digest
from ..nodes.builtin.web.forms.rendering import redirect
from ..nodes.builtin.web.listening import (
    Rejection,
    Response,
    Taken,
    is_browser,
)
from ..nodes.sdk.threads import in_thread_if
from ..runs.relatives import last_retry
from ..runs.run import StoredRun
from ..scheduler import old_links
from ..store.interface import StoreError
from . import answering, confirmation, fingerprints, link_pages, visits
from .answering import NOT_YET, RUN_HEADER
from .exchange import Exchange
from .intake import check_open, idempotency_key
from .routes import Segments, segments_of
from .tickets import (
    SIGNATURE,
    Ticket,
    acceptance,
    receipt_url,
    receipts_of,
    request_at,
    ticket_of,
    uses_of,
)
from .used_links import MayBeStale, UsedLink
from .waits import ENDED, OVER, Waits, waits_of
from .watching import Watch

ROOTS = ("webhook-waiting", "form-waiting")

KEPT = Response({"message": "The request is kept until the run waits for it"}, 202)
HEARD = Response({"message": "This request has been accepted already"})

_RETIRED = "This link has been used, and the run has a newer one"


async def answer(exchange: Exchange) -> web.StreamResponse:
    runtime, signer = exchange.runtime, exchange.runtime.callbacks.signer
    exchange.allow_origin({})  # so that a page can read a refusal too
    path, signature = exchange.incoming.rel_url.raw_path, SIGNATURE.search(exchange.query)
    token, appended = signature.group("token", "suffix") if signature else ("", None)
    root, *rest = (*segments_of(path), *segments_of(appended or ""))
    run_id, *suffix = rest or [""]
    if given_by_n8n := old_links(runtime.store, run_id):
        query = SIGNATURE.sub("", exchange.query).removesuffix("&")
        link = next((e for e in given_by_n8n if e.admits(token, suffix, query)), None)
        ticket = link and Ticket(link.run, link=0, step=link.step)
        run_id = (link or given_by_n8n[0]).run
    else:
        ticket = ticket_of(signer, run_id, token)
    receipt = signer.number_in(receipts_of(run_id), token)
    # A retry does not send again the links that have gone out, so they lead to it.
    if (row := runtime.store.run(last_retry(runtime.store, run_id))) is None:
        page = link_pages.not_valid if ticket is None else link_pages.forgotten
        if receipt is not None:
            page = link_pages.answers_arrived
        return _refuse(exchange, Rejection(404, "There is no such run"), page)
    if receipt is not None:
        return await visits.answer(exchange, row, receipt)
    if ticket is None:
        unsigned = Rejection(401, "The signature is missing or wrong")
        return _refuse(exchange, unsigned, link_pages.not_valid)

    exchange.body.door = row.identity.workflow
    address, key = (root, *suffix), idempotency_key(exchange)
    keyed = key and fingerprints.of_key(row.identity.salt, ticket, exchange.method, address, key)
    try:
        ticket = await confirmation.unwrap(exchange, ticket)
        waits = await waits_of(runtime, row, ticket)
        return await enter(exchange, waits, address, keyed)
    except Rejection as rejection:
        if rejection.status != 409:
            raise
        # Its sender may have died before it had the first reply, and must not fail for that.
        if keyed and acceptance(uses_of(StoredRun(runtime.store, row.identity), ticket), keyed):
            exchange.reply_headers[RUN_HEADER] = row.identity.id
            return exchange.reply(HEARD)
        if is_browser(exchange.headers):
            used = UsedLink(exchange, row, ticket, address)
            return exchange.reply(await used.page(rejection))
        raise


async def enter(
    exchange: Exchange, waits: Waits, address: Segments, keyed: Digest | None
) -> web.StreamResponse:
    """`keyed` is the fingerprint of a request that has an Idempotency-Key."""
    runtime, ticket = exchange.runtime, waits.ticket
    run, link, by_method = waits.run, waits.link, waits.listeners_at(address)
    exchange.allow_origin({name: next(iter(each.values())) for name, each in by_method.items()})
    if exchange.method == hdrs.METH_OPTIONS:
        return exchange.reply(Response(status=204))
    if not by_method and waits.listeners_at((ROOTS[1], *address[1:])):
        # As in n8n, `$execution.resumeUrl` leads on to a form.
        rest = exchange.incoming.rel_url.raw_path_qs.removeprefix(f"/{address[0]}")
        form = f"{runtime.settings.base_url}/{ROOTS[1]}{rest}"
        return exchange.reply(Response(status=307, headers={"location": form}))
    if (listeners := by_method.get(exchange.method)) is None:
        unknown = Rejection(404, f"No node of the run takes a {exchange.method} at this address")
        return _refuse(exchange, unknown, link_pages.not_valid)
    if ticket.link not in (None, link.number):
        raise Rejection(409, _RETIRED)
    is_tied, step = ticket.step is not None, waits.open_among(listeners)
    if is_tied and step is None:
        raise Rejection(409, ENDED)

    check_open(runtime)
    request = await request_at(exchange, run.id, address)
    if not is_tied:
        request.last_use = link_pages.last_use(link)
    taken, nodes = await waits.offer(listeners, request)
    is_large = exchange.body.is_large
    if isinstance(taken, Response):
        return await exchange.reply_from(run.payloads, taken, is_large=is_large)

    has_seen_wait = is_tied or taken.has_seen_wait
    # Where a node listened is not known once a move has taken it out of the workflow.
    gone = (name for name in link.lapsed if name not in waits.workflow.nodes)
    seen_step = step.last_number if step else run.state.step
    fingerprint = keyed or await in_thread_if(
        is_large, fingerprints.of_request, run.identity.salt, link.accepted, address, request
    )
    callback = e.Callback(
        secrets.token_hex(8),
        link.number,
        fingerprint,
        nodes,
        await run.payloads.store_items(taken.items),
        step=seen_step if has_seen_wait or taken.is_for_this_wait else None,
        is_keyed=keyed is not None,
        listeners=() if has_seen_wait else (*listeners, *gone),
        is_from_page=ticket.link is None,
    )
    if reason := refusal(waits.workflow, run.state, callback):
        raise _rejection(reason, callback)
    return await _deliver(exchange, run, callback, taken)


async def _deliver(
    exchange: Exchange, run: StoredRun, callback: e.Callback, taken: Taken
) -> web.StreamResponse:
    """The run's owner decides, so of several things that race for a wait only one ends it."""
    runtime, is_person = exchange.runtime, is_browser(exchange.headers)
    check_open(runtime)
    with runtime.follow(run.identity, run.state.seq) as follower:
        await runtime.callbacks.post(run, callback)
        exchange.reply_headers[RUN_HEADER] = run.id
        verdict = None
        with suppress(StoreError):  # the request is stored, so its sender must not repeat it
            async with exchange.waiting():
                verdict = await runtime.callbacks.verdict_on(follower, run.id, callback)
                if verdict is None:
                    raise Rejection(409, OVER)
        match verdict:
            case e.CallbackRefused():
                raise _rejection(verdict.reason, callback)
            case e.CallbackAccepted(is_early=True):
                return exchange.reply(link_pages.kept() if is_person else KEPT)
            case e.CallbackAccepted():
                exchange.body.hand_to(runtime, run.id)
                taken.items = ()
                resumed = await follower.next(lambda _: True)  # it is in the same commit
                otherwise = NOT_YET
                if is_person and taken.awaits != "replies":
                    taken.respond = partial(link_pages.for_person, taken.respond)
                    otherwise = link_pages.counted(NOT_YET.status)
                if taken.meanwhile and callback.step:
                    otherwise = redirect(receipt_url(runtime, run.id, callback.step))
                watch = Watch(runtime, follower, taken, resumed)
                return await answering.answer(exchange, watch, otherwise)
            case _:
                return exchange.reply(link_pages.undecided() if is_person else NOT_YET)


def _refuse(
    exchange: Exchange, rejection: Rejection, page: Callable[[int], Response]
) -> web.Response:
    if not is_browser(exchange.headers):
        raise rejection
    return exchange.reply(page(rejection.status))


def _rejection(reason: reasons.RefuseReason, callback: e.Callback) -> Rejection:
    match reason:
        case reasons.LinkRetired():
            return Rejection(409, _RETIRED)
        case reasons.AlreadyAccepted() if callback.listeners:
            return MayBeStale("This request has been accepted already", callback)
        case reasons.WaitLapsed():
            return MayBeStale("A wait at this address ran out before this request came", callback)
        case reasons.AlreadyAccepted() | reasons.NoWaitAhead():
            return Rejection(409, ENDED)
        case reasons.TooManyKept(limit):
            return Rejection(503, f"The run has {limit} requests still to come to")
