"""Keeps a caller waiting until the run has come far enough to answer.

An answer is made from the log alone. So it is on disk before it is sent, any process can give it,
and a repeated request gets the same one.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cached_property

import msgspec
from aiohttp import web

from ..engine import events as e
from ..engine import reasons
from ..engine.data import Digest
from ..engine.decide import LINGER_MS
from ..engine.lifecycle import Phase
from ..engine.step import Step
from ..engine.workflow import NodeName
from ..nodes.builtin.web.listening import Feed, Progress, Response, Taken
from ..nodes.builtin.web.reply_bytes import names_much_data
from ..nodes.sdk.threads import MANY_BYTES, in_thread_if
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..scheduler import Follower, Runtime
from ..store.interface import OutOfReach, Store, StoreError
from .conversation import Conversation
from .exchange import Exchange, add_to
from .tickets import page_url

RUN_HEADER = "stepfold-run"
ROLL_CALL_S = 1

NOT_YET = Response({"message": "The request is stored. Its run cannot answer now"}, 202)


class Callers:
    """Those who wait. A handler is not canceled when its caller hangs up, since a caller that
    sends a request and leaves at once still means it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[asyncio.Timeout, Exchange] = {}

    @asynccontextmanager
    async def waiting(self, exchange: Exchange) -> AsyncGenerator[None]:
        """Leaves the block early if the caller or the store has gone, or the server stops."""
        with suppress(TimeoutError, ConnectionError, OutOfReach):
            async with asyncio.timeout(None) as patience:
                self._waiting[patience] = exchange
                try:
                    yield
                finally:
                    self._waiting.pop(patience, None)

    async def forget_the_gone(self) -> None:
        while True:
            await asyncio.sleep(ROLL_CALL_S)
            self._release([key for key, each in self._waiting.items() if each.is_abandoned])

    async def release_all(self) -> None:
        """They will be told that their runs are stored, so a commit comes first."""
        waiting = list(self._waiting)
        with suppress(StoreError):
            if waiting:
                await self._runtime.flush()
            self._release(waiting)

    async def answer(
        self, exchange: Exchange, taken: Taken, follower: Follower, resumed: e.Entry | None = None
    ) -> web.StreamResponse:
        """The follower's next event is the first that may answer. `resumed` ended a wait."""
        watch, progress = _Watch(self._runtime, follower, taken, resumed), None
        if taken.awaits == "replies":
            return await self._stream(exchange, taken, follower, watch)
        async with self.waiting(exchange):
            progress = await watch.next()
        with suppress(OutOfReach):
            if progress:
                is_large = progress.is_large
                response = await in_thread_if(is_large, taken.respond, progress)
                return await exchange.reply_from(progress.payloads, response, is_large=is_large)
        return exchange.reply(NOT_YET)

    async def _stream(
        self, exchange: Exchange, taken: Taken, follower: Follower, watch: "_Watch"
    ) -> web.StreamResponse:
        stream: web.StreamResponse = exchange.reply(NOT_YET)
        async with self.waiting(exchange):
            stream = await exchange.stream(taken.respond(Progress(follower.payloads)))
            with suppress(StoreError):  # it is too late for another status
                while progress := await watch.next():
                    response = await in_thread_if(progress.is_large, taken.respond, progress)
                    await add_to(stream, progress.payloads, response, is_large=progress.is_large)
                    if progress.reply is None:
                        break
        return stream

    async def feed(self, exchange: Exchange, feed: Feed) -> web.StreamResponse:
        stream = await exchange.stream(feed)
        async with aclosing(feed.pieces), self.waiting(exchange):
            async for piece in feed.pieces:
                await stream.write(piece.encode())
        return stream

    def _release(self, chosen: list[asyncio.Timeout]) -> None:
        for patience in chosen:
            if self._waiting.pop(patience, None):
                patience.reschedule(0)


