"""Keeps a caller waiting until the run has come far enough to answer.

An answer is made from the log alone. So it is on disk before it is sent, any process can give it,
and a repeated request gets the same one.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cached_property
from itertools import takewhile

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
PERSONS_PATIENCE_S: float = 2
"""How long a person who has sent a form looks at it, before a page says that work is under way."""

NOT_YET = Response({"message": "The request is stored. Its run cannot answer now"}, 202)

_WAKING = (e.CallbackAccepted, e.RunResumed)


class Callers:
    """Those who wait. A handler is not canceled when its caller hangs up, since a caller that
    sends a request and leaves at once still means it."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: dict[asyncio.Timeout, Exchange] = {}

    @asynccontextmanager
    async def waiting(
        self, exchange: Exchange, limit_s: float | None = None
    ) -> AsyncGenerator[None]:
        """Leaves the block early if the caller or the store has gone, or the server stops."""
        with suppress(TimeoutError, ConnectionError, OutOfReach):
            async with asyncio.timeout(limit_s) as patience:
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
        self,
        exchange: Exchange,
        taken: Taken,
        follower: Follower,
        resumed: e.Entry | None = None,
        otherwise: Response = NOT_YET,
    ) -> web.StreamResponse:
        """The follower's next event is the first that may answer. `resumed` ended a wait.

        `otherwise` is for a caller who cannot be kept until there is something to tell.
        """
        if taken.awaits == "replies":
            watch = _Watch(self._runtime, follower, taken, resumed)
            return await self._stream(exchange, taken, follower, watch)
        progress = await self.progress(exchange, taken, follower, resumed)
        return await tell(exchange, taken, progress, otherwise)

    async def progress(
        self,
        exchange: Exchange,
        taken: Taken,
        follower: Follower,
        resumed: e.Entry | None,
        limit_s: float | None = None,
    ) -> Progress | None:
        """None if the caller cannot be kept until there is something to tell."""
        async with self.waiting(exchange, limit_s or (taken.meanwhile and PERSONS_PATIENCE_S)):
            return await _Watch(self._runtime, follower, taken, resumed).next()
        return None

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
            if self._waiting.pop(patience, None) and not patience.expired():
                patience.reschedule(0)


async def tell(
    exchange: Exchange, taken: Taken, progress: Progress | None, otherwise: Response
) -> web.StreamResponse:
    with suppress(OutOfReach):
        if progress:
            is_large = progress.is_large
            response = await in_thread_if(is_large, taken.respond, progress)
            return await exchange.reply_from(progress.payloads, response, is_large=is_large)
    return exchange.reply(otherwise)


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

    @cached_property
    def _past(self) -> StoredRun:
        """The run as it was just before the last event that `_had_left` was asked about."""
        return StoredRun(self._runtime.store, self._follower.run.identity)

    async def next(self) -> Progress | None:
        """None if the run is held, for who knows how long."""
        follower = self._follower
        if self._taken.awaits == "nothing":
            return Progress(follower.payloads)
        entry = await follower.next(self._is_answer, lambda: self._gives_up_on(follower.run))
        if entry is None:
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
                payloads,
                entry.at,
                event.node,
                reply=reply,
                run_index=index,
                is_large=is_large,
                page=None if reply.page_suffix is None else step,
            )
        if isinstance(event, _WAKING):
            return self._standing(self._past)
        return None if isinstance(event, e.RunHeld) else self._standing(_as_of(follower.run, entry))

    def _gives_up_on(self, run: StoredRun) -> bool:
        """For a run at rest: it is held, or in a long wait, maybe a child's."""
        steps = self._conversation.open_steps(run.state)
        waits = [step.node for step in steps if step.suspended or step.phase is Phase.WAITING]
        stays = all(map(self._taken.outwaits, waits)) if waits else not run.state.waits
        return _is_on_hold(run) or (not stays and _rests_for_long(run))

    def _had_left(self, waking: e.Entry) -> bool:
        """Whether the run was resting before that event, so that the caller had been answered.

        A log does not say when parallel branches came to rest. Without this, someone who asks
        again later would be given a reply that was meant for whoever woke the run.
        """
        if self._conversation.is_whole_run:
            return False
        past = self._past
        for entry, link in takewhile(lambda each: each[0].seq < waking.seq, past.unseen()):
            past.apply(entry, link)
        return past.state.held is None and self._gives_up_on(past)

    def _is_answer(self, entry: e.Entry) -> bool:
        event = entry.event
        if type(event) is e.NodePopped:
            self._pops[event.node] = entry.step, event.run_index
        elif type(event) is e.RunHeld:
            return _is_on_hold(self._follower.run)
        elif isinstance(event, _WAKING):
            return self._had_left(entry)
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
