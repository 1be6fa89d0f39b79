"""Workflows that are written as `async def`."""

# ruff: noqa: ASYNC109

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from pkgutil import resolve_name
from random import Random
from types import CodeType, FunctionType, ModuleType
from typing import Any, ParamSpec, Protocol, TypeVar, get_origin, overload

from ..engine.errors import Refusal, errors_about
from ..nodes.builtin.functions.body.asks import ChildAsk, FunctionAsk, SignalAsk, SleepAsk
from ..nodes.builtin.functions.body.node import BodyFunction
from ..nodes.builtin.functions.body.runner import Runner
from ..nodes.sdk.functions import Arguments, function_of
from ..nodes.sdk.moments import to_datetime, to_millis
from ..nodes.sdk.typed_values import as_json
from ..nodes.sdk.values import Value
from . import parts
from .definition import NOT_GIVEN
from .steps import is_step, millis
from .workflow import Workflow, definition_of, with_part

P = ParamSpec("P")
T = TypeVar("T")
In = TypeVar("In")
Out = TypeVar("Out")

_cached_function = lru_cache(4096)(function_of)


class Flow:
    """How the body of a workflow runs steps, waits, and learns the time.

    The body is run again from its start after a restart or a long wait. These methods then give
    the same results as before, and repeat nothing.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    @overload
    async def run(
        self, step: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    @overload
    async def run(self, step: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T: ...
    async def run(self, step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls the function as a step, and gives its result or raises its exception."""
        if isinstance(step, Workflow):
            raise Refusal("flow.run takes a function. Start a workflow with flow.child")
        function = _cached_function(step)
        with errors_about(f"the arguments of {function.name} cannot be stored", ValueError):
            arguments = function.by_name(args, kwargs)
        return await self._runner.ask(FunctionAsk(function, arguments))

    async def sleep(self, length: timedelta | datetime) -> None:
        """Waits for so long, or until that moment, through any restart."""
        if isinstance(length, datetime):
            if length.tzinfo is None:
                raise Refusal("a moment to sleep until needs a time zone")
            await self._runner.ask(SleepAsk.until(to_millis(length), self._runner.now))
        else:
            await self._runner.ask(SleepAsk(millis("the length", length)))

    @overload
    async def wait_for(self, signal: str, data: type[T], *, about: object = None) -> T: ...
    @overload
    async def wait_for(
        self, signal: str, data: type[T], *, timeout: timedelta | None, about: object = None
    ) -> T | None: ...
    @overload
    async def wait_for(
        self,
        signal: str,
        data: object = Any,
        *,
        timeout: timedelta | None = None,
        about: object = None,
    ) -> Any:
        """For no type, or a union or a `Literal`, which a checker does not take for a `type`."""

    async def wait_for(
        self,
        signal: str,
        data: Any = Any,
        *,
        timeout: timedelta | None = None,
        about: object = None,
    ) -> Any:
        """Waits for `Runtime.signal`, and gives its data, or None after `timeout`.

        Without a type, the data is plain JSON. `about` says what is being asked, for whoever looks
        at the run's `waiting_for`.
        """
        if not (signal and isinstance(signal, str)):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise Refusal("a signal needs a name")
        if isinstance(data, timedelta | int | float):
            raise Refusal(f"{data!r} is not a type. A time limit is given as timeout=")
        timeout_ms = None if timeout is None else millis("timeout", timeout)
        ask = SignalAsk(signal, data, timeout_ms, _stored("about", about), type(about))
        return await self._runner.ask(ask)

    async def child(self, workflow: Workflow[In, Out], value: In = NOT_GIVEN) -> Out:
        """Runs the workflow as a run of its own, and gives its result or raises its exception."""
        child = definition_of(workflow)
        given = _stored(f"the input of {child.id!r}", child.or_default(value), child.takes)
        ask = ChildAsk(child.id, given, child.takes, child.gives, is_checked=child.is_a_body)
        return await self._runner.ask(ask)

    def now(self) -> datetime:
        """The time, in UTC, at which the last step or wait ended."""
        return to_datetime(self._runner.now)

    @property
    def random(self) -> Random:
        """Each run has its own sequence. It is not for secrets."""
        return self._runner.random

    def report(self, value: object) -> None:
        """Publishes the run's progress. `Runtime.get` gives the last value."""
        self._runner.report(_stored("the report", value))

    def patched(self, name: str) -> bool:
        """False in a run that had passed this point before the change was made, and else true."""
        if not (name and isinstance(name, str)):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise Refusal("a patch needs a name")
        return self._runner.patched(name)


