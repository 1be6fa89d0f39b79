"""Hears of a run's events once they are on disk, whichever process drives it."""

import asyncio
from collections import deque
from collections.abc import Callable, Container
from functools import cached_property
from typing import Self

from ..audit.payloads import Payloads
from ..audit.run import Run
from ..engine.events import UNFINISHED, Entry
from ..store.interface import StoreError
from ..store.log_format import from_row
from ..store.rows import Identity
from .live_run import LiveRun
from .services import Services

FIRST_POLL_S = 0.002
LAST_POLL_S = 0.1


class Follower:
    """Use it with `with`, entered before whatever it is to hear of is set off."""

    def __init__(
        self, services: Services, driven: Container[str], identity: Identity, after_seq: int
    ) -> None:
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
            is_still = self._is_still()  # asked first, so that no last event is missed
            self.read_log()
            if self._unread:
                continue
            if is_still:
                return None
            await asyncio.sleep(pause_s)
            pause_s = min(pause_s * 1.5, LAST_POLL_S)

    @property
    def run(self) -> Run:
        """As of the last event heard of, or later."""
        if self._live is None:
            self._live = Run(self._services.store, self._identity).replay()
        return self._live

    @cached_property
    def payloads(self) -> Payloads:
        """Those that are on disk."""
        return Payloads(self._services.store, self._identity)

    def hear(self, run: LiveRun, entries: list[Entry]) -> None:
        if entries and entries[0].seq > self._seen + 1:
            self.read_log()
        fresh = [entry for entry in entries if entry.seq > self._seen]
        if fresh:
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

    def _is_still(self) -> bool:
        store = self._services.store
        has_letters = bool(store.inbox(self._identity.id))
        row = store.run(self._identity.id)
        if row is None:
            raise StoreError(f"run {self._identity.id} is not stored")
        summary = row.summary
        if summary.status not in UNFINISHED:
            return True
        is_due = summary.wake_at is not None and summary.wake_at <= self._services.clock.now()
        return summary.status == "waiting" and not (row.owner or is_due or has_letters)
