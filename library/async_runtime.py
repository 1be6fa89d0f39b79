# `timeout` is here as in the sync runtime, and its error says where the run stands.
# ruff: noqa: ASYNC109

from contextlib import AsyncExitStack
from datetime import timedelta
from typing import Any, Self, TypeVar

from ..engine.errors import Refusal
from ..engine.events import Status
from .base import RuntimeBase
from .events import Event
from .runs import Run
from .session import Session, open_session
from .workflow import Workflow

In = TypeVar("In")
Out = TypeVar("Out")


class AsyncRuntime(RuntimeBase):
    """Runs workflows on the caller's event loop, for as long as its `async with` block lasts.

    Its methods are those of `Runtime`, awaited.
    """

    _open: Session | None = None

    async def __aenter__(self) -> Self:
        if self._open:
            raise Refusal("the runtime is open already")
        self._stack = AsyncExitStack()
        opening = open_session(self._settings, self._app, self._subscribers)
        self._open = await self._stack.enter_async_context(opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._stack.aclose()
        finally:
            self._open = None

    async def start(
        self, workflow: Workflow[In, Out], value: In, *, key: str | None = None
    ) -> Run[Out]:
        return await self._session.start(workflow, value, key)

    async def result(self, run: Run[Out] | str, *, timeout: timedelta | None = None) -> Out:
        return await self._session.result(run, timeout)

    async def signal(
        self, run: Run[Any] | str, name: str, data: object, *, key: str | None = None
    ) -> None:
        await self._session.signal(run, name, data, key)

    async def cancel(self, run: Run[Any] | str) -> None:
        await self._session.cancel(run)

    async def retry(self, run: Run[Out] | str) -> Run[Out]:
        return await self._session.retry(run)

    async def get(self, run: Run[Out] | str) -> Run[Out]:
        return await self._session.get(run)

    async def runs(
        self,
        workflow: Workflow[Any, Any] | str | None = None,
        *,
        status: Status | None = None,
        key: str | None = None,
        limit: int = 100,
    ) -> list[Run[Any]]:
        return await self._session.runs(workflow, status, key, limit)

    async def replay(self, run: Run[Any] | str, *, step: int | None = None) -> list[Event]:
        return await self._session.replay(run, step)

    @property
    def _session(self) -> Session:
        if self._open is None:
            raise Refusal("the runtime is not open: use it within `async with runtime:`")
        return self._open
