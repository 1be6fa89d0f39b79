"""The sync runtime: a session on an event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from functools import wraps
from typing import Concatenate, NamedTuple, ParamSpec, Self, TypeVar

from ..engine.errors import Refusal
from .base import RuntimeBase
from .session import Session, open_session

P = ParamSpec("P")
T = TypeVar("T")


class _OpenSession(NamedTuple):
    session: Session
    loop: asyncio.AbstractEventLoop
    closing: asyncio.Event


def _blocking(
    method: Callable[Concatenate[Session, P], Awaitable[T]],
) -> Callable[Concatenate["Runtime", P], T]:
    @wraps(method)
    def call(self: "Runtime", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._call(lambda session: method(session, *args, **kwargs))  # pyright: ignore[reportPrivateUsage]

    return call


class Runtime(RuntimeBase):
    """Runs workflows in the background, for as long as its `with` block lasts.

    Any thread may call it. A run can be given as its id.
    """

    _open: _OpenSession | None = None

    def __enter__(self) -> Self:
        if self._open:
            raise Refusal("the runtime is open already")
        opened: Future[_OpenSession] = Future()

        async def serve() -> None:
            try:
                async with self._open_session() as session:
                    closing = asyncio.Event()
                    opened.set_result(_OpenSession(session, asyncio.get_running_loop(), closing))
                    await closing.wait()
            except Exception as error:
                if opened.done():
                    raise
                opened.set_exception(error)

        self._thread = threading.Thread(
            target=asyncio.run, args=[serve()], name="stepfold", daemon=True
        )
        self._thread.start()
        self._open = opened.result()
        return self

    def __exit__(self, *_: object) -> None:
        if self._open:
            self._open.loop.call_soon_threadsafe(self._open.closing.set)
            self._thread.join()
            self._open = None

    start = _blocking(Session.start)
    result = _blocking(Session.result)
    signal = _blocking(Session.signal)
    cancel = _blocking(Session.cancel)
    retry = _blocking(Session.retry)
    get = _blocking(Session.get)
    runs = _blocking(Session.runs)
    replay = _blocking(Session.replay)
    rehearse = _blocking(Session.rehearse)

    def _open_session(self) -> AbstractAsyncContextManager[Session]:
        return open_session(self._settings, self._app, self._subscribers)

    def _call(self, work: Callable[[Session], Awaitable[T]]) -> T:
        if (opened := self._open) is None:
            raise Refusal("the runtime is not open: use it within `with runtime:`")
        if threading.current_thread() is self._thread:
            raise Refusal("an async step or subscriber would wait for itself: make it a sync one")

        async def call() -> T:
            return await work(opened.session)

        future = asyncio.run_coroutine_threadsafe(call(), opened.loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C
