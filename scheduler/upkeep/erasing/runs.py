"""The commit that logs a run's erasure and deletes its data."""

from collections.abc import Mapping, Sequence

from msgspec import structs

from ....engine.data import Millis
from ....engine.events import RunErased
from ....store.bucket.sweeping import letting_go
from ....store.interface import BLOCKING_PATIENCE_S, Store, StoreError, write_now
from ....store.log_format import erasure_after
from ....store.rows import Append, RunRow, Write
from ...vault.key import Key
from ..commits import Pace
from .leftovers import NOTE_OF_ERASURE
from .outside import noting_rows
from .pending import PENDING_ERASURES


def erase_runs(store: Store, erasers: Mapping[str, str], now: Millis, key: Key) -> None:
    """`erasers` says who erases each run. The runs must have finished, or been pruned."""
    pace = Pace()

    def commit(batch: Sequence[str]) -> None:
        rows = (row for run in batch if (row := store.run(run)))
        writes = [_erasure(store, row, erasers[row.identity.id], now, key) for row in rows]
        conflicts = store.write([*writes, Write(changes=[NOTE_OF_ERASURE])], BLOCKING_PATIENCE_S)
        for write, conflict in zip(writes, conflicts, strict=False):
            (run,) = write.erasures
            # It is no harm if another process has been quicker to erase or prune the run.
            if conflict and store.has_data(run):
                raise StoreError(f"run {run} cannot be erased: {conflict}")
            while store.digests(run):  # there was too much for one commit
                pace.pause()
                write_now(store, Write(changes=[NOTE_OF_ERASURE], erasures=[run]))

    for _ in pace.commits(list(erasers), commit, store.weight):
        pass
    # Only now, so that after a crash somebody goes on with a run that was too large for one commit.
    write_now(store, Write(changes=[PENDING_ERASURES.delete(run) for run in erasers]))


def _erasure(store: Store, row: RunRow, by: str, now: Millis, key: Key) -> Write:
    """An erasure can follow any end, so the log need not be folded, or even be sound."""
    run, summary = row.identity.id, row.summary
    write = Write(changes=letting_go(store, [run]), erasures=[run])
    last = next(store.events(run, summary.seq - 1), None)
    if last and last.seq == summary.seq and last.type != RunErased.__name__:
        event = erasure_after(last, by, now)
        erased = structs.replace(summary, seq=event.seq)
        write.appends.append(Append(row.identity, None, summary.seq, [event], erased))
        write.changes += noting_rows(store, row.identity, key)
    return write
