"""The sync runtime: a session on an event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar

from ..engine.errors import Refusal
from .base import RuntimeBase
from .session import Session

P = ParamSpec("P")
T = TypeVar("T")


class _OpenSession(NamedTuple):
    session: Session
    loop: asyncio.AbstractEventLoop
    closing: asyncio.Event


def _blocking(
    method: Callable[Concatenate[Session, P], Coroutine[Any, Any, T]],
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

    def _call(self, work: Callable[[Session], Coroutine[Any, Any, T]]) -> T:
        if (opened := self._open) is None:
            raise Refusal("the runtime is not open: use it within `with runtime:`")
        if threading.current_thread() is self._thread:
            raise Refusal("an async step or subscriber would wait for itself: make it a sync one")
        future = asyncio.run_coroutine_threadsafe(work(opened.session), opened.loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C
