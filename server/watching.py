"""Picks out the moments of a run at which a caller is told something.

An answer is made from the log alone. So it is on disk before it is sent, any process can give it,
and a repeated request gets the same one. Only a draft goes out sooner, to a caller who is streamed
to, and that is withdrawn unless a recorded reply bears it out.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

import msgspec
from msgspec import structs

from ..engine import events as e
from ..engine import reasons
from ..engine.data import Digest
from ..engine.decide import LINGER_MS
from ..engine.lifecycle import Phase
from ..engine.step import Step
from ..engine.workflow import NodeName
from ..nodes.builtin.web.listening import Progress, Response, Taken
from ..nodes.builtin.web.reply_bytes import names_much_data
from ..nodes.sdk.threads import MANY_BYTES, in_thread_if
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..scheduler import Draft, Follower, Runtime
from ..store.interface import Store
from .conversation import Conversation
from .tickets import page_url

_WAKING = (e.CallbackAccepted, e.RunResumed)
_TURN_ENDS = (e.NodeAsked, e.TaskRecorded)
"""A draft that has had no reply by then has come to nothing."""


class Watch:
    """One caller's. The follower's next event is the first that may answer, and `resumed` has
    ended a wait."""

    def __init__(
        self, runtime: Runtime, follower: Follower, taken: Taken, resumed: e.Entry | None = None
    ) -> None:
        self._runtime = runtime
        self.follower = follower
        self.taken = taken
        self._resumed = resumed
        self._pops: dict[NodeName | None, tuple[int, int]] = {}
        """The step and the run index at which each node was last seen to begin."""
        self._turn_ends: dict[NodeName, int] = {}
        """The last event at which each node replied, called its tools or ended."""
        self._drafts: dict[NodeName, Progress] = {}
        """Those that the caller has been sent, and that are still open."""
        self._waiters: set[NodeName] = set()

    @cached_property
    def _conversation(self) -> Conversation:
        return Conversation(self.follower.run, self.taken.outwaits, self._resumed)

    @cached_property
    def _past(self) -> StoredRun:
        """The run as far as `_as_of` has folded it."""
        return StoredRun(self._runtime.store, self.follower.run.identity)

    async def next(self) -> Progress | None:
        """None if the run is held, for who knows how long."""
        follower = self.follower
        if self.taken.awaits == "nothing":
            return Progress(follower.payloads)
        find = follower.next_or_draft if self.taken.awaits == "replies" else follower.next
        while news := await find(self._is_news, lambda: self._gives_up_on(follower.run)):
            if isinstance(news, Draft):
                progress = self._drafted(news)
            elif isinstance(event := news.event, e.Replied):
                progress = await self._replied(news, event)
            elif isinstance(event, _TURN_ENDS):
                progress = structs.replace(self._drafts.pop(event.node), reply=Response())
            elif isinstance(event, e.RunHeld):
                return None
            else:
                is_waking = isinstance(event, _WAKING)
                progress = self._standing(self._as_of(news.seq - 1 if is_waking else news.seq))
            if progress:
                return progress
        return None if _is_on_hold(follower.run) else self._standing(follower.run)

    async def _replied(self, entry: e.Entry, event: e.Replied) -> Progress | None:
        """None if it is for another caller."""
        follower, payloads = self.follower, self.follower.payloads
        is_large = payloads.size(event.reply) > MANY_BYTES
        reply = await in_thread_if(is_large, _reply_in, payloads, event.reply)
        if not (self.taken.is_chat if reply.is_for_chat else self._hears(event.node, entry.step)):
            return None
        self._drafts.pop(event.node, None)
        step, index = self._pops.get(event.node, (entry.step, 0))
        if reply.page_suffix is not None:
            url = page_url(self._runtime, follower.run_id, step, reply.page_suffix)
            reply = structs.replace(reply, headers=reply.headers | {"location": url})
        return Progress(
            payloads,
            entry.at,
            event.node,
            reply=reply,
            run_index=index,
            item=event.item,
            is_partial=event.is_partial,
            is_large=is_large or names_much_data(reply, payloads),
            page=None if reply.page_suffix is None else step,
        )

    def _drafted(self, draft: Draft) -> Progress | None:
        """None if its turn is over, or if it is for another caller."""
        step, index = self._pops.get(draft.node, (0, 0))
        is_over = self._turn_ends.get(draft.node, 0) > draft.after_seq
        if is_over or not (draft.text and self._hears(draft.node, step)):
            return None
        self._drafts[draft.node] = Progress(
            self.follower.payloads,
            self._runtime.now(),
            draft.node,
            reply=Response(draft.text),
            run_index=index,
            item=draft.item,
            is_partial=True,
            is_draft=True,
        )
        return self._drafts[draft.node]

    def _hears(self, node: NodeName, step: int) -> bool:
        """Whether what the node says at that step is for this caller. Step 0 stands for now."""
        if self._conversation.is_whole_run:
            return True
        state = self.follower.run.state
        return self._conversation.has_reply(state, node, step or state.step)

    def _gives_up_on(self, run: StoredRun) -> bool:
        """For a run at rest: it is held, or in a long wait, maybe a child's."""
        steps = self._conversation.open_steps(run.state)
        waits = [step.node for step in steps if step.suspended or step.phase is Phase.WAITING]
        stays = all(map(self.taken.outwaits, waits)) if waits else not run.state.waits
        return _is_on_hold(run) or (not stays and _rests_for_long(run))

    def _had_left(self, waking: e.Entry) -> bool:
        """Whether the run was resting before that event, so that the caller had been answered.

        A log does not say when parallel branches came to rest. Without this, someone who asks
        again later would be given a reply that was meant for whoever woke the run.
        """
        if self._conversation.is_whole_run:
            return False
        past = self._as_of(waking.seq - 1)
        return past.state.held is None and self._gives_up_on(past)

    def _as_of(self, seq: int) -> StoredRun:
        """The run just after that event, which is no earlier than the last one asked for."""
        if (run := self.follower.run).state.seq != seq:
            run = self._past
            for entry, link in takewhile(lambda each: each[0].seq <= seq, run.unseen()):
                run.apply(entry, link)
        return run

    def _is_news(self, entry: e.Entry) -> bool:
        event = entry.event
        _note_waiter(self._waiters, event)
        if type(event) is e.NodePopped:
            self._pops[event.node] = entry.step, event.run_index
        elif type(event) is e.Replied:
            self._turn_ends[event.node] = entry.seq
        elif isinstance(event, _TURN_ENDS):
            self._turn_ends[event.node] = entry.seq
            return event.node in self._drafts
        elif type(event) is e.RunHeld:
            return _is_on_hold(self.follower.run)
        elif isinstance(event, _WAKING):
            return self._had_left(entry)
        if not _answers(entry, self.taken):
            return False
        # While one branch waits another may yet reply, so the caller stays until the run rests.
        return type(event) is not e.RunSuspended or self._conversation.is_whole_run

    def _standing(self, run: StoredRun) -> Progress:
        payloads = run.payloads.opened_by(self.follower.sealer)
        return self._conversation.standing(run.state, payloads, self._waiters)


