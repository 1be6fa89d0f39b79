"""Brings a request at a resume URL to its run, whichever process has that, or none."""

import asyncio
import re
import secrets
from contextlib import suppress
from functools import cached_property

from aiohttp import hdrs, web

from ..engine import events as e
from ..engine import reasons
from ..engine.callbacks import nodes_ahead, refusal
from ..engine.data import ONE_EMPTY_ITEM, Digest, Input
from ..engine.workflow import NodeName
from ..nodes.builtin.web.listening import (
    Listener,
    Rejection,
    Response,
    Taken,
    WebRequest,
    is_browser,
)
from ..nodes.secrets import MASK
from ..scheduler import Runtime, TriggerContext
from ..store.interface import StoreError
from ..store.rows import RunRow
from . import confirmation, fingerprints
from .answering import NOT_YET, RUN_HEADER, Callers
from .exchange import RETRY_AFTER, Exchange
from .intake import check_open, idempotency_key, take
from .routes import Segments, segments_of
from .tickets import Ticket, acceptance, ticket_of, uses_of

ROOTS = ("webhook-waiting", "form-waiting")

KEPT = Response({"message": "The request is kept until the run waits for it"}, 202)
HEARD = Response({"message": "This request has been accepted already"})

_SIGNATURE = re.compile(r"(?:^|(?<=&))signature=(?P<token>[^/?&]*)(?P<suffix>/[^?&]*)?[?&]?")
"""Workflows from before the URL had a query append a suffix, or a `?` of their own, to it."""

_OVER = "The run is over"
_RETIRED = "This link has been used, and the run has a newer one"
_ENDED = "The run no longer waits for this"
_SEND_A_KEY = "If it is meant for a later wait, send it with an Idempotency-Key header"


class _MayBeStale(Rejection):
    """The request may have been meant for an earlier wait, which only its sender can tell."""

    def __init__(self, message: str, callback: e.Callback) -> None:
        super().__init__(409, f"{message}. {_SEND_A_KEY}")
        self.callback = callback


class _Copy:
    """The run as the log has it, for its nodes to look at."""

    def __init__(self, host: TriggerContext) -> None:
        self.host, view = host, host.run
        self.view, self.id, self.identity = view, view.id, view.log.identity
        self.state, self.payloads = view.log.state, view.payloads
        self.workflow, self.program = view.workflow, view.program

    @cached_property
    def ahead(self) -> set[NodeName]:
        return nodes_ahead(self.workflow, self.state)

    @property
    def waiting_node(self) -> NodeName | None:
        suspended = self.state.suspended
        return suspended.node if suspended and suspended.awaits == "callback" else None


