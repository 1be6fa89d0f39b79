"""Reads a run's events in order as they reach the disk, whichever process writes them."""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Self, TypeVar

from ..engine.events import UNFINISHED, Entry
from ..engine.workflow import NodeName
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..store.interface import OutOfReach, StoreError
from ..store.log_format import from_row
from ..store.rows import Identity, RunRow
from .drafts import Draft
from .services import Services
from .vault.sealing import CallersSealer, Sealer

T = TypeVar("T")


class Follower:
    """Use it with `with`, entered before whatever it is to hear of is set off."""

    def __init__(self, services: Services, identity: Identity, after_seq: int = 0) -> None:
        self._services = services
        self._identity = identity
        self.run_id = identity.id
        self._seen = after_seq
        self._unread: deque[Entry] = deque()
        self._live: StoredRun | None = None
        self._drafts_seen: dict[NodeName, Draft] = {}

    def __enter__(self) -> Self:
        self._services.watcher.listen(self.run_id, self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        self._services.watcher.stop_listening(self.run_id, self._hear)

    async def next(
        self, is_wanted: Callable[[Entry], bool], gives_up: Callable[[], bool] = lambda: True
    ) -> Entry | None:
        """None if the run finishes without such an event, or if it has been left to wait and
        `gives_up` says so. Raises `StoreError` for a new run that could not be stored."""
        return await self._next(is_wanted, gives_up, lambda: None)

    async def next_or_draft(
        self, is_wanted: Callable[[Entry], bool], gives_up: Callable[[], bool]
    ) -> Entry | Draft | None:
        """Like `next`, but it also gives a draft that has changed, after all earlier events."""
        news = await self._next(is_wanted, gives_up, self._changed_draft)
        if isinstance(news, Draft):
            self._drafts_seen[news.node] = news
        return news

    def reading_drafts(self) -> AbstractContextManager[None]:
        """Without it, `next_or_draft` has only the drafts that this process writes."""
        return self._services.drafts.reading(self.run_id)

    async def _next(
        self,
        is_wanted: Callable[[Entry], bool],
        gives_up: Callable[[], bool],
        other: Callable[[], T],
    ) -> Entry | T | None:
        while True:
            while self._unread:
                if is_wanted(entry := self._unread.popleft()):
                    return entry
            if found := other():
                return found
            news = await self._services.watcher.until(
                self.run_id, lambda: other() or self._has_news(gives_up)
            )
            if news is True and not self._unread:
                return None

    def _changed_draft(self) -> Draft | None:
        due = (
            each for each in self._services.drafts.of(self.run_id) if each.after_seq <= self._seen
        )
        return next((each for each in due if self._drafts_seen.get(each.node) is not each), None)

    @property
    def run(self) -> StoredRun:
        """As of the last event heard of, or later."""
        if self._live is None:
            self._live = StoredRun(self._services.store, self._identity).replay()
        return self._live

    @cached_property
    def sealer(self) -> Sealer:
        """For what is sent to a caller who waits for the run."""
        return CallersSealer(self._services.key)

    @cached_property
    def payloads(self) -> Payloads:
        """Those that are on disk."""
        return Payloads(self._services.store, self._identity, self.sealer)

    def read_log(self) -> None:
        """Call it first, to hear of what was on disk before the follower was entered."""
        for row in self._services.store.events(self.run_id, self._seen):
            self._unread.append(from_row(row))
            self._seen, self._live = row.seq, None

    def _hear(self, run: StoredRun, entries: list[Entry]) -> None:
        if entries and entries[0].seq > self._seen + 1:
            with suppress(OutOfReach):
                self.read_log()
        fresh = [entry for entry in entries if entry.seq > self._seen]
        if fresh and fresh[0].seq == self._seen + 1:
            self._unread += fresh
            self._seen, self._live = fresh[-1].seq, run

    def _has_news(self, gives_up: Callable[[], bool]) -> bool:
        """That there is nothing more to wait for is news too."""
        if not (self._unread or self.run_id in self._services.watcher.driven):
            with suppress(OutOfReach):  # the run outlasts that, and so may its caller
                row = self._row()
                if row.summary.seq > self._seen:
                    self.read_log()
                if not self._unread:
                    return row.summary.status not in UNFINISHED or (self._rests(row) and gives_up())
        return bool(self._unread)

    def _row(self) -> RunRow:
        row = self._services.store.run(self.run_id)
        if row is None:
            raise StoreError(f"run {self.run_id} is not stored")
        return row

    def _rests(self, row: RunRow) -> bool:
        summary = row.summary
        is_due = summary.wake_at is not None and summary.wake_at <= self._services.clock.now()
        if summary.status != "waiting" or row.owner or is_due:
            return False
        # A message may have been acted on between the two reads.
        return not self._services.store.inbox(self.run_id) and self._row() == row
