"""Paces the writes of upkeep, which is done beside a server and must not hold that up."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, takewhile
from typing import TypeVar

from ...store.interface import Store, write_now
from ...store.rows import Change, Write
from ...store.tables import BYTES_PER_REMOVAL

T = TypeVar("T")

RUNS_PER_BATCH = 200
COMMIT_TARGET_S = 0.02


def write_in_batches(store: Store, changes: Iterable[Change]) -> None:
    """In order, but not in one commit, so a crash may leave the later ones unmade."""
    listed = list(changes)
    for first in range(0, len(listed), RUNS_PER_BATCH):
        write_now(store, Write(changes=listed[first : first + RUNS_PER_BATCH]))


class Pace:
    """Finds out how many runs one commit can deal with, and still be over quickly."""

    def __init__(
        self,
        monotonic: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._monotonic, self._sleep = monotonic, sleep
        self._size = 1

    def commits(
        self, runs: Sequence[T], commit: Callable[[Sequence[T]], object], weigh: Callable[[T], int]
    ) -> Iterator[Sequence[T]]:
        """Yields each batch once `commit` has dealt with it. A large run is a batch by itself."""
        done = 0
        while batch := runs[done : done + self._size]:
            sums = accumulate(map(weigh, batch))
            batch = batch[: len([*takewhile(lambda sum_: sum_ < BYTES_PER_REMOVAL, sums)]) or 1]
            began = self._monotonic()
            commit(batch)
            took_s = self._monotonic() - began
            yield batch
            done += len(batch)
            is_quick = took_s < COMMIT_TARGET_S
            self._size = min(2 * len(batch), RUNS_PER_BATCH) if is_quick else (len(batch) + 1) // 2
            self.pause(took_s)

    def pause(self, seconds: float = COMMIT_TARGET_S) -> None:
        """It is the other writers' turn."""
        self._sleep(min(seconds, COMMIT_TARGET_S))
