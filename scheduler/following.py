"""Reads a run's events in order as they reach the disk, whichever process writes them."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Self

from ..engine.events import UNFINISHED, Entry
from ..runs.payloads import Payloads
from ..runs.run import StoredRun
from ..store.interface import OutOfReach, StoreError
from ..store.log_format import from_row
from ..store.rows import Identity, RunRow
from .services import Services
from .vault.sealing import CallersSealer, Sealer


class Follower:
    """Use it with `with`, entered before whatever it is to hear of is set off."""

    def __init__(self, services: Services, identity: Identity, after_seq: int = 0) -> None:
        self._services = services
        self._identity = identity
        self.run_id = identity.id
        self._seen = after_seq
        self._unread: deque[Entry] = deque()
        self._live: StoredRun | None = None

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
        while True:
            while self._unread:
                if is_wanted(entry := self._unread.popleft()):
                    return entry
            await self._services.watcher.until(self.run_id, lambda: self._has_news(gives_up))
            if not self._unread:
                return None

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
