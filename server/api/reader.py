"""Reads runs for the API, beside the event loop."""

from collections.abc import Callable
from typing import TypeVar

from ...audit.views.log import Log, SnapshotCache
from ...audit.views.timeline import PeriodCache
from ...nodes.sdk.threads import in_thread
from ...runs.run import check_step
from ...store.interface import Store
from ...store.rows import RunRow

T = TypeVar("T")


class Reader:
    def __init__(self, store: Store) -> None:
        self.store = store
        """On the event loop, ask it only quick questions. `read` is for the others."""
        self._snapshots = SnapshotCache()
        self.periods = PeriodCache()

    async def read(self, work: Callable[[Store], T]) -> T:
        return await in_thread(work, self.store)

    async def view(self, row: RunRow, step: int | None, work: Callable[[Log], T]) -> T:
        """`step` is checked to be one of the run's."""
        check_step(row, step)
        return await self.read(lambda store: work(Log(store, row, self._snapshots)))
