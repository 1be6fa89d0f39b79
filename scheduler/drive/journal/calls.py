"""Calls to the outside: each is on disk before it is made, and an effect before it is relied on."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NoReturn, Protocol

import msgspec

from ....engine import events as e
from ....engine import reasons
from ....engine.commands import Ready
from ....engine.data import Digest
from ....engine.journal import Call, needs_operator
from ....engine.outcomes import Hold, Outcome
from ....engine.step import Step, StepKey
from ....engine.workflow import NodeName
from ....nodes.sdk.body_host import Work
from ....nodes.sdk.call_policy import Arrived, Asked, CallPolicy, Finding, Reply, Request
from ....nodes.sdk.errors import Failure, NodeError
from ....nodes.secrets import MASK
from ....runs.payloads import Payloads
from ..live_run import LiveRun
from .matching import CallMatcher, Match

KEY_LENGTH = 32

Used = tuple[NodeName, ...] | None
"""The sub-nodes that have worked within the step so far, if its node has any."""


class Driving(Protocol):
    """What the journal needs of the run's driver."""

    work_for: Callable[[int], Work]
    """Gives the work of each request of the body that is in memory."""

    def decide(self, outcome: Outcome) -> Ready: ...

    def lanes_of(self, steps: Iterable[StepKey]) -> list[asyncio.Task[None]]: ...

    async def park(self, step: StepKey) -> None:
        """Returns once the node may go on, unless the run is let go first."""
        ...

    def interrupt(self, step: StepKey) -> None:
        """Gives up this entry into the node. Unless the run is held, the node is entered again."""
        ...

    def note_call(self) -> None:
        """The node waits for a reply, so another branch may go on."""
        ...


