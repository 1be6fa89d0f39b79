"""On one machine the tables are the queue: asking is cheap, and a claim settles who gets a run."""

from collections.abc import Callable, Collection

from ...engine.data import Millis
from ..queries import Queries


class TableBacklog:
    def __init__(self, store: Queries) -> None:
        self._store = store

    def take(self, now: Millis, limit: int, but: Collection[str]) -> list[str]:
        runs = self._store.runs_with_messages(None)
        if limit:
            runs += self._store.due(now, limit + len(but))
        return [run for run in dict.fromkeys(runs) if run not in but][: max(limit, 1)]

    async def watch(self, ring: Callable[[], None]) -> None:
        pass