class Callbacks:
    def __init__(self, runtime: Runtime, callers: Callers) -> None:
        self._runtime = runtime
        self._signer = runtime.callbacks.signer
        self._callers = callers

    async def answer(self, exchange: Exchange) -> web.StreamResponse:
        exchange.allow_origin({})  # so that a page can read a refusal too
        path, signature = exchange.incoming.rel_url.raw_path, _SIGNATURE.search(exchange.query)
        token, appended = signature.group("token", "suffix") if signature else ("", None)
        root, run_id, *suffix = (*segments_of(path), *segments_of(appended or ""))
        if (row := self._runtime.store.run(run_id)) is None:
            raise Rejection(404, "There is no such run")
        if (ticket := ticket_of(self._signer, run_id, token)) is None:
            raise Rejection(401, "The signature is missing or wrong")

        address, key = (root, *suffix), idempotency_key(exchange)
        keyed = key and fingerprints.of_key(
            row.identity.salt, ticket, exchange.method, address, key
        )
        try:
            ticket = await confirmation.unwrap(exchange, self._signer, ticket)
            run = await self._unfinished(row)
            return await self._enter(exchange, run, ticket, address, keyed)
        except Rejection as rejection:
            if rejection.status != 409:
                raise
            # Its sender may have died before it had the first reply, and must not fail for that.
            if keyed and acceptance(uses_of(self._runtime.store, ticket), keyed):
                exchange.reply_headers[RUN_HEADER] = run_id
                return exchange.reply(HEARD)
            if is_browser(exchange.headers):
                return exchange.reply(await self._page(exchange, row, ticket, address, rejection))
            raise

    async def _enter(
        self,
        exchange: Exchange,
        run: _Copy,
        ticket: Ticket,
        address: Segments,
        keyed: Digest | None,
    ) -> web.StreamResponse:
        """`keyed` is the fingerprint of a request that has an Idempotency-Key."""
        by_method = _listeners(run, address)
        exchange.allow_origin({name: next(iter(each.values())) for name, each in by_method.items()})
        if exchange.method == hdrs.METH_OPTIONS:
            return exchange.reply(Response(status=204))
        if (listeners := by_method.get(exchange.method)) is None:
            raise Rejection(404, f"No node of the run takes a {exchange.method} at this address")
        if ticket.link not in (None, run.state.link.number):
            raise Rejection(409, _RETIRED)
        is_tied = ticket.step is not None
        if is_tied and (ticket.step != run.state.step or run.waiting_node not in listeners):
            raise Rejection(409, _ENDED)

        check_open(self._runtime)
        url = "/".join([self._runtime.settings.base_url, address[0], run.id, *address[1:]])
        request = await exchange.request(
            url, {}, _SIGNATURE.sub(f"signature={MASK}&", exchange.query)
        )
        if not is_tied:
            request.last_use = confirmation.last_use(run.state.link)
        taken, nodes = await _offer(run, listeners, request)
        if isinstance(taken, Response):
            return exchange.reply(taken, run.payloads)

        has_seen_wait = is_tied or taken.has_seen_wait
        # Where a node listened is not known once a move has taken it out of the workflow.
        gone = (name for name in run.state.link.lapsed if name not in run.workflow.nodes)
        callback = e.Callback(
            secrets.token_hex(8),
            run.state.link.number,
            keyed or fingerprints.of_request(run.view.log, address, request, exchange.body),
            nodes,
            run.payloads.write_items(taken.items),
            step=run.state.step if has_seen_wait or taken.is_for_this_wait else None,
            is_keyed=keyed is not None,
            listeners=() if has_seen_wait else (*listeners, *gone),
        )
        if reason := refusal(run.workflow, run.state, callback):
            raise _rejection(reason, callback)
        return await self._deliver(exchange, run, callback, taken)

    async def _page(
        self,
        exchange: Exchange,
        row: RunRow,
        ticket: Ticket,
        address: Segments,
        rejection: Rejection,
    ) -> Response:
        """Tells a person what has become of the link, and offers the present wait, if any."""
        uses = uses_of(self._runtime.store, ticket)
        if not isinstance(rejection, _MayBeStale):
            return confirmation.refusal_page(exchange, uses[-1] if uses else None, str(rejection))

        lapses = (each for each in reversed(uses) if isinstance(each.event, e.RunResumed))
        use = acceptance(uses, rejection.callback.fingerprint) or next(lapses, None)
        token = ""
        with suppress(Rejection):
            run = await self._unfinished(row)  # afresh, since this request may have lost a race
            listeners = _listeners(run, address).get(exchange.method, {})
            if run.state.link.number == ticket.link and run.waiting_node in listeners:
                token = confirmation.token_for(self._signer, ticket, run.state.step)
        cause = "You can close this page"
        return await asyncio.to_thread(confirmation.refusal_page, exchange, use, cause, token)

    async def _unfinished(self, row: RunRow) -> _Copy:
        if row.summary.status in e.UNFINISHED:
            run = _Copy(await self._runtime.callbacks.look_at(row.identity))
            if not run.state.finished:
                return run
        raise Rejection(409, _OVER)

    async def _deliver(
        self, exchange: Exchange, run: _Copy, callback: e.Callback, taken: Taken
    ) -> web.StreamResponse:
        """The run's owner decides, so of several things that race for a wait only one ends it."""
        runtime = self._runtime
        check_open(self._runtime)
        with runtime.follow(run.identity, run.state.seq) as follower:
            await runtime.callbacks.post(run.view.log, callback)
            exchange.reply_headers[RUN_HEADER] = run.id
            verdict = None
            with suppress(StoreError):  # the request is stored, so its sender must not repeat it
                async with self._callers.waiting(exchange):
                    verdict = await runtime.callbacks.verdict_on(follower, run.id, callback)
                    if verdict is None:
                        raise Rejection(409, _OVER)
            match verdict:
                case e.CallbackRefused():
                    raise _rejection(verdict.reason, callback)
                case e.CallbackAccepted(is_early=True):
                    return exchange.reply(KEPT)
                case e.CallbackAccepted():
                    return await self._callers.answer(exchange, taken, follower)
                case _:
                    return exchange.reply(NOT_YET)


