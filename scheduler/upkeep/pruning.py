"""Removes finished runs that are older than the operator wants to keep."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct, structs

from ...audit.search import Search, find_runs
from ...engine.data import Millis
from ...engine.errors import NotFound
from ...engine.events import Status
from ...runs.relatives import RETRIES
from ...store.bucket.outages import BucketError
from ...store.bucket.sweeping import sweep
from ...store.interface import Conflict, Store, StoreError, write_now
from ...store.records import Records
from ...store.removing import abandoned, deletion, without_strays
from ...store.rows import PRUNED_SUCCESSES, Change, RunFilter, RunRow
from .commits import RUNS_PER_BATCH, Pace
from .erasing.ledger import UNDER_WAY
from .erasing.leftovers import shares_private_state, without_private_state
from .erasing.outside import OUTSIDE_ROWS

FINISHED: tuple[Status, ...] = ("success", "error", "canceled")

_SUCCESSES = Records(PRUNED_SUCCESSES, int)


class ObjectsLeft(StoreError):
    """The runs are deleted, but not their objects. Pruning again goes on."""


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
    with suppress(NotFound):  # someone else has just pruned the last run that was to stay
        for rows in store.pages_of_runs(page):
            yield [row for row in rows if not shares_private_state(store, row)]


def prune(
    store: Store, retention: Retention, now: Millis, pace: Pace | None = None
) -> Iterator[Sequence[RunRow]]:
    """Yields the runs as they are deleted, in commits so small that a server hardly notices."""
    pace = pace or Pace()
    drop_abandoned(store, pace)
    store.reclaim()  # what an interrupted prune has left
    for rows in prunable(store, retention, now):
        yield from pace.commits(
            rows, partial(_delete, store), lambda row: store.weight(row.identity.id)
        )
        drop_abandoned(store, pace)  # the rest of the large ones
        store.reclaim()
    store.drop_workflows()
    store.reclaim()
    try:
        sweep(store)
    except BucketError as error:
        raise ObjectsLeft(f"objects are still in the bucket: {error}. Prune again") from None


def _delete(store: Store, rows: Sequence[RunRow]) -> None:
    names = [row.identity.id for row in rows]
    kinds = (RETRIES, OUTSIDE_ROWS, UNDER_WAY)
    changes = [records.delete(name) for name in names for records in kinds]
    changes += [change for name in names for change in without_private_state(store, name)]
    changes += _keeping_last_successes(store, rows)
    write = deletion(store, names)
    write.changes += changes
    write_now(store, write)


def _keeping_last_successes(store: Store, rows: Sequence[RunRow]) -> list[Change]:
    """Otherwise a workflow would seem never to have succeeded, and an alert would go off."""
    successes = {row.identity.id: row for row in rows if row.summary.status == "success"}
    latest = store.last_successes({row.identity.workflow for row in successes.values()})
    return [_SUCCESSES.put(name, at) for name, (run, at) in latest.items() if run in successes]


def drop_abandoned(store: Store, pace: Pace | None = None) -> None:
    """Deletes the rows that belong to no run, and never will."""
    pace = pace or Pace()
    for run in abandoned(store):
        with suppress(Conflict):  # it is alive after all, or another process is doing the same
            for write in without_strays(store, run):
                write_now(store, write)
                pace.pause()
