"""Drives one run: decide, append, fold, act. It holds no scheduling rule."""

import asyncio
import time
from contextlib import suppress
from typing import Protocol

import msgspec

from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.lifecycle import Phase
from ...engine.outcomes import PROCEED, Admit, Ask, Message, Outcome, Returned, Suspend
from ...engine.state import Step
from ...store.interface import Conflict, StoreError
from ...store.rows import Write
from ..turns import Turn
from .admission import review, take_place
from .attempt import Attempt
from .live_run import AttachedWrite, LiveRun
from .on_finish import on_finish
from .open_run import OpenRun

LINGER_MS = 65_000
"""A run that is due sooner than this stays with its owner, as in n8n."""
TURN_S = 0.002
"""After so long, other runs get a turn."""

_decode_message = msgspec.json.Decoder(Message).decode


class LeaseLost(Exception):
    """Another owner has the run now."""


class _LetGo(BaseException):
    """Unwinds a node whose run has ended or been left to its timer. No node may catch it."""


class Owner(Protocol):
    """What a driver needs of the process's other runs."""

    async def settled(self, run_id: str) -> None: ...

    def act_on(self, attached_writes: list[AttachedWrite]) -> None: ...


class Driver:
    def __init__(self, run: LiveRun, owner: Owner) -> None:
        self._owner = owner
        self._adopt(run)
        self._interruption: asyncio.Timeout | None = None
        self._alarm = asyncio.Event()
        self._turn = Turn()

    async def drive(self) -> None:
        """Until the run has finished, or waits for long. Canceling it leaves the run resumable."""
        while not self.run.is_released:
            try:
                async with asyncio.timeout(None) as self._interruption:
                    await self._take_over()
                    await self._advance(None)
                    self._interruption = None
                    await self.run.commit()
            except (TimeoutError, _LetGo):
                pass
            except Conflict:
                self._reload()
            finally:
                self._interruption = None
                await self._turn.give_back()

    async def leave(self) -> None:
        """Gives up the run as it stands, for whoever resumes it."""
        self.run.leaving = "stopped"
        await self.run.commit()

    def read_inbox(self) -> None:
        run = self.run
        if run.leaving or run.fault or run.state.finished:
            return
        for letter in run.store.inbox(run.id):
            if letter.id not in run.read_letters:
                run.read_letters.append(letter.id)
                self._decide(_decode_message(letter.body))
                run.services.writer.at_once(run)
                self._react()

    def check_time(self) -> None:
        """Stops a node that runs past the workflow's time limit."""
        run = self.run
        is_busy = run.state.phase in (Phase.RUNNING, Phase.PAUSED) and not run.fault
        if is_busy and run.workflow.timeout_ms and not run.leaving and self._decide(PROCEED):
            self._react()

    def _decide(self, outcome: Outcome) -> bool:
        run = self.run
        try:
            decided = run.decide(outcome)
            if decided and run.state.finished:
                run.attached_writes += on_finish(run)
        except StoreError as error:
            run.fault = error  # or the end would be stored without what it sets off
            self._react()
            raise
        return decided

    async def _take_over(self) -> None:
        run = self.run
        if run.fault:
            raise run.fault
        if run.is_promised:
            self.read_inbox()
        if run.state.crashes and run.has_unsaved_events:
            await run.commit()  # or a run that kills its process at once would never be suspected
        if run.services.settings.role == "receiver" and not run.state.finished:
            await self.leave()
            raise _LetGo

    async def _advance(self, asker: Step | None) -> None:
        """To the end of the run, or until the node that has asked for others may go on."""
        run, state = self.run, self.run.state
        turn_ends = time.monotonic() + TURN_S
        while (phase := state.phase) is not Phase.FINISHED:
            if run.services.is_draining:
                await asyncio.Future[None]()
            may_be_held = phase is Phase.RUNNING or not state.pops
            if state.held or (may_be_held and review(run)):
                await self._pass_admission()

            if state.phase is not phase:
                continue
            if phase is Phase.RUNNING:
                if state.current is asker:
                    return
                await self._attempt()
            elif phase is Phase.SUSPENDED:
                await self._rest()
            elif not self._decide(PROCEED):
                await self._sleep(state.active.retry_at)
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + TURN_S

    async def _pass_admission(self) -> None:
        """Returns only if the run is not held."""
        run = self.run
        while (verdict := review(run)) and self._decide(verdict):
            if isinstance(verdict, Admit):
                run.attached_writes.append(take_place(run, verdict.place))
                await run.commit()
        if run.state.held:
            await self._let_go()

    async def _attempt(self) -> None:
        run = self.run
        attempt = Attempt(run, self, self._turn)
        try:
            outcome = await attempt.outcome()
            if changes := attempt.changes():
                await run.commit()  # if they are refused, the node is entered again from here
            decided = self._decide(outcome)
            is_retried = run.state.phase is Phase.PAUSED and isinstance(outcome, Returned)
            if decided and changes and (attempt.shares_between_tries or not is_retried):
                run.attached_writes.append(AttachedWrite(Write(changes=changes)))
                await run.commit()
        finally:
            if not (self._turn.is_free or self._keeps_turn()):
                await self._turn.give_back()

    def _keeps_turn(self) -> bool:
        """Through a short pause before a retry, since the next try continues this one."""
        retry_at = self.run.state.current and self.run.state.current.retry_at
        is_soon = retry_at and retry_at - self.run.services.clock.now() < LINGER_MS
        return self._turn.outlasts_a_try and bool(is_soon)

    async def step_aside(self, outcome: Suspend | Ask) -> None:
        """The node stays in memory meanwhile, which spares it from being entered again."""
        run = self.run
        step, version = run.state.active, run.state.workflow
        self._decide(outcome)
        await self._advance(step)
        if run.state.finished or run.state.workflow != version:
            raise _LetGo

    async def _rest(self) -> None:
        """Returns when something may have changed, unless it lets the run go."""
        run = self.run
        suspended = run.state.suspended
        if suspended is None or self._decide(PROCEED):
            return
        if child := run.state.active.child:
            await run.commit()
            with suppress(Refusal):
                await self._owner.settled(child)
            self.read_inbox()
            if run.state.suspended is suspended:
                await self._let_go()
        elif suspended.until is None or suspended.until - run.services.clock.now() >= LINGER_MS:
            await self._let_go()
        else:
            await self._sleep(suspended.until)

    async def _let_go(self) -> None:
        self.run.leaving = "at rest"
        await self.run.commit()
        raise _LetGo

    async def _sleep(self, until: Millis | None) -> None:
        """May return early."""
        assert until is not None
        self._alarm.clear()
        if self.run.has_unsaved_events:
            await self.run.commit()
        alarm = self.run.services.clock.alarm(until, self._alarm.set)
        try:
            await self._alarm.wait()
        finally:
            alarm.cancel()

    def _react(self) -> None:
        """To a change of state that the driver's own loop did not make."""
        self._alarm.set()
        if self.run.state.finished or self.run.fault:
            self.interrupt()

    def interrupt(self) -> None:
        """Unwinds any node that is running. The loop goes on from the run's state."""
        if self._interruption and not self._interruption.expired():
            self._interruption.reschedule(0)

    def _adopt(self, run: LiveRun) -> None:
        def on_settled(attached_writes: list[AttachedWrite]) -> None:
            self._owner.act_on(attached_writes)
            if run.fault:
                self._react()

        self.run = run
        run.on_settled, run.is_driven = on_settled, True
        if run.has_unsaved_events:
            run.services.writer.soon(run)

    def _reload(self) -> None:
        """Forgets what was refused, which nobody outside has seen, and goes on from the log."""
        old = self.run
        row = old.store.run(old.id)
        if row is None and old.fault and not old.is_promised:
            raise old.fault
        if row is None or row.owner != old.services.owner:
            raise LeaseLost(old.id)
        view = OpenRun(old.services, old.identity)
        view.log.replay()
        self._adopt(LiveRun(view))
