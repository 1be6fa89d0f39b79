"""Paces the writes of upkeep, which is done beside a server and must not hold that up."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

RUNS_PER_BATCH = 200
COMMIT_TARGET_S = 0.02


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
        self, runs: Sequence[T], commit: Callable[[Sequence[T]], object]
    ) -> Iterator[Sequence[T]]:
        """Yields each batch once `commit` has dealt with it."""
        done = 0
        while batch := runs[done : done + self._size]:
            began = self._monotonic()
            commit(batch)
            took_s = self._monotonic() - began
            yield batch
            done += len(batch)
            is_quick = took_s < COMMIT_TARGET_S
            self._size = min(2 * len(batch), RUNS_PER_BATCH) if is_quick else (len(batch) + 1) // 2
            self._sleep(min(took_s, COMMIT_TARGET_S))  # the other writers' turn
