"""All that the reading operations have: a store, and no engine."""

from collections.abc import Callable
from typing import TypeVar

from ...audit.views.log import Log, SnapshotCache
from ...runs.run import check_step
from ...store.interface import Store
from ...store.rows import RunRow
from ...store.threads import in_own_thread

T = TypeVar("T")


class Reader:
    def __init__(self, db: str, store: Store) -> None:
        self.store = store
        """For quick questions only, since they are asked on the event loop."""
        self._db = db
        self._snapshots = SnapshotCache()

    async def read(self, work: Callable[[Store], T]) -> T:
        return await in_own_thread(self._db, "read", work)

    async def view(self, row: RunRow, step: int | None, work: Callable[[Log], T]) -> T:
        """`step` is checked to be one of the run's."""
        check_step(row, step)
        return await self.read(lambda store: work(Log(store, row, self._snapshots)))
