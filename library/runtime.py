"""The sync runtime: a session on an event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from typing import Any, NamedTuple, Self, TypeVar

from ..engine.errors import Refusal
from ..engine.events import Status
from .base import RuntimeBase
from .events import Event
from .runs import Run
from .session import Session, open_session
from .workflow import Workflow

In = TypeVar("In")
Out = TypeVar("Out")
T = TypeVar("T")


class _OpenSession(NamedTuple):
    session: Session
    loop: asyncio.AbstractEventLoop
    closing: asyncio.Event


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

    def start(self, workflow: Workflow[In, Out], value: In, *, key: str | None = None) -> Run[Out]:
        """Returns once the run is on disk. The same key gives the same run of the workflow."""
        return self._call(lambda session: session.start(workflow, value, key))

    def result(self, run: Run[Out] | str, *, timeout: timedelta | None = None) -> Out:
        """Waits for the run's end. Raises `RunFailed`, or `TimeoutError` while the run goes on."""
        return self._call(lambda session: session.result(run, timeout))

    def signal(
        self, run: Run[Any] | str, name: str, data: object, *, key: str | None = None
    ) -> None:
        """Ends a `wait_for`, or is kept until the run comes to it. A repeated key does nothing."""
        self._call(lambda session: session.signal(run, name, data, key))

    def cancel(self, run: Run[Any] | str) -> None:
        """Ends the run for good. A sync function that is under way cannot be stopped."""
        self._call(lambda session: session.cancel(run))

    def retry(self, run: Run[Out] | str) -> Run[Out]:
        """Starts a new run from the step that failed, with the results of all before it."""
        return self._call(lambda session: session.retry(run))

    def get(self, run: Run[Out] | str) -> Run[Out]:
        """The run as it stands now."""
        return self._call(lambda session: session.get(run))

    def runs(
        self,
        workflow: Workflow[Any, Any] | str | None = None,
        *,
        status: Status | None = None,
        key: str | None = None,
        limit: int = 100,
    ) -> list[Run[Any]]:
        """Newest first."""
        return self._call(lambda session: session.runs(workflow, status, key, limit))

    def replay(self, run: Run[Any] | str, *, step: int | None = None) -> list[Event]:
        """The run's events from its log, up to that step. No function is called."""
        return self._call(lambda session: session.replay(run, step))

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
