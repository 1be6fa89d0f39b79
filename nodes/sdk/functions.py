"""Calls one of the application's functions, and turns whatever it raises into a failure."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from ...engine.errors import Refusal
from .errors import NodeError
from .typed_values import as_json, as_type
from .values import Value

MAX_THREADS = 100


@dataclass(frozen=True)
class CurrentStep:
    run_id: str
    idempotency_key: str
    """The same for every try of this call, also after a crash, and for no other call."""


CURRENT: ContextVar[CurrentStep] = ContextVar("stepfold step")


class Threads:
    """Limits how many sync functions run at once."""

    def __init__(self) -> None:
        self.room = asyncio.Semaphore(MAX_THREADS)

    async def close(self) -> None:
        pass


class Function:
    """One with several required parameters is given the elements of a tuple."""

    def __init__(self, name: str, call: Callable[..., Any]) -> None:
        self.name = name
        self.call = call
        self.is_async = inspect.iscoroutinefunction(call)
        try:
            hints = get_type_hints(call, include_extras=True)
            parameters = inspect.signature(call).parameters.values()
        except (NameError, TypeError, ValueError) as error:
            raise Refusal(f"cannot read the signature of {name}: {error}") from None
        positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        given = [p for p in positional if p.default is p.empty] or positional[:1]
        if not given or any(p.kind is p.KEYWORD_ONLY and p.default is p.empty for p in parameters):
            raise Refusal(f"{name} must take the workflow's value, and need no keyword argument")
        self._takes = tuple(hints.get(each.name, Any) for each in given)
        self.gives: Any = hints.get("return", Any)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self.name, self.call)

    async def invoke(self, value: Value, step: CurrentStep) -> Value:
        """Raises `NodeError`."""
        call, token = partial(self.call, *self._arguments(value)), CURRENT.set(step)
        try:
            returned = call() if self.is_async else await _in_thread(call)
            if inspect.isawaitable(returned):  # also from a sync decorator around an async function
                returned = await returned
        except NodeError:
            raise
        except (Exception, SystemExit) as error:
            raise _failure(error) from None
        except asyncio.CancelledError as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise _failure(error) from None  # it has awaited something that was canceled
        finally:
            CURRENT.reset(token)
        try:
            return as_json(returned)
        except ValueError as error:
            raise NodeError(f"What {self.name} returned cannot be stored: {error}") from None

    def _arguments(self, value: Value) -> Sequence[Any]:
        try:
            if len(self._takes) == 1:
                return [as_type(value, self._takes[0])]
            return as_type(value, tuple[self._takes])
        except ValueError as error:
            raise NodeError(f"The value does not fit {self.name}'s parameters: {error}") from None


async def _in_thread(call: Callable[[], Any]) -> Any:
    """Not in a pool, whose threads keep the process from ending while a function hangs."""
    future: Future[Any] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error if isinstance(error, NodeError) else _failure(error))

    threading.Thread(target=copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(future)


def _failure(error: BaseException) -> NodeError:
    theirs = error.__traceback__ and error.__traceback__.tb_next
    trace = "".join(traceback.format_exception(type(error), error, theirs)).rstrip()
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    message, trace = (each.encode(errors="backslashreplace").decode() for each in (message, trace))
    return NodeError(message, description=trace)
