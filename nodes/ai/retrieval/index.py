"""This process's copy of the simple stores' vectors, in which sqlite-vec finds the nearest.

It is a temporary database that is filled from the store on need, so it can be lost at any time.
APSW opens it, since many builds of Python's own sqlite3 cannot load an extension.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .documents import Vector

MAX_INDEXES = 64
"""Beyond so many, the one that was used least recently is dropped."""


class Block(NamedTuple):
    previous: str
    """Empty for the first."""
    start: int
    """How many vectors come before it."""
    vectors: Sequence[Vector]


class Nearby(NamedTuple):
    block: str
    position: int
    similarity: float


class Index:
    def __init__(self) -> None:
        import apsw
        import sqlite_vec  # pyright: ignore[reportMissingTypeStubs]

        self._lock = threading.Lock()
        self._last = ""
        self._database: Any = apsw.Connection("")
        self._database.enable_load_extension(True)
        self._database.load_extension(sqlite_vec.loadable_path())
        self._database.execute("create table vectors (block, start, position, vector)")

    def nearest(
        self, last: str, read: Callable[[str], Block], query: Vector, count: int
    ) -> list[Nearby]:
        """Among the vectors of that block and of all before it. The older wins a tie."""
        with self._lock:
            self._catch_up(last, read)
            rows = self._database.execute(
                """select block, position,
                coalesce(1 - vec_distance_cosine(vector, ?), 0) as similarity
                from vectors order by similarity desc, start, position limit ?""",
                (query, count),
            )
            return [Nearby(*row) for row in rows]

    def drop(self, blocks: Iterable[str]) -> None:
        with self._lock:
            for block in blocks:
                self._database.execute("delete from vectors where block = ?", (block,))

    def _catch_up(self, last: str, read: Callable[[str], Block]) -> None:
        """Reads back to the last block that it has. If that is never met, its rows are stale."""
        name = last
        with self._database as database:
            known = database.execute("select max(rowid) from vectors").get
            while name not in (self._last, ""):
                block = read(name)
                rows = ((name, block.start, at, each) for at, each in enumerate(block.vectors))
                database.executemany("insert into vectors values (?, ?, ?, ?)", rows)
                name = block.previous
            if name != self._last:
                database.execute("delete from vectors where rowid <= ?", (known,))
        self._last = last


class Indexes:
    """A `Resource`."""

    def __init__(self) -> None:
        def new(_collection: str) -> Index:
            return Index()

        self.of = lru_cache(MAX_INDEXES)(new)

    async def close(self) -> None:
        self.of.cache_clear()
