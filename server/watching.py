"""Picks out the moments of a run at which a caller is told something.

An answer is made from the log alone. So it is on disk before it is sent, any process can give it,
and a repeated request gets the same one. Only a draft goes out sooner, to a caller who is streamed
to, and that is withdrawn unless a recorded reply bears it out.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile

import msgspec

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


class Watch:
    """One caller's."""

    def __init__(
        self, runtime: Runtime, follower: Follower, taken: Taken, resumed: e.Entry | None
    ) -> None:
        self._runtime = runtime
        self._follower = follower
        self._taken = taken
        self._resumed = resumed
        self._pops: dict[NodeName | None, tuple[int, int]] = {}
        """The step and the run index at which each node was last seen to begin."""
        self._last_replies: dict[NodeName, int] = {}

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
        find = follower.next_or_draft if self._taken.awaits == "replies" else follower.next
        while isinstance(entry := await find(self._is_answer, self._gives_up), Draft):
            if progress := self._drafted(entry):
                return progress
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
                item=event.item,
                is_partial=event.is_partial,
                is_large=is_large,
                page=None if reply.page_suffix is None else step,
            )
        if isinstance(event, _WAKING):
            return self._standing(self._past)
        return None if isinstance(event, e.RunHeld) else self._standing(_as_of(follower.run, entry))

    def _drafted(self, draft: Draft) -> Progress | None:
        """None if its reply has been given, or if it is for another caller."""
        follower, conversation = self._follower, self._conversation
        step, index = self._pops.get(draft.node, (0, 0))
        if not draft.text or self._last_replies.get(draft.node, 0) > draft.after_seq:
            return None
        if not conversation.is_whole_run:
            state = follower.run.state
            if not conversation.has_reply(state, draft.node, step or state.step):
                return None
        return Progress(
            follower.payloads,
            self._runtime.now(),
            draft.node,
            reply=Response(draft.text),
            run_index=index,
            item=draft.item,
            is_partial=True,
            is_draft=True,
        )

    def _gives_up(self) -> bool:
        return self._gives_up_on(self._follower.run)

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
        elif type(event) is e.Replied:
            self._last_replies[event.node] = entry.seq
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
        yield Progress(run.payloads, entry.at, event.node, reply=reply, is_partial=event.is_partial)
        if taken.awaits != "replies":
            return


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


def _as_of(run: StoredRun, entry: e.Entry) -> StoredRun:
    if run.state.seq != entry.seq:
        run = StoredRun(run.store, run.identity)
        next(each for each in run.unfold() if each.seq == entry.seq)
    return run
