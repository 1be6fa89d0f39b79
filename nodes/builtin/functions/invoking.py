"""Makes one recorded call of one of the application's functions, within the function's limits."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from ...sdk.call_policy import CallPolicy, never
from ...sdk.errors import NodeError
from ...sdk.functions import Arguments, Function
from ...sdk.host import Host
from ...sdk.typed_values import as_json
from ...sdk.values import Value, stringify
from .failures import IS_FINAL, failure_of
from .threads import Threads


@dataclass(frozen=True)
class CurrentStep:
    run_id: str
    idempotency_key: str
    """The same for every try of this call, also after a crash, and for no other call."""
    attempt: int = field(default=1, compare=False)
    """Which try this is, counting from 1. A try that a crash has cut short is made again."""


CURRENT: ContextVar["Call"] = ContextVar("stepfold step")


class _FunctionCall(Struct, frozen=True):
    function: str
    value: Value


class _Reply(Struct, frozen=True):
    value: Value


class _Returned(NamedTuple):
    value: Any


# An exception counts as no reply: the function may have acted, so its key must stay.
_POLICY = CallPolicy[_FunctionCall, _Reply](
    identity=attrgetter("function"),
    leaves_doubt=never,
    stand_in=lambda _, data: _Reply(data),
    ends_step=True,
)


async def call_function(
    host: Host,
    item: int,
    function: Function,
    shown: Value,
    arguments: Callable[[], Arguments],
    *,
    is_exact: bool = False,
) -> Value:
    """`shown` is recorded as the request. `arguments` is asked only if the call has to be made.

    `is_exact` is for `Function.stored_result`.
    """
    call, earlier = Call(host, function, is_exact), host.history.calls.get((item, 0))
    try:
        if not (earlier and earlier.is_answered):
            await call.prepare(arguments())
        request = _FunctionCall(function.name, shown)
        return (await host.call(item, "function", request, call.send, _Reply, policy=_POLICY)).value
    except NodeError as error:
        error.is_final |= bool(error.details and error.details.get(IS_FINAL))
        raise
    finally:
        call.end()


class Call:
    """One call, from the wait for its limits to the end of its code."""

    step: CurrentStep

    def __init__(self, host: Host, function: Function, is_exact: bool) -> None:
        self._host = host
        self._is_exact = is_exact
        self._function = function
        self._loop = asyncio.get_running_loop()
        self._arguments = Arguments((), {})
        self._leave_place: Callable[[], None] | None = None
        self._room: asyncio.Semaphore | None = None
        self._outcome: asyncio.Future[_Returned | NodeError] | None = None
        self._task: asyncio.Task[None] | None = None
        self._is_running = False

    async def prepare(self, arguments: Arguments) -> None:
        host, name, options = self._host, self._function.name, self._function.options
        self._arguments = arguments
        key = self._limit_key() if options.limit_key else ""
        while True:
            if options.concurrency:
                self._leave_place = await host.step.take_place(name, key, options.concurrency)
            if not self._function.is_async:
                room = host.resources.get(Threads).room_for(name, options.concurrency or 0)
                await room.acquire()
                self._room = room
            # The start is counted last, so that nothing but a commit comes between it and the call.
            if not (
                options.rate and (until := await host.step.take_start(name, key, options.rate))
            ):
                return
            self.end()
            await host.step.wait_for_rate(until)

    async def send(self, _request: _FunctionCall, key: str) -> _Reply:
        self.step = CurrentStep(self._host.run.id, key, self._host.step.tries)
        if interceptor := self._host.permissions.interceptor:
            return _Reply(await interceptor(self._function, self._invoke))
        return _Reply(await self._invoke(self._function.call))

    def end(self) -> None:
        """A sync function cannot be stopped, and keeps its place until it returns."""
        self._leave_room()
        if not self._is_running:
            self._stopped()
        elif self._task:
            self._task.add_done_callback(lambda _: self._stopped())  # it may never have begun
            self._task.cancel()

    def waits_for_a_run(self) -> None:
        """It no longer counts among its function's threads, which that run may need. Any thread."""
        with suppress(RuntimeError):  # the loop may have been closed
            self._loop.call_soon_threadsafe(self._leave_room)

    async def _invoke(self, code: Callable[..., Any]) -> Value:
        # Each call has context variables of its own, as it would after a restart.
        context, function = Context(), self._function
        context.run(CURRENT.set, self)
        call = partial(code, *self._arguments.args, **self._arguments.kwargs)
        outcome = self._outcome = self._loop.create_future()
        self._is_running = True
        if function.is_async if code is function.call else inspect.iscoroutinefunction(code):
            self._await(context, call)
        else:
            threads = self._host.resources.get(Threads)
            threads.start(lambda: context.run(self._call, call), partial(self._returned, context))

        timeout_ms = function.options.timeout_ms
        timer = (
            None if timeout_ms is None else self._loop.call_later(timeout_ms / 1000, self._expire)
        )
        try:
            result = await outcome
        finally:
            if timer:
                timer.cancel()
        if isinstance(result, NodeError):
            raise result
        try:
            return function.stored_result(result.value, is_exact=self._is_exact)
        except ValueError as error:  # it has done its work, and would only do it again
            raise NodeError(str(error), details={IS_FINAL: True}) from None

    def _call(self, call: Callable[[], Any]) -> _Returned | NodeError:
        try:
            return _Returned(call())
        except BaseException as error:
            return self._failure(error)

    def _returned(self, context: Context, result: _Returned | NodeError) -> None:
        if isinstance(result, _Returned) and inspect.isawaitable(result.value):
            # It is a sync decorator around an async function.
            self._await(context, lambda: result.value)
        else:
            self._settle(result)
            self._stopped()

    def _await(self, context: Context, call: Callable[[], Awaitable[Any]]) -> None:
        async def run() -> None:
            try:
                self._settle(_Returned(await call()))
            except (KeyboardInterrupt, GeneratorExit):
                raise
            except BaseException as error:  # such as that of `pytest.fail`
                self._settle(self._failure(error))
            self._stopped()

        self._task = self._loop.create_task(run(), context=context)

    def _expire(self) -> None:
        limit_s = (self._function.options.timeout_ms or 0) / 1000
        error = TimeoutError(f"{self._function.name} took longer than its timeout of {limit_s:g} s")
        self._settle(self._failure(error))

    def _settle(self, result: _Returned | NodeError) -> None:
        if self._outcome and not self._outcome.done():
            self._outcome.set_result(result)

    def _stopped(self) -> None:
        leave, self._leave_place, self._is_running = self._leave_place, None, False
        self._task = None  # its context refers back to this
        if leave:
            leave()

    def _leave_room(self) -> None:
        room, self._room = self._room, None
        if room:
            room.release()

    def _failure(self, error: BaseException) -> NodeError:
        is_final = isinstance(error, self._function.options.never_retry)
        if isinstance(error, NodeError) and not is_final:
            return error
        return failure_of(error, is_final=is_final)

    def _limit_key(self) -> str:
        key_of, (args, kwargs) = self._function.options.limit_key, self._arguments
        assert key_of is not None
        try:
            return stringify(as_json(key_of(*args, **kwargs)))
        except Exception as error:
            failure = failure_of(error, is_final=True)
            failure.message = f"The limit_key of {self._function.name} failed: {failure.message}"
            raise failure from None
