"""Removes runs, and makes backups."""

import asyncio
import logging
import os
import tempfile
import threading
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from functools import partial
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from ...audit.phrases import counted
from ...audit.search import Search, find_runs
from ...engine import reasons
from ...engine.data import Millis
from ...engine.errors import Refusal
from ...engine.events import UNFINISHED, Entry, RunHeld, Status
from ...engine.outcomes import Hold
from ...runs.relatives import RETRIES
from ...store import open_store
from ...store.interface import Store, StoreError
from ...store.log_format import to_rows
from ...store.rows import Append, Change, Claim, Post, RunFilter, RunRow, Write
from ..drive.ownership import Ownership
from .aside import aside
from .commits import RUNS_PER_BATCH, Pace, write_surely
from .erasing.leftovers import shares_private_state, without_private_state
from .erasing.outside import OUTSIDE_ROWS

FINISHED: tuple[Status, ...] = ("success", "error", "canceled")
PRUNE_INTERVAL_S = 600
BACKUP_OWNER = "backup"

logger = logging.getLogger("stepfold")


class Retention(Struct, frozen=True):
    """Which finished runs to prune. A run goes only if every part that is set allows it."""

    ended_ms_ago: int | None = None
    keep: int | None = None
    """So many of the newest stay."""
    workflow: str | None = None

    @property
    def is_set(self) -> bool:
        return self.ended_ms_ago is not None or self.keep is not None


def prunable(store: Store, retention: Retention, now: Millis) -> Iterator[list[RunRow]]:
    """Page by page. The caller may delete a page before it asks for the next."""
    assert retention.is_set
    page = RunFilter(FINISHED, retention.workflow, limit=RUNS_PER_BATCH)
    for _, kept in zip(range(retention.keep or 0), find_runs(store, Search(page)), strict=False):
        page = structs.replace(page, before=kept.identity.id)
    if retention.ended_ms_ago is not None:
        page = structs.replace(page, idle_since=now - retention.ended_ms_ago)
    rows = store.runs(page)
    while rows:
        following = store.runs(structs.replace(page, before=rows[-1].identity.id))
        yield [row for row in rows if not shares_private_state(store, row)]
        rows = following


def prune(store: Store, retention: Retention, now: Millis) -> Iterator[Sequence[RunRow]]:
    """Yields the runs as they are deleted, in commits so small that a server hardly notices."""
    store.reclaim()  # what an interrupted prune has left
    pace = Pace()
    for rows in prunable(store, retention, now):
        yield from pace.commits(rows, partial(_delete, store))
        store.reclaim()
    store.drop_workflows()
    store.reclaim()


def _delete(store: Store, rows: Sequence[RunRow]) -> None:
    names = [row.identity.id for row in rows]
    changes = [Change(scope, name, None) for name in names for scope in (RETRIES, OUTSIDE_ROWS)]
    changes += [change for name in names for change in without_private_state(store, name)]
    write_surely(store, [Write(changes=changes, deletions=names)])


@asynccontextmanager
async def pruning(ownership: Ownership, retention: Retention) -> AsyncGenerator[None]:
    """Prunes now and at intervals, for as long as the block lasts."""
    services, stopped = ownership.services, threading.Event()

    def prune_once(store: Store) -> int:
        batches = prune(store, retention, services.clock.now())
        return sum(map(len, takewhile(lambda _: not stopped.is_set(), batches)))

    async def keep_pruning() -> None:
        while retention.is_set:
            try:
                if count := await aside(services.settings.db, "write", prune_once):
                    logger.info("Pruned %s", counted(count, "run"))
            except (Refusal, StoreError) as error:
                logger.warning("Cannot prune: %s", error)
            await asyncio.sleep(PRUNE_INTERVAL_S)

    task = ownership.in_background(keep_pruning())
    try:
        yield
    finally:
        stopped.set()
        task.cancel()


def backup(store: Store, target: Path, now: Millis) -> int:
    """The file appears whole or not at all. Returns how many unfinished runs it holds."""
    try:
        if target.exists():
            raise FileExistsError
        with tempfile.TemporaryDirectory(prefix=f".{target.name}-", dir=target.parent) as folder:
            draft = Path(folder, "draft.db")
            store.copy_to(draft)
            with closing(open_store(str(draft), "write")) as copy:
                held = hold_unfinished(copy, now)
            draft.rename(target)
        _sync_folder(target.parent)
    except FileExistsError:
        raise Refusal(f"{target} exists already. Give a new name") from None
    except OSError as error:
        raise Refusal(f"cannot write {target}: {error.strerror}") from None
    return held


def hold_unfinished(store: Store, now: Millis) -> int:
    """Holds every unfinished run of a store that nobody else is using, and counts them."""
    count, page = 0, RunFilter(UNFINISHED, limit=RUNS_PER_BATCH)
    while rows := store.runs(page):
        write_surely(store, [write for row in rows for write in _hold(store, row, now)])
        count += len(rows)
        page = structs.replace(page, before=rows[-1].identity.id)
    return count


def _hold(store: Store, row: RunRow, now: Millis) -> list[Write]:
    """A hold can follow any event, so the log need not be folded, or even be sound."""
    name, summary, reason = row.identity.id, row.summary, reasons.Restored()
    last = next(store.events(name, summary.seq - 1), None)
    entry = Entry(summary.seq + 1, last.step if last else 0, now, RunHeld(reason))
    held = structs.replace(
        summary,
        status="new" if summary.status == "new" else "waiting",
        seq=entry.seq,
        updated_at=now,
        wake_at=None,
        held=type(reason).__name__,
    )
    events = to_rows(name, [entry], last.hash if last else b"")
    append = Append(row.identity, BACKUP_OWNER, summary.seq, events, held, release=True)
    # An unread message might release it, so the hold is also the last message.
    posts = [Post(name, msgspec.json.encode(Hold(reason)))] if store.inbox(name) else []
    return [Write(claims=[Claim(name, BACKUP_OWNER, row.owner)]), Write([append], posts=posts)]


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
