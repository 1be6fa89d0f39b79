"""An operator's way to prune, erase, import, back up and migrate. All are safe beside a server."""

import asyncio
import logging
import threading
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from itertools import takewhile
from pathlib import Path

from ...audit.archive import ExportedRun
from ...audit.phrases import counted
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED
from ...nodes.sdk.threads import in_thread
from ...store import open_store
from ...store.bucket.address import Address
from ...store.bucket.choice import choose
from ...store.bucket.sweeping import may_need_sweeping, sweep
from ...store.interface import Store, StoreError
from ...store.removing import STRAYS
from ...store.rows import RunRow
from ..drive.ownership import Ownership
from .backup import back_up
from .erasing.ledger import ERASURES, ErasedRun
from .erasing.request import Erasure, erase, erase_again, erase_found
from .importing import import_run
from .migrating import Migration, migrate
from .pruning import Retention, drop_abandoned, prunable, prune

PRUNE_INTERVAL_S = 600

logger = logging.getLogger("stepfold")


class Upkeep:
    """Except for `pruning` and `end`, its methods block for as long as the work takes."""

    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._services = ownership.services
        self._db = ownership.services.settings.db

    def prune(self, retention: Retention, *, dry_run: bool) -> Iterator[Sequence[RunRow]]:
        """Yields the runs as they are deleted."""
        batches = prunable if dry_run else prune
        return batches(self._services.store, retention, self._services.clock.now())

    @asynccontextmanager
    async def pruning(self, retention: Retention) -> AsyncGenerator[None]:
        """Prunes now and at intervals, for as long as the block lasts.

        Even if every run is to be kept, there may be uploads that a crash has cut short.
        """
        stopped = threading.Event()

        def prune_once() -> int:
            with self._own_connection() as store:
                if not retention.is_set:
                    drop_abandoned(store)
                    sweep(store)
                    return 0
                batches = prune(store, retention, self._services.clock.now())
                return sum(map(len, takewhile(lambda _: not stopped.is_set(), batches)))

        async def duty() -> None:
            try:
                store = self._services.store
                if not (retention.is_set or STRAYS.all(store) or may_need_sweeping(store)):
                    return
                if count := await asyncio.to_thread(prune_once):
                    logger.info("Pruned %s", counted(count, "run"))
            except (Refusal, StoreError) as error:
                logger.warning("Cannot prune: %s", error)

        self._ownership.timers.every("pruning", PRUNE_INTERVAL_S, duty)
        try:
            yield
        finally:
            stopped.set()
            self._ownership.timers.cancel("pruning")

    def erase(self, rows: Sequence[RunRow], by: str, *, dry_run: bool = False) -> Erasure:
        """Any thread may call it, and the next two. Each raises `Incomplete`."""
        with self._own_connection(dry_run=dry_run) as store:
            return erase(store, rows, by, self._services.key, dry_run=dry_run)

    def erase_found(self, rows: Sequence[RunRow], by: str, *, dry_run: bool) -> Erasure:
        """For what a search has found. It leaves out the runs that are unfinished or erased."""
        with self._own_connection(dry_run=dry_run) as store:
            return erase_found(store, rows, by, self._services.key, dry_run=dry_run)

    def erase_again(self, earlier: Sequence[ErasedRun], *, dry_run: bool) -> Erasure:
        """For a restored backup, after `end`."""
        with self._own_connection(dry_run=dry_run) as store:
            return erase_again(store, earlier, self._services.key, dry_run=dry_run)

    async def end(self, earlier: Sequence[ErasedRun], by: str) -> None:
        """Cancels those that a backup has as unfinished. They had ended when they were erased."""
        store = self._services.store
        rows = await in_thread(lambda: [store.run(each.id) for each in earlier])
        for row in rows:
            if row and row.summary.status in UNFINISHED:
                await self._ownership.cancel(row.identity.id, by, force=True)

    def erasures(self) -> list[ErasedRun]:
        """Oldest first."""
        return sorted(ERASURES.all(self._services.store).values(), key=lambda each: each.at)

    def _own_connection(self, *, dry_run: bool = False) -> "closing[Store]":
        return closing(open_store(self._db, "read" if dry_run else "write"))

    def import_run(self, exported: ExportedRun) -> bool:
        """False if the store has all of it already."""
        return import_run(self._services.store, exported, self._services.clock.now())

    def back_up(self, target: Path) -> int:
        """Returns how many unfinished runs the copy holds."""
        return back_up(self._services.store, target, self._services.clock.now())

    def choose_bucket(self, address: Address | None) -> None:
        """With None, new payloads stay in the database."""
        choose(self._services.store, address)

    def migrate(self, target_db: str) -> Migration:
        return migrate(self._db, target_db, self._services.key)