class Calls:
    """The calls of one entry into a node."""

    def __init__(self, run: LiveRun, step: Step, driver: Driving) -> None:
        self._run = run
        self._driver = driver
        self._step = step
        self._node, self._id = step.node, step.id
        self._journal = step.journal
        self.matcher = CallMatcher(run, step.journal)
        self._in_flight: defaultdict[str, dict[e.CallId, asyncio.Event]] = defaultdict(dict)
        self._is_stopping = False

    async def make(self, asked: Asked[Request, Reply], used: Used) -> Reply:
        match = await self.place(asked.item, asked.kind, asked.request, asked.policy)
        call = match.same
        if not (call and call.is_answered):
            await self.stop_if_over()
            if call and call.is_to_be_resent:
                await self._resolve_doubt(asked, call)
            if not (call and call.is_answered):
                await self._send_in_place(asked, match, used)
        self.matcher.note_answer(call := self._journal.calls[match.place])
        return self._result(call, asked.reply_type)

    async def place(
        self, item: int, kind: str, request: object, policy: CallPolicy[Any, Any]
    ) -> Match:
        """Does not return if the request has come in the place of another."""
        match = self.matcher.match(item, kind, request, policy)
        if other := match.other:
            asked = self._record(request, policy)
            await self._hold(kind, reasons.RequestChanged(*other.id, other.started.request, asked))
        return match

    async def keep_receipt(self, key: str, receipt: object) -> None:
        in_flight = (self._journal.calls[each] for of in self._in_flight.values() for each in of)
        call = next(each for each in in_flight if each.started.key == key)
        stored = self._run.payloads.write_json(receipt)
        self._log(e.CallPrepared(self._node, *call.id, stored, step=self._id))
        await self._run.commit()
        await self.stop_if_canceled()

    def expire(self, places: Iterable[e.CallId]) -> None:
        if expired := sorted({each for each in places if self._journal.calls[each].is_answered}):
            self._run.append(e.CallsExpired(self._node, tuple(expired), step=self._id))

    async def stop_if_over(self) -> None:
        """The driver is about to be interrupted, and nothing new may leave before it is."""
        if self._is_stopping or self._run.services.is_draining:
            await asyncio.Future[None]()
        await self.stop_if_canceled()

    async def stop_if_canceled(self) -> None:
        if self._run.state.finished:
            await asyncio.Future[None]()

    # Sending

    async def _send_in_place(self, asked: Asked[Request, Reply], match: Match, used: Used) -> None:
        """Chooses the key and the bytes. Those of a call in doubt are the ones that it had."""
        run, earlier = self._run, self._journal.calls.get(match.place)
        doubted = self._repeated(asked, match)
        was_sent = doubted is not None and doubted.has_arrived is not False
        if not was_sent and asked.policy.stale and (stale := [*asked.policy.stale()]):
            await self._stop(asked.kind, lambda: self.expire(stale))

        # Even a call that surely failed keeps its key if it got no reply: that costs nothing.
        kept = doubted or (earlier if earlier and _is_unanswered(earlier) else None)
        key = kept.started.key if kept else run.secret("call", run.id, run.state.seq)[:KEY_LENGTH]
        request = self._request_of(doubted, asked.request) if doubted else asked.request
        again = "in doubt" if doubted else earlier and (earlier.repeat or "retry")
        recorded, nature = self._record(request, asked.policy), asked.policy.nature
        run.append(
            e.CallStarted(
                self._node,
                *match.place,
                asked.kind,
                recorded,
                key,
                again,
                None,
                nature,
                sub_node=None if asked.by == self._node else asked.by,
                used=used,
                step=self._id,
            )
        )

        may_have_arrived = was_sent or bool(
            kept and kept.outcome == "in doubt" and kept.has_arrived is not False
        )
        await self._send(asked, request, self._journal.calls[match.place], may_have_arrived)

    def _repeated(self, asked: Asked[Request, Reply], match: Match) -> Call | None:
        """The call in doubt that this one repeats, if it does."""
        if (call := match.same) is None:
            return self.matcher.repeated_by(asked.item, asked.request)
        if call.is_of_format_1 and call.outcome == "failed":
            return (
                call
                if asked.policy.leaves_doubt(self._result(call, asked.reply_type), False)
                else None
            )
        has_new_basis = call.has_arrived is False and self.matcher.has_new_answer_since(call)
        # The operator's new workflow applies, unless a key ties the call to its bytes.
        is_mended = call.on_change == "keep" and call.started.nature not in ("keyed", None)
        return call if call.is_to_be_resent and not (has_new_basis or is_mended) else None

    def _request_of(self, call: Call, rebuilt: Request) -> Request:
        recorded = self._run.payloads.read(call.started.request)
        if call.is_of_format_1 and MASK.encode() in recorded:
            return rebuilt
        return msgspec.json.decode(recorded, type=type(rebuilt))

    async def _send(
        self, asked: Asked[Request, Reply], request: Request, call: Call, was_in_doubt: bool
    ) -> None:
        policy, landed = asked.policy, asyncio.Event()
        self._in_flight[asked.kind][call.id] = landed
        self._run.calls_in_flight[landed] = self._step.key
        self._driver.note_call()
        try:
            await self._run.commit()
            try:
                outcome = await asked.send(request, call.started.key)
            except NodeError as error:
                outcome = error
            is_in_doubt = policy.nature != "reads" and policy.leaves_doubt(outcome, was_in_doubt)
            if not is_in_doubt or policy.nature != "acts in bulk":
                await self._finish(asked, call, outcome, is_in_doubt)
                return
        finally:
            del self._in_flight[asked.kind][call.id], self._run.calls_in_flight[landed]
            landed.set()
        # The node must not go on as if many items had failed, when they may all be written.
        await self._resolve_doubt(asked, call)
        if call.finished is None:
            await self._finish(asked, call, outcome, is_in_doubt=False)

    async def _finish(
        self,
        asked: Asked[Request, Reply],
        call: Call,
        outcome: Reply | NodeError,
        is_in_doubt: bool,
    ) -> None:
        result: e.CallResult
        if isinstance(outcome, NodeError):
            result, stored = "no reply", self._run.payloads.write_json(outcome.failure)
        else:
            result = "succeeded" if asked.succeeded(outcome) else "failed"
            stored = self._record(outcome, asked.policy)
        self._log(e.CallFinished(self._node, *call.id, result, stored, is_in_doubt, step=self._id))
        # A call that only reads may be made again, so its result can share the run's next commit.
        # That comes before anything that the outside can see.
        if asked.policy.ends_step and not self._run.fault:
            if not self._id:  # a body sees to that before it hears the answer
                self._run.services.writer.at_once(self._run)
        elif asked.policy.nature != "reads" or self._run.fault:
            await self._run.commit()
        await self.stop_if_canceled()

    def _result(self, call: Call, reply_type: type[Reply]) -> Reply:
        """Read back from the log, so that a live run sees just what a recovered one does."""
        assert call.finished is not None
        return reply_in(self._run.payloads, call.finished, reply_type)

    # Doubt

    async def _resolve_doubt(self, asked: Asked[Request, Reply], call: Call) -> None:
        """Finishes the call if it has arrived. Otherwise returns only if it may be sent again."""
        payloads, policy = self._run.payloads, asked.policy
        request = self._request_of(call, asked.request)
        if call.has_arrived and policy.stand_in:
            data = call.given_reply and payloads.read_json(call.given_reply)
            await self._finish(asked, call, policy.stand_in(request, data), is_in_doubt=False)
        if call.has_arrived is not None:
            return

        finding: Finding[Reply] = None
        if policy.look_into:
            with suppress(NodeError):
                receipt = call.receipt and payloads.read_json(call.receipt)
                finding = await policy.look_into(request, receipt)
            await self.stop_if_over()
        if isinstance(finding, Arrived) or finding == "not arrived":
            self._run.append(
                e.CallChecked(self._node, *call.id, finding != "not arrived", step=self._id)
            )
        if isinstance(finding, Arrived):
            await self._finish(asked, call, finding.reply, is_in_doubt=False)
        elif finding == "unknown" or self._needs_operator(call):
            await self._hold(asked.kind, None)

    def _needs_operator(self, call: Call) -> bool:
        return needs_operator(self._run.workflow, call, self._run.services.clock.now())

    async def _hold(self, kind: str, reason: reasons.RequestChanged | None) -> NoReturn:
        """Without a reason, it is for the calls that are still in doubt once the others are in."""

        def hold() -> None:
            why = reason or reasons.CallsInDoubt(len(self._journal.in_doubt), step=self._id)
            node = self._run.state.name_in_hold(self._step)
            self._run.decide(Hold(msgspec.structs.replace(why, node=node)))

        await self._stop(kind, hold)

    async def _stop(self, kind: str, conclude: Callable[[], None]) -> NoReturn:
        """Ends this entry into the node, once its other calls of that kind have their replies.

        One of another kind may be waiting for this very call, as a driver's does for its requests.
        """
        await self.stop_if_over()
        self._is_stopping = True
        for landed in [*self._in_flight[kind].values()]:
            await landed.wait()
        await self.stop_if_canceled()
        conclude()
        self._driver.interrupt(self._step.key)
        await asyncio.Future[None]()
        raise AssertionError("the driver cancels this wait")

    def _record(self, value: object, policy: CallPolicy[Any, Any]) -> Digest:
        return self._run.payloads.write_json(value, policy.outline and policy.outline(value))

    def _log(self, event: e.Event) -> None:
        if self._run.state.finished is None:
            self._run.append(event)


def reply_in(payloads: Payloads, finished: e.CallFinished, reply_type: type[Reply]) -> Reply:
    stored = payloads.read(finished.reply)
    if finished.result == "no reply":
        raise NodeError.of(msgspec.json.decode(stored, type=Failure))
    return msgspec.json.decode(stored, type=reply_type)


def _is_unanswered(call: Call) -> bool:
    return call.finished is None or call.finished.result == "no reply" or call.outcome == "in doubt"
