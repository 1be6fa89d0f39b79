"""All processes take turns at a thing, such as renewing a credential or drawing from a counter."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from ..store.interface import Conflict, StoreError
from ..store.records import Records
from ..store.rows import Write
from .leases import Lease, LeaseRecord, Process, Superseded

_TURNS = Records("turns", LeaseRecord)

LOOK_EVERY_S = 0.05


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