class _Decorator(Protocol):
    @overload
    def __call__(self, body: Callable[[Flow, In], Awaitable[Out]], /) -> Workflow[In, Out]: ...
    @overload
    def __call__(self, body: Callable[[Flow], Awaitable[Out]], /) -> Workflow[None, Out]: ...


@overload
def workflow(body: Callable[[Flow, In], Awaitable[Out]], /) -> Workflow[In, Out]: ...
@overload
def workflow(body: Callable[[Flow], Awaitable[Out]], /) -> Workflow[None, Out]: ...
@overload
def workflow(
    *, name: str | None = None, cron: str | None = None, timezone: str | None = None
) -> _Decorator: ...
def workflow(
    body: Any = None,
    /,
    *,
    name: str | None = None,
    cron: str | None = None,
    timezone: str | None = None,
) -> Any:
    """Makes a workflow of an `async def`, which takes a `Flow` and at most one more argument.

    Runs know it by `name`, by default its own. With `cron`, it is also started at each tick of
    that expression in `timezone`, and its argument, if it has one, is the tick's time.
    """

    def build(body: Callable[..., Any]) -> Workflow[Any, Any]:
        if not (inspect.iscoroutinefunction(body) and _takes_a_flow(body)):
            raise Refusal("@workflow goes on an `async def` whose first parameter is the Flow")
        function = _Body(name or body.__name__, body)
        empty = Workflow(function.value_type, function.name, cron=cron, timezone=timezone)
        function.workflow = with_part(empty, parts.Body(function), function.gives)
        return function.workflow

    return build if body is None else build(body)


def _takes_a_flow(body: Callable[..., Any]) -> bool:
    """An annotation may be text or a protocol, so only one that is plainly data rules it out."""
    first = next(iter(inspect.signature(body).parameters.values()), None)
    if first is None:
        return False
    kind = get_origin(first.annotation) or first.annotation
    return kind not in (str, int, float, bool, list, dict) and not is_dataclass(kind)


class _Body(BodyFunction):
    workflow: Workflow[Any, Any]

    def begin(self, runner: Runner, arguments: Arguments) -> Coroutine[Any, Any, Any]:
        return self.call(Flow(runner), *arguments.args)

    @property
    def exported(self) -> object:
        return self.workflow

    def __reduce__(self) -> tuple[Any, ...]:
        return _imported_body, (f"{self.call.__module__}:{self.call.__qualname__}", self.name)

    def mentions(self) -> list[object]:
        return _mentioned(self.call, set())


def _mentioned(function: Callable[..., Any], seen: set[object]) -> list[object]:
    """Also through a module, as in `billing.invoice`, and in the `async def`s that it awaits."""
    code = inspect.unwrap(function)
    if type(code) is not FunctionType or code in seen:
        return []
    seen.add(code)
    names = _names_in(code.__code__)
    found: list[object] = [code.__globals__.get(name) for name in names]
    for cell in code.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            found.append(cell.cell_contents)
    modules: set[ModuleType] = set()
    for each in found:  # which grows meanwhile
        if type(each) is ModuleType and each not in modules:
            modules.add(each)
            found.extend(vars(each).get(name) for name in names)
        elif type(each) is FunctionType and inspect.iscoroutinefunction(each) and not is_step(each):
            found.extend(filter(lambda value: type(value) is Workflow, _mentioned(each, seen)))
    return found


def _imported_body(where: str, name: str) -> object:
    return definition_of(resolve_name(where)).canvas.functions[name]


def _names_in(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _stored(subject: str, value: object, kind: Any = Any) -> Value:
    with errors_about(f"{subject} cannot be stored", ValueError):
        return as_json(value, kind)
