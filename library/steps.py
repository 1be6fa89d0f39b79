"""Functions as steps."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, TypeVar, cast, overload

from ..engine.errors import Refusal
from ..engine.workflow import MAX_BACKOFF, MAX_PAUSE_MS, MAX_TRIES, Retry
from ..nodes.builtin.functions.body.loop import is_in_a_body
from ..nodes.builtin.functions.invoking import CURRENT, CurrentStep
from ..nodes.sdk.functions import MARK, Options, Rate

F = TypeVar("F", bound=Callable[..., Any])

USUAL_JITTER = 0.2
USUAL_MAX_PAUSE_MS = 3_600_000


@overload
def step(function: F, /) -> F: ...
@overload
def step(
    *,
    name: str | None = None,
    tries: int = 1,
    pause: timedelta = ...,
    backoff: float = 1,
    max_pause: timedelta | None = None,
    jitter: float | None = None,
    never_retry: type[Exception] | tuple[type[Exception], ...] = (),
    timeout: timedelta | None = None,
    concurrency: int | None = None,
    rate: tuple[int, timedelta] | None = None,
    limit_key: Callable[..., object] | None = None,
) -> Callable[[F], F]: ...
def step(
    function: F | None = None,
    /,
    *,
    name: str | None = None,
    tries: int = 1,
    pause: timedelta = timedelta(seconds=1),
    backoff: float = 1,
    max_pause: timedelta | None = None,
    jitter: float | None = None,
    never_retry: type[Exception] | tuple[type[Exception], ...] = (),
    timeout: timedelta | None = None,
    concurrency: int | None = None,
    rate: tuple[int, timedelta] | None = None,
    limit_key: Callable[..., object] | None = None,
) -> F | Callable[[F], F]:
    """Gives a function its options as a step. Outside a workflow it stays a plain function.

    It is tried up to `tries` times, unless it raises one of `never_retry`. The first pause is
    `pause`, and each later one is `backoff` times as long, up to `max_pause` and with `jitter`.
    A try fails with `TimeoutError` after `timeout`.

    In all processes together, at most `concurrency` calls run at once, and with `rate=(n, period)`
    at most n start within a period. `limit_key` is given a call's arguments, and the limits then
    hold for each of its results. Runs know the function by `name`, by default its own.
    """
    if limit_key is not None and not (callable(limit_key) and (concurrency or rate)):
        raise Refusal("limit_key is a function, and goes with concurrency or rate")
    if timeout is not None and not millis("timeout", timeout):
        raise Refusal("timeout must be at least a millisecond")
    options = Options(
        name,
        _retry(tries, millis("pause", pause), backoff, max_pause, jitter),
        _exception_types(never_retry),
        None if timeout is None else millis("timeout", timeout),
        None if concurrency is None else at_least_one("concurrency", concurrency),
        None if rate is None else _rate(rate),
        limit_key,
    )

    def mark(function: F) -> F:
        if not callable(function):
            raise Refusal(f"@step takes keywords, as in @step(name={function!r})")
        guarded = _guarded(function)
        setattr(guarded, MARK, options)
        return guarded

    return mark if function is None else mark(function)


def current_step() -> CurrentStep:
    """Within a step: its `run_id`, its `idempotency_key` and its `attempt`."""
    if (call := CURRENT.get(None)) is None:
        raise Refusal("current_step() works only in a function that a run has called as a step")
    return call.step


def is_step(value: object) -> bool:
    """Proxies such as Flask's `request` raise when asked for an attribute, so none is asked."""
    return type(value) is type(is_step) and MARK in vars(value)


def millis(subject: str, length: timedelta) -> int:
    if not isinstance(length, timedelta) or length < timedelta(0):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise Refusal(f"{subject} must be a timedelta of zero or more, not {length!r}")
    return round(length / timedelta(milliseconds=1))


def at_least_one(subject: str, count: int) -> int:
    if type(count) is not int or count < 1:
        raise Refusal(f"{subject} must be a whole number of 1 or more, not {count!r}")
    return count


def _guarded(function: F) -> F:
    """A body that called a step by itself would call it again after each restart."""

    def refuse_in_a_body() -> None:
        if is_in_a_body():
            name = getattr(function, "__name__", "step")
            raise Refusal(f"a workflow runs a step with `await flow.run({name}, ...)`")

    @wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        refuse_in_a_body()
        return await function(*args, **kwargs)

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        refuse_in_a_body()
        return function(*args, **kwargs)

    return cast(F, call_async if inspect.iscoroutinefunction(function) else call)


def _retry(
    tries: int, pause_ms: int, backoff: float, max_pause: timedelta | None, jitter: float | None
) -> Retry | None:
    if max_pause is not None:
        max_pause_ms = millis("max_pause", max_pause)
    else:
        max_pause_ms = max(USUAL_MAX_PAUSE_MS, pause_ms) if backoff > 1 else MAX_PAUSE_MS
    jitter = USUAL_JITTER * (backoff > 1) if jitter is None else jitter
    if not 1 <= tries <= MAX_TRIES or max(pause_ms, max_pause_ms) > MAX_PAUSE_MS:
        raise Refusal(f"a step has from 1 to {MAX_TRIES:,} tries, at most a day apart")
    if not (1 <= backoff <= MAX_BACKOFF and 0 <= jitter <= 1):
        raise Refusal(
            f"backoff is a factor from 1 to {MAX_BACKOFF:,}, and jitter a share from 0 to 1"
        )
    return Retry(tries, pause_ms, backoff, max_pause_ms, jitter) if tries > 1 else None


def _exception_types(given: Any) -> tuple[type[BaseException], ...]:
    kinds: tuple[Any, ...] = tuple(given) if type(given) in (tuple, list) else (given,)
    if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in kinds):
        raise Refusal(f"never_retry takes classes of exceptions, not {given!r}")
    return kinds


def _rate(given: Any) -> Rate:
    match given:
        case (int(starts), timedelta() as period) if period >= timedelta(milliseconds=1):
            return Rate(at_least_one("a rate's count", starts), millis("a rate's period", period))
        case _:
            raise Refusal(
                f"rate is a count and a period, such as (100, timedelta(minutes=1)), not {given!r}"
            )
