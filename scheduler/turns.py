"""All processes take turns at a thing, such as renewing a credential or drawing from a counter."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from weakref import WeakValueDictionary

from ..store.interface import Conflict, StoreError
from ..store.records import Records
from ..store.rows import Write
from .leases import Lease, LeaseRecord, Process, Superseded

_TURNS = Records("turns", LeaseRecord)

LOOK_EVERY_S = 0.05


class Turn:
    """The one that a run has, if any. Its node takes it, and its driver gives it back."""

    def __init__(self) -> None:
        self._held: AbstractAsyncContextManager[None] | None = None
        self.outlasts_a_try = False

    @property
    def is_free(self) -> bool:
        return self._held is None

    async def take(self, turn: AbstractAsyncContextManager[None], *, outlasts_a_try: bool) -> None:
        await turn.__aenter__()
        self._held, self.outlasts_a_try = turn, outlasts_a_try

    async def give_back(self) -> None:
        held, self._held = self._held, None
        if held:
            await held.__aexit__(None, None, None)


class Turns:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def in_this_process(self, name: str) -> asyncio.Lock:
        return self._queues.setdefault(name, asyncio.Lock())

    @asynccontextmanager
    async def in_every_process(self, name: str, limit_ms: int) -> AsyncGenerator[None]:
        """A turn ends with its process. The limit frees one that could not be given back."""
        lease = Lease(self._process, _TURNS, name, LeaseRecord())
        async with self.in_this_process(name):
            while not await lease.take(limit_ms):  # noqa: ASYNC110
                await asyncio.sleep(LOOK_EVERY_S)
            try:
                yield
            finally:
                with suppress(Conflict, StoreError, Superseded):
                    await self._process.writer.write(Write(changes=[lease.release()]))
