"""The runtime for an application's tests."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any, TypeVar

from msgspec import structs

from ..engine.data import Millis
from ..engine.events import UNFINISHED
from ..nodes.sdk.errors import NodeError
from ..nodes.sdk.functions import Function, Invoke, name_of
from ..nodes.sdk.moments import to_datetime
from ..nodes.sdk.values import Value
from ..scheduler import SteppedRuntime, VirtualClock
from ..store.rows import RunFilter
from .app import Member
from .definition import NOT_GIVEN
from .rehearsal import Rehearsal
from .runs import Run
from .runtime import Runtime
from .session import Session, describe_status
from .steps import millis
from .workflow import Workflow, definition_of

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")

MAX_TIMERS = 10_000
MAX_SKIP = timedelta(days=36_500)
TIMERS_OF_OTHERS = 100
"""A run without a timer may yet be signaled by a step of another run. So beside one timer for each
run that is waiting, so many are fired before it counts as stuck."""


class VirtualRuntime(Runtime):
    """A `Runtime` whose clock stands still, and which takes any workflow that it is given.

    Each method returns once every run has gone as far as it can without time passing.
    """

    def __init__(self, db: str | os.PathLike[str], app: Iterable[Member] = (), **options: Any):
        super().__init__(db, app, **options)
        self.crashes = 0
        """How often it has crashed and started again."""
        self._clock = VirtualClock()
        self._stubs: dict[str, Callable[..., Any]] = {}
        self._crash_at: list[str] = []
        self._is_just_opened = False
        self._in_call = threading.Lock()
        # Being alone, it needs no other process to try a run that keeps crashing.
        permissions = structs.replace(self._settings.permissions, interceptor=self._intercept)
        self._settings = structs.replace(self._settings, permissions=permissions, role="alone")

    @property
    def now(self) -> datetime:
        return to_datetime(self._clock.now())

    def start(
        self, workflow: Workflow[In, Out], value: In = NOT_GIVEN, *, key: str | None = None
    ) -> Run[Out]:
        self.register(workflow)
        return self.get(super().start(workflow, value, key=key))

    def retry(self, run: Run[Out] | str, *, deployed: bool = False) -> Run[Out]:
        return self.get(super().retry(run, deployed=deployed))

    def result(self, run: Run[Out] | str, *, timeout: timedelta | None = None) -> Out:
        """Skips time until the run ends. Raises `TimeoutError` at once if it never would."""
        limit = None if timeout is None else self._clock.ms + millis("timeout", timeout)
        gives_up_at, timers, in_vain = self.now + MAX_SKIP, 0, 0
        while (latest := self.get(run)).status in UNFINISHED:
            timers, in_vain = timers + 1, 0 if self._has_timer(latest.id) else in_vain + 1
            if limit is None and (timers > MAX_TIMERS or self.now > gives_up_at):
                raise TimeoutError(
                    f"{describe_status(latest)}, after {timers - 1:,} timers and in the year "
                    f"{self.now.year}. To skip further, give a timeout"
                )
            is_stuck = limit is None and in_vain > TIMERS_OF_OTHERS and in_vain > self._patience()
            if is_stuck or not self._skip(limit):
                raise TimeoutError(describe_status(latest))
        return super().result(run)

    def rehearse(
        self,
        workflow: Workflow[Any, Any] | str | os.PathLike[str],
        *runs: Run[Any] | str | os.PathLike[str],
    ) -> Rehearsal:
        if isinstance(workflow, Workflow):
            self._app.add(workflow)
        if not (found := super().rehearse(workflow, *runs)):
            print(found)  # pytest cuts an assertion's value short, but shows all that was printed
        return found

    def register(self, workflow: Workflow[Any, Any]) -> None:
        """Adds a workflow without starting it, so that its schedule ticks."""
        definition = definition_of(workflow)
        is_new = definition.id not in self._app.scheduled
        self._app.add(workflow)
        if is_new:
            self._call(lambda each: each.runtime.workflows.keep_schedules([definition.document]))

    def advance(self, length: timedelta) -> None:
        """Moves the clock on, and stops at each timer on the way."""
        limit = self._clock.ms + millis("the length", length)
        while self._skip(limit):
            pass

    def stub(self, step: Callable[..., Any], instead: Callable[..., Any]) -> None:
        """From now on, runs call `instead` with the arguments that the step would get."""
        self._stubs[name_of(step)] = instead
        if name_of(step) not in self._app.functions:
            self._app.add(step)

    def crash_at(self, step: Callable[..., Any]) -> None:
        """Crashes once, when the step has next done its work and the log does not yet know."""
        self._crash_at.append(name_of(step))

    def crash(self) -> None:
        """As `kill -9` and a new start."""

        async def die(_: Session) -> None:
            self._stepped.die()

        self._call(die)

    async def _intercept(self, function: Function, invoke: Invoke) -> Value:
        """The crash comes when the function has done its work, and the log does not yet know."""
        try:
            returned = await invoke(self._stubs.get(function.name, function.call))
        except NodeError:
            await self._crash_if_asked(function.name)
            raise
        await self._crash_if_asked(function.name)
        return returned

    def _has_timer(self, run_id: str) -> bool:
        """Whether it goes on by itself, or one of its children does."""
        store = self._stepped.store
        row = store.run(run_id)
        children = store.runs(RunFilter(UNFINISHED, parent=run_id))
        is_due = row is not None and row.summary.wake_at is not None
        return is_due or any(self._has_timer(child.identity.id) for child in children)

    def _patience(self) -> int:
        return TIMERS_OF_OTHERS + self._stepped.store.census(self._clock.ms).statuses.get(
            "waiting", 0
        )

    async def _crash_if_asked(self, name: str) -> None:
        if name in self._crash_at and not self._stepped.is_dead:
            self._crash_at.remove(name)
            self._stepped.die()
            await asyncio.Future[None]()

    def _skip(self, limit: Millis | None) -> bool:
        """To the next timer. If there is none by the limit, to the limit, and then it is false."""

        async def skip(_: Session) -> bool:
            timer = self._stepped.next_timer()
            stops = [each for each in (timer, limit) if each is not None]
            self._clock.ms = max(self._clock.ms, min(stops, default=0))
            return timer is not None and timer <= self._clock.ms

        return self._call(skip)

    @asynccontextmanager
    async def _open_session(self) -> AsyncGenerator[Session]:
        async with SteppedRuntime(self._settings, self._clock) as runtime:
            self._stepped, self._is_just_opened = runtime, True
            await runtime.workflows.keep_schedules(self._app.scheduled.values())
            yield Session(runtime, self._app, self._subscribers)

    def _call(self, work: Callable[[Session], Coroutine[Any, Any, T]]) -> T:
        if not self._in_call.acquire(blocking=False):
            return super()._call(work)  # from a step or a subscriber, which is being waited for
        try:
            if self._is_just_opened:
                self._settle()  # the runs in the database go on first
            return super()._call(work)
        finally:
            try:
                self._settle()
            finally:
                self._in_call.release()

    def _settle(self) -> None:
        async def rest(session: Session) -> None:
            await self._stepped.come_to_rest()
            await session.subscribers_caught_up()
            await self._stepped.come_to_rest()  # a subscriber may have signaled

        while self._open:
            self._is_just_opened = False
            super()._call(rest)
            if not self._stepped.is_dead:
                return
            self.__exit__()
            self.crashes += 1
            self.__enter__()
