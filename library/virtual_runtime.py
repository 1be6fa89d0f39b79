"""The runtime for an application's tests."""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from typing import Any, TypeVar

from msgspec import structs

from ..engine.data import Millis
from ..engine.events import UNFINISHED
from ..nodes.sdk.errors import NodeError
from ..nodes.sdk.functions import CurrentStep, Function
from ..nodes.sdk.moments import to_datetime
from ..nodes.sdk.values import Value
from ..scheduler import SteppedRuntime, VirtualClock
from .app import Member
from .runs import Run
from .runtime import Runtime
from .session import Session, describe_status
from .steps import millis, name_of
from .workflow import Workflow

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")


class _HookedFunction(Function):
    """Awaits `after` when the function has done its work, and the log does not yet know."""

    def __init__(self, function: Function, after: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(function.name, function.call)
        self._after = after

    async def invoke(self, value: Value, step: CurrentStep) -> Value:
        try:
            returned = await super().invoke(value, step)
        except NodeError:
            await self._after(self.name)
            raise
        await self._after(self.name)
        return returned


class VirtualRuntime(Runtime):
    """A `Runtime` whose clock stands still, and which takes any workflow that it is given.

    Each method returns once every run has gone as far as it can without time passing.
    """

    def __init__(self, db: str | os.PathLike[str], app: Iterable[Member] = (), **options: Any):
        super().__init__(db, app, **options)
        self.crashes = 0
        """How often it has crashed and started again."""
        self._clock = VirtualClock()
        self._functions: dict[str, _HookedFunction] = {}
        self._crash_at: list[str] = []
        self._in_call = threading.Lock()
        # Being alone, it needs no other process to try a run that keeps crashing.
        permissions = structs.replace(self._settings.permissions, functions=self._functions)
        self._settings = structs.replace(self._settings, permissions=permissions, role="alone")
        self._hook_functions()

    @property
    def now(self) -> datetime:
        return to_datetime(self._clock.now())

    def start(self, workflow: Workflow[In, Out], value: In, *, key: str | None = None) -> Run[Out]:
        self._register(workflow)
        return self.get(super().start(workflow, value, key=key))

    def retry(self, run: Run[Out] | str) -> Run[Out]:
        return self.get(super().retry(run))

    def result(self, run: Run[Out] | str, *, timeout: timedelta | None = None) -> Out:
        """Skips time until the run ends. Raises `TimeoutError` at once if it never would."""
        limit = None if timeout is None else self._clock.ms + millis("timeout", timeout)
        while (latest := self.get(run)).status in UNFINISHED:
            if not self._skip(limit):
                raise TimeoutError(describe_status(latest))
        return super().result(run)

    def advance(self, length: timedelta) -> None:
        """Moves the clock on, and stops at each timer on the way."""
        limit = self._clock.ms + millis("the length", length)
        while self._skip(limit):
            pass

    def stub(self, step: Callable[..., Any], instead: Callable[..., Any]) -> None:
        """From now on, runs call `instead` with the arguments that the step would get."""
        self._register(step)
        function = self._functions[name_of(step)]
        function.call, function.is_async = instead, inspect.iscoroutinefunction(instead)

    def crash_at(self, step: Callable[..., Any]) -> None:
        """Crashes once, when the step has next done its work and the log does not yet know."""
        self._crash_at.append(name_of(step))

    def crash(self) -> None:
        """As `kill -9` and a new start."""

        async def die(_: Session) -> None:
            self._stepped.die()

        self._call(die)

    def _register(self, member: Member) -> None:
        self._app.add(member)
        self._hook_functions()

    def _hook_functions(self) -> None:
        for name in self._app.functions.keys() - self._functions.keys():
            self._functions[name] = _HookedFunction(self._app.functions[name], self._crash_if_asked)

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
            self._stepped = runtime
            yield Session(runtime, self._app, self._subscribers)

    def _call(self, work: Callable[[Session], Awaitable[T]]) -> T:
        if not self._in_call.acquire(blocking=False):
            return super()._call(work)  # from a step or a subscriber, which is being waited for
        try:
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
            super()._call(rest)
            if not self._stepped.is_dead:
                return
            self.__exit__()
            self.crashes += 1
            self.__enter__()
