"""Functions as steps."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar, overload

from ..engine.errors import Refusal
from ..nodes.loading.workflow_file import MAX_PAUSE_MS, MAX_TRIES
from ..nodes.sdk.functions import CURRENT, CurrentStep, Function

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__stepfold_step__"


@dataclass(frozen=True)
class Options:
    name: str | None = None
    tries: int = 1
    pause_ms: int = 0


@overload
def step(function: F, /) -> F: ...
@overload
def step(
    *, name: str | None = None, tries: int = 1, pause: timedelta = ...
) -> Callable[[F], F]: ...
def step(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    tries: int = 1,
    pause: timedelta = timedelta(seconds=1),
) -> F | Callable[[F], F]:
    """Marks a function as a step, and leaves it a plain function.

    It is tried up to `tries` times, `pause` apart. Runs find it by `name`, by default its own.
    """
    options = Options(name, tries, millis("pause", pause))
    if not 1 <= tries <= MAX_TRIES or options.pause_ms > MAX_PAUSE_MS:
        raise Refusal(f"a step has from 1 to {MAX_TRIES:,} tries, at most a day apart")

    def mark(function: F) -> F:
        if not callable(function):
            raise Refusal(f"@step takes keywords, as in @step(name={function!r})")
        setattr(function, _MARK, options)
        return function

    return mark if function is None else mark(function)


def current_step() -> CurrentStep:
    """Within a step: its `run_id` and its `idempotency_key`."""
    if (current := CURRENT.get(None)) is None:
        raise Refusal("current_step() works only in a function that a run has called")
    return current


def is_step(value: object) -> bool:
    """Proxies such as Flask's `request` raise when asked for an attribute, so none is asked."""
    return type(value) is type(is_step) and _MARK in vars(value)


def options_of(function: Callable[..., Any]) -> Options:
    return getattr(function, _MARK, Options())


def name_of(function: Callable[..., Any]) -> str:
    name = options_of(function).name or getattr(function, "__name__", "<lambda>")
    if not callable(function):
        raise Refusal(f"a step is a function or a workflow, and {function!r} is neither")
    if name == "<lambda>":
        raise Refusal(
            "a run finds its functions by name after a restart, so a step cannot be a lambda "
            "or a partial. Define it with `def`"
        )
    return name


def function_of(function: Callable[..., Any]) -> Function:
    return Function(name_of(function), function)


def millis(subject: str, length: timedelta) -> int:
    if not isinstance(length, timedelta) or length < timedelta(0):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise Refusal(f"{subject} must be a timedelta of zero or more, not {length!r}")
    return round(length / timedelta(milliseconds=1))