def _listeners(run: _Copy, address: Segments) -> dict[str, dict[NodeName, Listener]]:
    """By method. The node that waits now is first, and the others as they follow one another."""
    workflow, program = run.workflow, run.program
    in_play = {*run.state.tasks, *run.state.link.lapsed, run.state.node, *run.ahead}
    found: list[tuple[str, NodeName, Listener]] = []
    for name, node in workflow.nodes.items():
        if name not in in_play or node.disabled or program.problems([node]):
            continue
        if isinstance(listener := program.behaviour(name), Listener):
            routes = listener.callback_routes()
            methods = (each.method for each in routes if segments_of(each.path) == address)
            found += [(method, name, listener) for method in methods]
    found.sort(key=lambda each: (each[1] != run.waiting_node, len(workflow.ancestors(each[1]))))
    by_method: dict[str, dict[NodeName, Listener]] = {}
    for method, name, listener in found:
        by_method.setdefault(method, {})[name] = listener
    return by_method


async def _offer(
    run: _Copy, listeners: dict[NodeName, Listener], request: WebRequest
) -> tuple[Taken | Response, tuple[NodeName, ...]]:
    """What the next node makes of the request, and all that would make the same of it.

    Each checks the caller for itself, so that one that is open lets nobody past another's guard.
    """
    host, state = run.host, run.state

    async def put_to(name: NodeName) -> Taken | Response:
        fed, details = (Input(ONE_EMPTY_ITEM, None),), None
        if state.suspended and name == run.waiting_node:
            fed, stored = state.active.job.inputs, state.suspended.details
            details = stored and run.payloads.read_json(stored)
        return await take(listeners[name], host.context(name, fed), request, details)

    names = [name for name in listeners if name == run.waiting_node or name in run.ahead]
    if not names:
        raise Rejection(409, _ENDED)
    taken, takers = await put_to(names[0]), names[:1]
    for name in names[1:] if isinstance(taken, Taken) and not taken.is_for_this_wait else ():
        with suppress(Rejection):
            other = await put_to(name)
            if isinstance(other, Taken) and isinstance(taken, Taken) and other.items == taken.items:
                takers.append(name)
    return taken, tuple(takers)


def _rejection(reason: reasons.RefuseReason, callback: e.Callback) -> Rejection:
    match reason:
        case reasons.LinkRetired():
            return Rejection(409, _RETIRED)
        case reasons.AlreadyAccepted() if callback.listeners:
            return _MayBeStale("This request has been accepted already", callback)
        case reasons.WaitLapsed():
            return _MayBeStale("A wait at this address ran out before this request came", callback)
        case reasons.AlreadyAccepted() | reasons.NoWaitAhead():
            return Rejection(409, _ENDED)
        case reasons.TooManyKept(limit):
            return Rejection(503, f"The run has {limit} requests still to come to", RETRY_AFTER)
