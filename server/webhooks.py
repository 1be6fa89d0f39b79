"""Starts a run for a request to a deployed trigger: a webhook, a form or any other `Listener`."""

from contextlib import suppress
from functools import partial

from aiohttp import hdrs, web

from ..nodes.builtin.web.listening import Feed, Rejection, Request, Response, Taken
from ..runs.relatives import retry_of
from ..scheduler.drive.starting import RunDraft, run_with_key
from ..scheduler.runtime import Runtime
from ..scheduler.triggers.context import TriggerContext
from ..store.interface import Conflict
from ..store.rows import Write
from .answering import RUN_HEADER, Callers, told
from .exchange import Exchange
from .routes import Entrance, Routes, segments_of
from .taking import check_open, idempotency_key, take

ROOTS = ("webhook", "form", "mcp")


class Webhooks:
    def __init__(self, runtime: Runtime, callers: Callers) -> None:
        self._runtime = runtime
        self._services = runtime.services
        self._callers = callers
        self._routes = Routes(runtime.services.deployments)
        self._launching: set[str] = set()
        """Runs that are being stored. The runtime counts one only once it is on disk."""

    async def answer(self, exchange: Exchange) -> web.StreamResponse:
        method, segments = exchange.method, segments_of(exchange.incoming.rel_url.raw_path)
        entrances = self._routes.at(segments)
        exchange.allow_origin({name: each.listener for name, each in entrances.items()})
        if method == hdrs.METH_OPTIONS:
            return exchange.reply(Response(status=204))
        if (entrance := entrances.get(method)) is None:
            others = f". It takes {', '.join(entrances)}" if entrances else ""
            raise Rejection(404, f"No active workflow takes a {method} at this address{others}")

        self._check_room()
        address = "/".join([self._services.settings.base_url, *entrance.segments])
        request = await exchange.request(address, entrance.params(segments), exchange.query)
        request.told = partial(told, self._runtime.store, entrance.plan.program.workflow.id)
        key = idempotency_key(exchange)
        while True:
            with suppress(Conflict):  # another request was first, with the key or shared state
                return await self._enter(exchange, entrance, request, key)

    async def _enter(
        self, exchange: Exchange, entrance: Entrance, request: Request, key: str | None
    ) -> web.StreamResponse:
        runtime, plan = self._runtime, entrance.plan
        host = TriggerContext.of(self._services, plan, "webhook")
        taken = await take(entrance.listener, host.context(plan.start), request)
        if isinstance(taken, Feed):
            return await self._callers.feed(exchange, taken)
        if isinstance(taken, Response):
            if changes := host.changes():
                await self._services.writer.write(Write(changes=changes))
            return exchange.reply(taken, host.run.payloads)
        key = _run_key(exchange, key or taken.key)
        if key and (first := run_with_key(runtime.store, plan.program.workflow.id, key)):
            return await self._repeat(exchange, taken, first)
        if taken.unless_repeat is not None:
            return exchange.reply(taken.unless_repeat)

        self._check_room()
        run = RunDraft(host.run, plan).begin(taken.items, key=key, changes=host.changes())
        with runtime.follow(run.identity) as follower:
            self._launching.add(run.id)
            try:
                await runtime.launch(run, stored=taken.awaits in ("nothing", "replies"))
            finally:
                self._launching.remove(run.id)
            exchange.reply_headers[RUN_HEADER] = run.id
            return await self._callers.answer(exchange, taken, follower)

    async def _repeat(self, exchange: Exchange, taken: Taken, run_id: str) -> web.StreamResponse:
        while retry := retry_of(
            self._runtime.store, run_id
        ):  # its log begins with the same replies
            run_id = retry
        exchange.reply_headers[RUN_HEADER] = run_id
        row = self._runtime.store.run(run_id)
        if row is None or not row.identity.salt:
            raise Rejection(410, "The Idempotency-Key has had its run, whose data is gone")
        with self._runtime.follow(row.identity) as follower:
            follower.read_log()
            return await self._callers.answer(exchange, taken, follower)

    def _check_room(self) -> None:
        room, launching = self._runtime.room, self._launching
        has_room = room > len(launching) or room > len(
            launching.difference(self._runtime.ownership.drivers)
        )
        check_open(self._services, has_room)


def _run_key(exchange: Exchange, key: str | None) -> str | None:
    """With its address, a key cannot fetch what another trigger of the workflow has answered."""
    incoming = exchange.incoming
    return f"{incoming.method} {incoming.rel_url.raw_path.removesuffix('/')} {key}" if key else None
