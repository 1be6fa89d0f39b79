"""Drives one run: decide, append, fold, act. It holds no scheduling rule.

Whenever something has happened, the driver tells `decide`, and then asks it to proceed until no
move is left. That takes no waiting, so the moves of one branch never come between those of another.
The answer is then a list of commands, which the driver sets going: attempts in `Lanes`, and the
timers and sub-workflows in `Wakers`. Each of those ends by proceeding again.

Events are folded at once, and committed a little later. If a commit is refused, nobody outside has
seen its events. So the driver drops all that it has in memory, and goes on from the log.
"""

import asyncio
from collections.abc import Callable, Iterable, Reversible, Sequence
from contextlib import suppress
from itertools import islice
from typing import Protocol

import msgspec

from ...engine.commands import Command, FollowChildren, Ready, RunAttempt, RunRequested, SetTimer
from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.events import NodeContinued
from ...engine.lifecycle import Phase
from ...engine.outcomes import PROCEED, Message, Outcome, Recover, Returned
from ...engine.step import Step, StepKey
from ...nodes.sdk.body_host import Work
from ...nodes.sdk.resources import Resources
from ...store.bucket.outages import Outage
from ...store.interface import Conflict, StoreError
from .admission import is_in_question, review
from .attempt import Attempt, Turn
from .lanes import Lane, Lanes
from .live_run import AttachedWrite, LiveRun
from .on_finish import on_finish
from .open_run import OpenRun
from .wakers import Wakers

SLICE_MS = 2
SLICE_EVENTS = 200
"""After so much time or so many events, other runs get a turn."""
FIRST_OUTAGE_PAUSE_S, LAST_OUTAGE_PAUSE_S = 0.25, 30

_decode_message = msgspec.json.Decoder(Message).decode


class LeaseLost(Exception):
    """Another owner has the run now."""


class Owner(Protocol):
    """What a driver needs of the process's other runs."""

    async def settled(self, run_id: str) -> None: ...

    def act_on(self, attached_writes: list[AttachedWrite]) -> None: ...


def _no_body(request: int) -> Work:
    raise AssertionError("a requested step is started only while its body is in memory")


