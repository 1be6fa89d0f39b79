"""Removes runs, or only their data, and makes backups."""

import asyncio
import logging
import os
import tempfile
import threading
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import asynccontextmanager, closing
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from ..audit.phrases import counted
from ..audit.relatives import RETRIES, Relative, copy_holders, offspring
from ..audit.run import Run
from ..audit.search import Search, find_runs
from ..engine import reasons
from ..engine.data import Millis
from ..engine.errors import Refusal
from ..engine.events import UNFINISHED, Entry, RunHeld, Status
from ..engine.outcomes import Hold
from ..store import open_store
from ..store.interface import Store, StoreError
from ..store.log_format import to_rows
from ..store.rows import Append, Change, Claim, Post, RunFilter, RunRow, Write
from .aside import aside
from .runtime import Runtime
from .shared import private_scope

FINISHED: tuple[Status, ...] = ("success", "error", "canceled")
RUNS_PER_BATCH = 200
PATIENCE_S = 30
COMMIT_TARGET_S = 0.02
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
        yield [row for row in rows if not _shares_private_state(store, row)]
        rows = following


def prune(store: Store, retention: Retention, now: Millis) -> Iterator[list[RunRow]]:
    """Yields the runs as they are deleted, in commits so small that a server hardly notices."""
    store.reclaim()  # what an interrupted prune has left
    size = 1
    for rows in prunable(store, retention, now):
        while batch := rows[:size]:
            names = [row.identity.id for row in batch]
            changes = [Change(RETRIES, name, None) for name in names]
            changes += [change for row in batch for change in _private_state(store, row)]
            began = time.monotonic()
            _write(store, [Write(changes=changes, deletions=names)])
            took_s = time.monotonic() - began
            yield batch
            rows = rows[size:]
            size = min(2 * size, RUNS_PER_BATCH) if took_s < COMMIT_TARGET_S else (size + 1) // 2
            time.sleep(min(took_s, COMMIT_TARGET_S))  # the other writers' turn
        store.reclaim()


@asynccontextmanager
async def pruning(runtime: Runtime, retention: Retention) -> AsyncGenerator[None]:
    """Prunes now and at intervals, for as long as the block lasts."""
    services, stopped = runtime.services, threading.Event()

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

    task = runtime.in_background(keep_pruning())
    try:
        yield
    finally:
        stopped.set()
        task.cancel()


class Erasure(Struct, frozen=True):
    erased: list[str]
    copies: list[Relative]
    """The runs that were given some of the data, and have not been erased."""


def erase(store: Store, rows: Sequence[RunRow]) -> Erasure:
    """Erasing a run again does no harm, and completes an erasure that was cut short."""
    for row in rows:
        if row.summary.status in UNFINISHED:
            raise Refusal(
                f"run {row.identity.id} has not finished: its status is {row.summary.status}. "
                "Cancel it first"
            )
    names = list(dict.fromkeys(row.identity.id for row in rows))
    copies = copy_holders(store, rows)
    unshared = (row for row in rows if not _shares_private_state(store, row))
    changes = [change for row in unshared for change in _private_state(store, row)]
    _write(store, [Write(changes=changes, erasures=names)])
    try:
        store.scrub()
    except StoreError as error:
        raise StoreError(f"the data is deleted, but may be on disk: {error}. Erase again") from None
    return Erasure(names, copies)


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
        _write(store, [write for row in rows for write in _hold(store, row, now)])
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


def _private_state(store: Store, row: RunRow) -> list[Change]:
    """The changes that delete a fork's own copy of its workflow's shared state."""
    scope = private_scope(row.identity.id)
    names = store.records(scope) if row.identity.mode == "fork" else ()
    return [Change(scope, name, None) for name in names]


def _shares_private_state(store: Store, row: RunRow) -> bool:
    """Whether it is a fork, or leads down from one, whose state an unfinished run still uses."""
    pending = [row]
    while pending:
        heirs = [each for each in offspring(store, pending.pop()) if each.identity.mode != "fork"]
        for heir in heirs:
            if heir.summary.status in UNFINISHED:
                return Run(store, heir.identity).replay().state.private_to is not None
        pending += heirs
    return False


def _write(store: Store, writes: list[Write]) -> None:
    for conflict in store.write(writes, PATIENCE_S):
        assert conflict is None, conflict


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
