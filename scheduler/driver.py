"""Drives one run: decide, append, fold, act. It holds no scheduling rule."""

import asyncio
import time

import msgspec

from ..engine.data import Millis
from ..engine.lifecycle import Phase
from ..engine.outcomes import PROCEED, Message, Returned
from ..store.interface import Conflict
from ..store.rows import Write
from .attempt import Attempt
from .live_run import LiveRun

LINGER_MS = 65_000
"""A run that is due sooner than this stays with its owner, as in n8n."""
TURN_S = 0.002
"""After so long, other runs get a turn."""

_decode_message = msgspec.json.Decoder(Message).decode


class LeaseLost(Exception):
    """Another owner has the run now."""


class _LetGo(BaseException):
    """Unwinds a node whose run has been left to its timer. No node may catch it."""


class Driver:
    def __init__(self, run: LiveRun) -> None:
        self._adopt(run)
        self._interruption: asyncio.Timeout | None = None
        self._alarm = asyncio.Event()

    async def drive(self) -> None:
        """Until the run has finished, or waits for long. Canceling it leaves the run resumable."""
        while not self.run.is_released:
            try:
                async with asyncio.timeout(None) as self._interruption:
                    await self._advance()
            except (TimeoutError, _LetGo):
                pass
            except Conflict:
                self._reload()
            finally:
                self._interruption = None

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
                run.decide(_decode_message(letter.body))
                run.services.writer.soon(run)
                self._react()

    def check_time(self) -> None:
        """Stops a node that runs past the workflow's time limit."""
        run = self.run
        is_busy = run.state.phase in (Phase.RUNNING, Phase.PAUSED)
        if is_busy and run.workflow.timeout_ms and not run.leaving and run.decide(PROCEED):
            self._react()

    async def _advance(self) -> None:
        run = self.run
        if run.fault:
            raise run.fault
        if run.is_promised:
            self.read_inbox()
        turn_ends = time.monotonic() + TURN_S
        while (phase := run.state.phase) is not Phase.FINISHED:
            if run.services.is_draining:
                await asyncio.Future[None]()
            if phase is Phase.RUNNING:
                await self._attempt()
            elif phase is Phase.SUSPENDED:
                await self._rest()
            elif not run.decide(PROCEED):
                await self._sleep(run.state.active.retry_at)
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + TURN_S
        self._interruption = None
        await run.commit()

    async def _attempt(self) -> None:
        run = self.run
        attempt = Attempt(run, self._rest)
        outcome = await attempt.outcome()
        if changes := attempt.changes():
            await run.commit()  # if the changes are refused, the node is entered again from here
        decided = run.decide(outcome)
        discarded = run.state.phase is Phase.PAUSED and isinstance(outcome, Returned)
        if decided and changes and not discarded:
            run.alongside.append(Write(changes=changes))
            await run.commit()

    async def _rest(self) -> None:
        """Returns once the suspended run has been woken, unless it lets the run go."""
        run = self.run
        while (suspended := run.state.suspended) and not run.decide(PROCEED):
            if suspended.until is None or suspended.until - run.services.clock.now() >= LINGER_MS:
                run.leaving = "at rest"
                await run.commit()
                raise _LetGo
            await self._sleep(suspended.until)
        if run.state.finished:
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
        is_over = self.run.state.finished or self.run.fault
        if is_over and self._interruption and not self._interruption.expired():
            self._interruption.reschedule(0)

    def _adopt(self, run: LiveRun) -> None:
        self.run = run
        run.on_fault = self._react

    def _reload(self) -> None:
        """Forgets what was refused, which nobody outside has seen, and goes on from the log."""
        old = self.run
        row = old.store.run(old.id)
        if row is None and old.fault:
            raise old.fault
        if row is None or row.owner != old.services.owner:
            raise LeaseLost(old.id)
        self._adopt(LiveRun(old.services, old.identity, None).replay())
