"""What one entry into a body asks of the run. A `BodyHost`."""

import asyncio
from collections.abc import Callable, Collection

import msgspec

from ....engine import events as e
from ....engine.body.state import Body
from ....engine.data import Millis
from ....engine.lifecycle import Phase
from ....engine.outcomes import Cancel, Request
from ....engine.step import Step
from ....nodes.sdk.body_host import Work
from ....store.rows import Post
from ..live_run import AttachedWrite, LiveRun, seed_of
from .calls import Driving


class BodyRequests:
    def __init__(self, run: LiveRun, step: Step, driver: Driving) -> None:
        self._run = run
        self._step = step
        self._driver = driver
        self._blank = Body(step.node, step.started_at)
        self.seed = seed_of(run.identity.salt, step.number)

    @property
    def record(self) -> Body:
        return self._run.state.body or self._blank

    def lend(self, work_for: Callable[[int], Work]) -> None:
        self._driver.work_for = work_for

    async def secure_answers(self) -> None:
        """Nothing leaves the process before the next commit, which waits for the disk."""
        if self._run.has_unsaved_events:
            await self._run.commit(is_synced=False)

    def request(self, asked: e.StepRequested) -> int:
        self._stop_if_over()
        self._driver.decide(Request(asked))
        self._stop_if_over()
        return self._run.state.pops

    def is_calling(self, request: int) -> bool:
        step = self.record.step_for(request)
        calls = step.journal.calls.values() if step and step.phase is Phase.RUNNING else ()
        return any(call.started.child is None and not call.repeat for call in calls)

    async def let_land(self, requests: Collection[int], at_most_ms: Millis) -> None:
        steps = (self.record.requests[request].step for request in requests)
        if lanes := self._driver.lanes_of(steps):
            await asyncio.wait(lanes, timeout=at_most_ms / 1000)

    def cancel_child(self, request: int) -> bool:
        self._stop_if_over()
        step = self.record.step_for(request)
        if child := step and step.child:
            cancel = msgspec.json.encode(Cancel(f"its caller, run {self._run.id},"))
            self._run.attached_writes.append(AttachedWrite(posts=[Post(child, cancel)]))
        return bool(child)

    def abandon(self, request: int) -> None:
        self._stop_if_over()
        if (step := self.record.step_for(request)) is None:
            return
        self.cancel_child(request)
        self._run.append(e.StepAbandoned(step.node, step=step.id))
        self._driver.interrupt(step.id)

    def note(self, event: e.PatchTaken | e.ProgressReported | e.SignalDropped) -> None:
        self._stop_if_over()
        self._run.append(event)

    async def wait(self) -> None:
        self._stop_if_over()
        if self._step.phase is Phase.RUNNING:
            self._run.append(e.BodyYielded(self._step.node))
        await self._driver.park(self._step.node)

    def _stop_if_over(self) -> None:
        """The driver is about to cancel the body's task in any case."""
        if self._run.state.finished:
            raise asyncio.CancelledError