class Driver:
    def __init__(self, run: LiveRun, owner: Owner) -> None:
        self._owner = owner
        self._news = asyncio.Event()
        self._lanes = Lanes(self._attempt, self._next_step, self._news.set)
        self._turns: dict[StepKey, Turn] = {}
        self._wakers = Wakers(run.services.clock, self._follow_child, self._news.set)
        self.work_for: Callable[[int], Work] = _no_body
        self._may_let_go = self._has_mail = False
        self._slice = run.state.updated_at, run.state.seq
        self._outage_pause_s = FIRST_OUTAGE_PAUSE_S
        self._resources = Resources()
        self._adopt(run)

    async def drive(self) -> None:
        """Until the run has finished, or waits for long. Canceling it leaves the run resumable."""
        try:
            while not self.run.is_released:
                try:
                    await self._work()
                except Conflict:
                    await self._reload()
                except Outage as outage:
                    await self._wait_out(outage)
        finally:
            await self._resources.close()
        # These refer back to the driver, so the run's data would stay until a full collection.
        self.run.on_settled = lambda _: None
        del self._lanes, self._wakers
        self.work_for = _no_body

    async def leave(self) -> None:
        """Gives up the run as it stands, for whoever resumes it."""
        if not self.run.is_released:
            self._prepare_to_leave()
            await self.run.commit()

    def read_inbox(self) -> None:
        run = self.run
        if run.leaving or run.fault or run.state.finished:
            return
        for message in run.store.inbox(run.id):
            if message.id not in run.read_messages:
                run.read_messages[message.id] = None
                self.decide(_decode_message(message.body))
                run.services.writer.at_once(run)
                self._news.set()

    def note_message(self) -> None:
        """The inbox is read soon, and just once for all the children that have ended together."""
        self._has_mail = True
        self._news.set()

    def check_time(self) -> None:
        """Stops a node that runs past the workflow's time limit."""
        if self.run.workflow.timeout_ms:
            self._news.set()

    # What a node's journal needs

    def decide(self, outcome: Outcome) -> Ready:
        run = self.run
        try:
            ready = run.decide(outcome)
            if ready.events and run.state.finished:
                run.attached_writes += on_finish(run)
                self._news.set()
        except StoreError as error:
            run.fault = error  # or the end would be stored without what it sets off
            self._news.set()
            raise
        return ready

    async def park(self, step: StepKey) -> None:
        """The node stays in memory meanwhile, unless the run is let go."""
        version = self.run.state.workflow
        resumed = self._lanes.park(step)
        self._proceed()
        await resumed
        if self.run.state.workflow != version:
            self.interrupt(step)
            await asyncio.Future[None]()

    def interrupt(self, step: StepKey) -> None:
        self._lanes.interrupt(step)

    def lanes_of(self, steps: Iterable[StepKey]) -> list[Lane]:
        return self._lanes.of(steps)

    def note_call(self) -> None:
        if self.run.workflow.max_parallel > 1:
            self._news.set()

    # The loop

    async def _work(self) -> None:
        """A turn lasts until what was done in it is committed, which may be with the run's end."""
        try:
            try:
                await self._take_over()
                await self._keep_going()
            finally:
                self._wakers.clear()
                await self._lanes.close()
            await self.run.commit()
        finally:
            while self._turns:
                await self._turns.popitem()[1].held.aclose()

    async def _take_over(self) -> None:
        run = self.run
        if run.is_promised:
            self.read_inbox()
        if run.state.crashes and run.has_unsaved_events:
            await run.commit()  # or a run that kills its process at once would never be suspected
        if run.services.settings.role == "receiver" and not run.state.finished:
            self._prepare_to_leave()

    async def _keep_going(self) -> None:
        run = self.run
        while not run.leaving:
            self._news.clear()
            if error := run.fault or self._lanes.error:
                raise error
            if self._has_mail:
                self._has_mail = False
                self.read_inbox()
            self._proceed()
            if run.state.finished:
                return
            if self._may_let_go:
                run.leaving = "at rest"
            elif self._news.is_set():
                await asyncio.sleep(0)
            else:
                await self._news.wait()

    def _proceed(self, *, has_free_lane: bool = False) -> Step | None:
        """With a free lane, gives the step that this is to take."""
        run, lanes, taken = self.run, self._lanes, None
        if run.leaving or run.fault:
            return None
        timers: list[Millis] = []
        children: list[Reversible[str]] = []
        may_let_go = False
        commands = self._settle()
        # A node must find in the store what the steps before it have written there.
        may_start = not (run.attached_writes or run.services.is_draining)
        for command in commands:
            if isinstance(command, RunAttempt):
                step = run.state.steps[command.node]
                if not may_start or lanes.is_at_work(step.node):
                    continue
                if has_free_lane and taken is None and not lanes.has(step.node):
                    taken = step
                else:
                    lanes.start(step)
            elif isinstance(command, RunRequested):
                if may_start:
                    self._run_requested(command)
            elif isinstance(command, SetTimer):
                timers.append(command.at)
            elif isinstance(command, FollowChildren):
                children.append(command.runs)
            else:
                may_let_go = not lanes.at_work
        may_let_go &= self._wakers.follow(children)
        if timers and not may_let_go:
            self._wakers.set_alarm(min(timers))
        if run.attached_writes or (not taken and run.has_unsaved_events and run.state.is_resting):
            run.services.writer.at_once(run)
        self._may_let_go = may_let_go
        if may_let_go or run.state.finished:
            self._news.set()
        return taken

    def _run_requested(self, command: RunRequested) -> None:
        """It looks no further than it must, since thousands of the steps may be at work."""
        run, lanes, body = self.run, self._lanes, command.by
        if not lanes.has(body):  # only the body knows the steps' code, and whether it still fits
            run.append(NodeContinued(body))
            lanes.start(run.state.steps[body])
            return
        lacking = len(command.steps) - lanes.requested_at_work
        idle = (step for step in reversed(command.steps) if not lanes.is_taken_care_of(step))
        for step in reversed([*islice(idle, max(0, lacking))]):
            lanes.enqueue(run.state.step_with(step))
        lanes.start_some()

    def _settle(self) -> Sequence[Command]:
        """Makes every move that can be made now, unless there are so many that it must pause."""
        run, state = self.run, self.run.state
        ends_at_seq = state.seq + SLICE_EVENTS
        while not state.finished:
            if (state.held or not state.pops) and is_in_question(run) and review(run):
                continue
            if commands := self.decide(PROCEED).commands:
                if not (is_in_question(run) and self._enters(commands) and review(run)):
                    return commands
            elif state.seq > ends_at_seq and not state.steps:
                self._news.set()
                break
        return ()

    def _enters(self, commands: Sequence[Command]) -> bool:
        """Whether a node is about to be entered, which is when a pause takes effect."""
        is_at_work = self._lanes.is_at_work
        return any(type(each) is RunAttempt and not is_at_work(each.node) for each in commands)

    # The commands

    def _next_step(self) -> Step | None:
        return self._proceed(has_free_lane=True)

    async def _attempt(self, step: Step) -> None:
        run, state = self.run, self.run.state
        if not 0 <= state.updated_at - self._slice[0] < SLICE_MS or (
            state.seq - self._slice[1] >= SLICE_EVENTS
        ):
            await asyncio.sleep(0)
            self._slice = run.services.clock.now(), state.seq
        attempt = Attempt(run, step, self, self._turns)
        try:
            outcome = await attempt.outcome()
            if changes := attempt.changes():
                await attempt.prepare_to_write()
            has_effect = bool(self.decide(outcome).events)
            is_retried = step.phase is Phase.PAUSED and isinstance(outcome, Returned)
            if has_effect and changes and (attempt.shares_between_tries or not is_retried):
                run.attached_writes.append(AttachedWrite(changes=changes))
            if run.attached_writes or step.node in self._turns:
                self._proceed()  # before any waiting, so that no other step's outcome comes between
                await run.commit()
        finally:
            if not state.finished and (turn := self._turns.get(step.node)):
                # The next try continues this one, so it keeps the turn through a short pause.
                is_soon = step.retry_at and step.retry_at - run.services.clock.now() < run.linger_ms
                if not (turn.outlasts_a_try and is_soon):
                    await self._turns.pop(step.node).held.aclose()

    async def _follow_child(self, child: str) -> None:
        try:
            await self.run.commit()  # which stores the child
            with suppress(Refusal):
                await self._owner.settled(child)
            self.note_message()
        except (Conflict, StoreError) as error:
            self.run.fault = self.run.fault or error

    # Taking a run and leaving it

    def _prepare_to_leave(self) -> None:
        run = self.run
        # Its row would say that it waits, though another branch may be free to go on.
        if run.state.is_resting and run.workflow.max_parallel > 1 and not run.fault:
            self._settle()
        run.leaving = "stopped"

    def _adopt(self, run: LiveRun) -> None:
        def on_settled(attached_writes: list[AttachedWrite]) -> None:
            self._owner.act_on(attached_writes)
            if run.fault or attached_writes:
                self._news.set()

        self.run = run
        run.on_settled, run.is_driven = on_settled, True
        run.view.resources = self._resources
        if run.has_unsaved_events:
            run.services.writer.soon(run)

    async def _wait_out(self, outage: Outage) -> None:
        """The database still works, so a run that was dropped would be taken up again and again,
        and each time would count as a crash. Meanwhile it can be canceled."""
        outage.report()
        with suppress(Conflict, Outage):
            await self.run.commit()
        if self.run.is_released:
            return
        await self._reload()
        run = self.run
        while not (run.state.finished or run.fault or outage.is_over()):  # noqa: ASYNC110
            await asyncio.sleep(self._outage_pause_s)
        self._outage_pause_s = min(2 * self._outage_pause_s, LAST_OUTAGE_PAUSE_S)
        if not (run.state.finished or run.fault):
            self.decide(Recover(run.services.owner, None))

    async def _reload(self) -> None:
        """Forgets what was refused, which nobody outside has seen, and goes on from the log."""
        old = self.run
        row = old.store.run(old.id)
        if row is None and old.fault and not old.is_promised:
            raise old.fault
        if row is None or row.owner != old.services.owner:
            raise LeaseLost(old.id)
        self._adopt(LiveRun(await OpenRun.load(old.services, old.identity)))
        self.run.keep_results_of(old)
