"""Tells when runs end, whichever process drives them.

A queue's whole backlog may be waited for at once, and for days. So other processes' runs are looked
up in turn at a fixed rate, where a `Follower` for each would poll without bound.
"""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager, suppress

from ..engine.events import UNFINISHED, Entry, RunFinished, Status
from ..runs.run import Run
from ..store.interface import StoreError
from .drive.ownership import Ownership

LOOK_EVERY_S = 0.01


class Endings:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._awaited: dict[str, asyncio.Future[Status]] = {}
        self._looking: asyncio.Task[None] | None = None

    @contextmanager
    def watching(self) -> Generator[None]:
        listeners = self._ownership.services.listeners
        listeners.append(self._hear)
        try:
            yield
        finally:
            listeners.remove(self._hear)
            while self._awaited:
                self._awaited.popitem()[1].cancel()

    def of(self, run_id: str) -> asyncio.Future[Status]:
        ending = self._awaited[run_id] = asyncio.Future[Status]()
        if self._looking is None or self._looking.done():
            self._looking = self._ownership.in_background(self._look_in_turn())
        return ending

    def _hear(self, run: Run, entries: list[Entry]) -> None:
        if entries and isinstance(last := entries[-1].event, RunFinished):
            self._settle(run.id, last.status)

    async def _look_in_turn(self) -> None:
        while self._awaited:
            run_id = next(iter(self._awaited))
            self._awaited[run_id] = self._awaited.pop(run_id)
            with suppress(StoreError):  # its turn comes again
                row = self._ownership.store.run(run_id)
                status = row.summary.status if row else "canceled"
                if status not in UNFINISHED:
                    self._settle(run_id, status)
            await asyncio.sleep(LOOK_EVERY_S)

    def _settle(self, run_id: str, status: Status) -> None:
        if ending := self._awaited.pop(run_id, None):
            ending.set_result(status)
