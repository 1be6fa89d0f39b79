"""An event loop with no clock, no sockets and no threads, on which asyncio's own tools work.

It runs only when it is told to, and then until nothing is ready. Its callbacks run in the order in
which they were scheduled, so the same inputs always lead to the same course of events.
"""

# Those of asyncio's private names that are used here are the ones that it documents for new loops.
# pyright: reportPrivateUsage=false, reportAssignmentType=false, reportAttributeAccessIssue=false
# pyright: reportIncompatibleMethodOverride=false, reportUnknownMemberType=false

import asyncio
import logging
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from contextvars import Context
from itertools import count
from typing import Any, NoReturn

from .....engine.errors import Refusal
from .as_completed import Code, given_together

CALLBACKS_PER_TURN = 200
MAX_CLOSES = 10
"""A coroutine that awaits something while it is being closed has to be closed once more."""
MAX_EXITS = 100
"""Code that is still asking for steps after so many `GeneratorExit`s catches them in a loop."""

logger = logging.getLogger("stepfold")


class _Numbered:
    """`asyncio.wait` gives sets, whose order would otherwise depend on addresses in memory."""

    number: int

    def __hash__(self) -> int:
        return self.number


class _Future(_Numbered, asyncio.Future[Any]):
    def cancel(self, msg: Any = None) -> bool:
        if is_canceled := super().cancel(msg):
            self.get_loop().canceled.append(self)
        return is_canceled


class _Task(_Numbered, asyncio.Task[Any]):
    def __init__(self, number: int, *args: Any, **options: Any) -> None:
        self.number = number  # asyncio puts the task in a set at once
        super().__init__(*args, **options)


def _refuse(*_args: object, **_options: object) -> NoReturn:
    raise Refusal(
        "the body of a workflow cannot use sockets, threads or processes, since it is run again "
        "after each restart. Do that in a step, with flow.run"
    )


def _drop(_generator: object) -> None:
    """The process's own loop would run its `finally` block, outside of the body."""


def is_in_a_body() -> bool:
    return type(asyncio._get_running_loop()) is BodyLoop


class BodyLoop(asyncio.AbstractEventLoop):
    def __init__(
        self, now_s: Callable[[], float], sleep: Callable[[float], asyncio.Future[Any]]
    ) -> None:
        """`sleep` makes a durable timer of so many seconds."""
        self._now_s = now_s
        self._sleep = sleep
        self._ready: deque[asyncio.Handle] = deque()
        self._timers: dict[int, asyncio.Future[Any]] = {}
        self._numbers = count()
        self._is_closed = False
        self._exits = 0
        self._made_ahead: dict[Code, asyncio.Task[Any]] = {}
        self._generators: list[AsyncGenerator[Any, Any]] = []
        """They are kept until the body ends, since the garbage collector's timing varies."""
        self.tasks: dict[asyncio.Task[Any], None] = {}
        """Those that have not ended, oldest first."""
        self.canceled: list[asyncio.Future[Any]] = []
        """For its owner to take."""

    def run(self) -> bool:
        """Runs what is ready. False if that is so much that other runs should have a turn first."""
        ready = self._ready
        with self:
            for _ in range(CALLBACKS_PER_TURN):
                if not (ready or self._close_generators()):
                    return True
                if not (handle := ready.popleft()).cancelled():
                    handle._run()
        return False

    def _close_generators(self) -> bool:
        """As `asyncio.run` does, once the tasks have ended. False if there is none to close."""
        while self._generators and not self.tasks:
            self.create_task(self._generators.pop().aclose())  # pyright: ignore[reportArgumentType]
        return bool(self._ready)

    def unwind(self) -> asyncio.Future[Any]:
        """For a `finally` or `except` block that asks for a step as the code leaves memory."""
        self._exits += 1
        if self._exits > MAX_EXITS:
            return self.create_future()  # only an await that never ends gets it out of its loop
        raise GeneratorExit

    def close(self) -> None:
        """Drops the tasks where they stand. They are not canceled, since the run goes on."""
        self._is_closed = True
        with self:
            while self.tasks:  # a `finally` block may add some
                task, _ = self.tasks.popitem()
                for _ in range(MAX_CLOSES):
                    self._exits = 0
                    with suppress(BaseException):
                        task.get_coro().close()  # pyright: ignore[reportOptionalMemberAccess]
                        break
        self._ready.clear()
        self._generators.clear()
        del self._now_s, self._sleep, self._outer  # they refer back to the run's data

    def __enter__(self) -> None:
        """It runs within a task of the process's own loop, which steps back meanwhile."""
        outer, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None
        self._outer = outer, task
        asyncio._leave_task(outer, task)
        asyncio._set_running_loop(self)
        self._outer_hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(self._generators.append, _drop)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        sys.set_asyncgen_hooks(*self._outer_hooks)
        asyncio._set_running_loop(self._outer[0])
        asyncio._enter_task(*self._outer)
        return kind is SystemExit  # a task raises that as well as keeping it for its result

    # What asyncio's tasks, futures, locks and timeouts use

    def call_soon(
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> asyncio.Handle:
        self._ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def call_later(
        self,
        delay: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        handle = asyncio.TimerHandle(self.time() + delay, callback, args, self, context)
        if delay <= 0:
            self._ready.append(handle)
            return handle

        def ring(_: object) -> None:
            if self._timers.pop(id(handle), None):
                self._ready.append(handle)

        timer = self._timers[id(handle)] = self._sleep(delay)
        timer.add_done_callback(ring)
        return handle

    def call_at(
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def _timer_handle_cancelled(self, handle: asyncio.TimerHandle) -> None:
        if timer := self._timers.pop(id(handle), None):
            timer.cancel()

    def time(self) -> float:
        return self._now_s()

    def create_future(self) -> asyncio.Future[Any]:
        future = _Future(loop=self)
        future.number = next(self._numbers)
        return future

    def create_task(self, coro: Code, **options: Any) -> asyncio.Task[Any]:
        if coro not in self._made_ahead:
            for each in given_together(coro, sys._getframe(1)):
                self._made_ahead[each] = self._new_task(each)
        return self._made_ahead.pop(coro, None) or self._new_task(coro, **options)

    def _new_task(self, coro: Code, **options: Any) -> asyncio.Task[Any]:
        task = _Task(next(self._numbers), coro, loop=self, **options)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if not self._is_closed:
            logger.warning(
                "In a workflow: %s", context["message"], exc_info=context.get("exception")
            )

    def get_debug(self) -> bool:
        return False

    def is_running(self) -> bool:
        return not self._is_closed

    def is_closed(self) -> bool:
        return self._is_closed

    run_in_executor = call_soon_threadsafe = getaddrinfo = _refuse
    create_connection = create_unix_connection = create_server = create_datagram_endpoint = _refuse
    sock_connect = add_reader = add_writer = subprocess_exec = subprocess_shell = _refuse