def told(store: Store, workflow_id: str, run_id: str, taken: Taken) -> Iterator[Progress]:
    """What that run has told its caller so far. Nothing is known once its data is gone."""
    row = store.run(run_id)
    if row is None or row.identity.workflow != workflow_id or not row.identity.salt:
        return
    run = StoredRun(store, row.identity)
    waiters: set[NodeName] = set()
    for entry in run.unfold():
        _note_waiter(waiters, event := entry.event)
        if not _answers(entry, taken):
            continue
        if not isinstance(event, e.Replied):
            yield Conversation(run, taken.outwaits).standing(run.state, run.payloads, waiters)
            return
        reply = _reply_in(run.payloads, event.reply)
        if reply.is_for_chat and not taken.is_chat:
            continue
        yield Progress(run.payloads, entry.at, event.node, reply=reply, is_partial=event.is_partial)
        if taken.awaits != "replies":
            return


def _note_waiter(waiters: set[NodeName], event: e.Event) -> None:
    if type(event) is e.RunSuspended and event.awaits == "callback":
        waiters.add(event.node)


def _reply_in(payloads: Payloads, digest: Digest) -> Response:
    return msgspec.json.decode(payloads.read(digest), type=Response)


def _answers(entry: e.Entry, taken: Taken) -> bool:
    event = entry.event
    if type(event) is e.Replied:
        return taken.awaits == "replies" if event.is_partial else taken.awaits != "end"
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
