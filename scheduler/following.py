"""Hears of a run's events once they are on disk, whichever process drives it."""

import asyncio
from collections import deque
from collections.abc import Callable, Container
from contextlib import suppress
from functools import cached_property
from typing import Self

from ..engine.events import UNFINISHED, Entry
from ..runs.payloads import Payloads
from ..runs.run import Run
from ..store.interface import OutOfReach, StoreError
from ..store.log_format import from_row
from ..store.rows import Identity, RunRow
from .services import Services
from .vault.sealing import CallersSealer, Sealer

FIRST_POLL_S = 0.002
LAST_POLL_S = 0.1
TOLD_POLL_S = 1
"""For news that is lost, as when a process dies between its commit and telling of it."""


class Follower:
    """Use it with `with`, entered before whatever it is to hear of is set off."""

    def __init__(
        self,
        services: Services,
        driven: Container[str],
        is_told: Callable[[], bool],
        identity: Identity,
        after_seq: int,
    ) -> None:
        """`is_told` has `look_again` called for other processes' events, if the store can."""
        self._is_told = is_told
        self._services = services
        self._driven = driven
        self._identity = identity
        self._seen = after_seq
        self._unread: deque[Entry] = deque()
        self._live: Run | None = None
        self._news = asyncio.Event()

    def __enter__(self) -> Self:
        self._services.followers.setdefault(self._identity.id, []).append(self)
        return self

    def __exit__(self, *_: object) -> None:
        followers = self._services.followers
        followers[self._identity.id].remove(self)
        if not followers[self._identity.id]:
            del followers[self._identity.id]

    async def next(self, is_wanted: Callable[[Entry], bool]) -> Entry | None:
        """None if the run has finished, or has been left to wait, without such an event.

        Raises `StoreError` for a new run that could not be stored.
        """
        pause_s = FIRST_POLL_S
        while True:
            while self._unread:
                if is_wanted(entry := self._unread.popleft()):
                    return entry
            self._news.clear()
            if self._identity.id in self._driven:
                await self._news.wait()
                continue
            with suppress(OutOfReach):  # the run outlasts that, and so may its caller
                row = self._row()
                if row.summary.seq > self._seen:
                    self.read_log()
                if not self._unread and self._is_still(row):
                    return None
            if not self._unread:
                with suppress(TimeoutError):
                    async with asyncio.timeout(TOLD_POLL_S if self._is_told() else pause_s):
                        await self._news.wait()
                pause_s = min(pause_s * 1.5, LAST_POLL_S)

    @property
    def run(self) -> Run:
        """As of the last event heard of, or later."""
        if self._live is None:
            self._live = Run(self._services.store, self._identity).replay()
        return self._live

    @cached_property
    def sealer(self) -> Sealer:
        """For what is sent to a caller who waits for the run."""
        return CallersSealer(self._services.key)

    @cached_property
    def payloads(self) -> Payloads:
        """Those that are on disk."""
        return Payloads(self._services.store, self._identity, self.sealer)

    def hear(self, run: Run, entries: list[Entry]) -> None:
        if entries and entries[0].seq > self._seen + 1:
            with suppress(OutOfReach):
                self.read_log()
        fresh = [entry for entry in entries if entry.seq > self._seen]
        if fresh and fresh[0].seq == self._seen + 1:
            self._unread += fresh
            self._seen, self._live = fresh[-1].seq, run
        self._news.set()

    def look_again(self) -> None:
        self._news.set()

    def read_log(self) -> None:
        """Call it first, to hear of what was on disk before the follower was entered."""
        for row in self._services.store.events(self._identity.id, self._seen):
            self._unread.append(from_row(row))
            self._seen, self._live = row.seq, None

    def _row(self) -> RunRow:
        row = self._services.store.run(self._identity.id)
        if row is None:
            raise StoreError(f"run {self._identity.id} is not stored")
        return row

    def _is_still(self, row: RunRow) -> bool:
        summary = row.summary
        if summary.status not in UNFINISHED:
            return True
        is_due = summary.wake_at is not None and summary.wake_at <= self._services.clock.now()
        if summary.status != "waiting" or row.owner or is_due:
            return False
        # A letter may have been acted on between the two reads.
        return not self._services.store.inbox(self._identity.id) and self._row() == row