class _Watch:
    """Picks out the moments of a run at which a caller is told something."""

    def __init__(
        self, runtime: Runtime, follower: Follower, taken: Taken, resumed: e.Entry | None
    ) -> None:
        self._runtime = runtime
        self._follower = follower
        self._taken = taken
        self._resumed = resumed
        self._pops: dict[NodeName | None, tuple[int, int]] = {}
        """The step and the run index at which each node was last seen to begin."""

    @cached_property
    def _conversation(self) -> Conversation:
        return Conversation(self._follower.run, self._taken.outwaits, self._resumed)

    async def next(self) -> Progress | None:
        """None if the run is held, for who knows how long."""
        follower = self._follower
        if self._taken.awaits == "nothing":
            return Progress(follower.payloads)
        if (entry := await follower.next(self._is_answer, self._is_not_worth_waiting)) is None:
            return None if _is_on_hold(follower.run) else self._standing(follower.run)
        if isinstance(event := entry.event, e.Replied):
            payloads, (step, index) = follower.payloads, self._pops.get(event.node, (entry.step, 0))
            is_large = payloads.size(event.reply) > MANY_BYTES
            reply = await in_thread_if(is_large, _reply_in, payloads, event.reply)
            is_large = is_large or names_much_data(reply, payloads)
            if reply.page_suffix is not None:
                url = page_url(self._runtime, follower.run.id, step, reply.page_suffix)
                reply = msgspec.structs.replace(reply, headers=reply.headers | {"location": url})
            return Progress(
                payloads, entry.at, event.node, reply=reply, run_index=index, is_large=is_large
            )
        return None if isinstance(event, e.RunHeld) else self._standing(_as_of(follower.run, entry))

    def _is_not_worth_waiting(self) -> bool:
        """For a run at rest: it is held, or in a long wait, maybe a child's."""
        run = self._follower.run
        steps = self._conversation.open_steps(run.state)
        waits = [step.node for step in steps if step.suspended or step.phase is Phase.WAITING]
        stays = all(map(self._taken.outwaits, waits)) if waits else not run.state.waits
        return _is_on_hold(run) or (not stays and _rests_for_long(run))

    def _is_answer(self, entry: e.Entry) -> bool:
        event = entry.event
        if type(event) is e.NodePopped:
            self._pops[event.node] = entry.step, event.run_index
        elif type(event) is e.RunHeld:
            return _is_on_hold(self._follower.run)
        if not _answers(entry, self._taken):
            return False
        if type(event) is e.RunFinished or self._conversation.is_whole_run:
            return True
        # While one branch waits another may yet reply, so the caller stays until the run rests.
        return type(event) is e.Replied and self._conversation.has_reply(
            self._follower.run.state, event.node, entry.step
        )

    def _standing(self, run: StoredRun) -> Progress:
        return self._conversation.standing(run.state, run.payloads.opened_by(self._follower.sealer))


def told(store: Store, workflow_id: str, run_id: str, taken: Taken) -> list[Progress]:
    """What that run has told its caller so far. Nothing is known once its data is gone."""
    row = store.run(run_id)
    if row is None or row.identity.workflow != workflow_id or not row.identity.salt:
        return []
    return [*_told_by(StoredRun(store, row.identity), taken)]


def _told_by(run: StoredRun, taken: Taken) -> Iterator[Progress]:
    for entry in (each for each in run.unfold() if _answers(each, taken)):
        if not isinstance(event := entry.event, e.Replied):
            yield Conversation(run, taken.outwaits).standing(run.state, run.payloads)
            return
        reply = _reply_in(run.payloads, event.reply)
        yield Progress(run.payloads, entry.at, event.node, reply=reply)
        if taken.awaits != "replies":
            return


def _reply_in(payloads: Payloads, digest: Digest) -> Response:
    return msgspec.json.decode(payloads.read(digest), type=Response)


def _answers(entry: e.Entry, taken: Taken) -> bool:
    event = entry.event
    if type(event) is e.Replied:
        return taken.awaits != "end"
    # A body's wait may be only a timeout beside its calls, so it counts once the run rests.
    if type(event) is e.RunSuspended and not event.step:
        is_long = event.until is not None and event.until - entry.at >= LINGER_MS
        return (is_long or event.awaits == "callback") and not taken.outwaits(event.node)
    return type(event) is e.RunFinished


def _is_on_hold(run: StoredRun) -> bool:
    """A run in its workflow's queue soon has its turn."""
    return not isinstance(run.state.held, reasons.Queued | None)


def _rests_for_long(run: StoredRun) -> bool:
    """A worker that stops lets go of runs in short waits too, and another goes on with those."""
    waits = run.state.waits if run.state.is_resting else []
    return run.state.held is not None or (
        bool(waits) and all(_is_long(run, *each) for each in waits)
    )


def _is_long(run: StoredRun, step: Step, suspended: e.RunSuspended) -> bool:
    if step.child and (row := run.store.run(step.child)):
        return _rests_for_long(StoredRun(run.store, row.identity).replay())
    is_soon = suspended.until is not None and suspended.until - run.state.updated_at < LINGER_MS
    return not (is_soon and suspended.awaits == "time")


def _as_of(run: StoredRun, entry: e.Entry) -> StoredRun:
    if run.state.seq != entry.seq:
        run = StoredRun(run.store, run.identity)
        next(each for each in run.unfold() if each.seq == entry.seq)
    return run
