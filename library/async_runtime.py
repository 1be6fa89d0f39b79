"""The async runtime: a session on the caller's event loop."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ..engine.errors import Refusal
from .base import RuntimeBase
from .session import Session

P = ParamSpec("P")
T = TypeVar("T")


def _awaited(
    method: Callable[Concatenate[Session, P], Awaitable[T]],
) -> Callable[Concatenate["AsyncRuntime", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "AsyncRuntime", /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (session := self._open) is None:  # pyright: ignore[reportPrivateUsage]
            raise Refusal("the runtime is not open: use it within `async with runtime:`")
        return await method(session, *args, **kwargs)

    return call


class AsyncRuntime(RuntimeBase):
    """Runs workflows on the caller's event loop, for as long as its `async with` block lasts.

    Its methods are those of `Runtime`, awaited.
    """

    _open: Session | None = None

    async def __aenter__(self) -> Self:
        if self._open:
            raise Refusal("the runtime is open already")
        self._stack = AsyncExitStack()
        self._open = await self._stack.enter_async_context(self._open_session())
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._stack.aclose()
        finally:
            self._open = None

    start = _awaited(Session.start)
    result = _awaited(Session.result)
    signal = _awaited(Session.signal)
    cancel = _awaited(Session.cancel)
    retry = _awaited(Session.retry)
    get = _awaited(Session.get)
    runs = _awaited(Session.runs)
    replay = _awaited(Session.replay)
    rehearse = _awaited(Session.rehearse)
