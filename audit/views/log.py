"""Opens a run at any step, so that a reader can go to and fro in a long one.

The store's snapshots are far apart. More are taken on the way from one, and kept in memory.
"""

from collections import OrderedDict
from collections.abc import Iterable
from math import inf
from threading import Lock

from msgspec import Struct

from ...runs.run import StoredRun
from ...runs.snapshots import Snapshot, Snapshots, readable
from ...store.interface import Store
from ...store.rows import RunRow

MIN_EVENTS_BETWEEN = 1000
BYTES_PER_EVENT = 100
"""A large state is saved less often, since saving it takes as long as folding so many events."""
MAX_BYTES = 256 * 1024 * 1024
MAX_RUNS = 100


class SnapshotCache:
    """Those of all runs, for any number of threads. The run least recently read goes first."""

    def __init__(self) -> None:
        self._by_run: OrderedDict[str, dict[int, Snapshot]] = OrderedDict()
        self._lock = Lock()

    def of(self, run: StoredRun) -> dict[int, Snapshot]:
        """By their place in the log. The caller may add to them."""
        with self._lock:
            runs = self._by_run
            kept = runs[run.id] = runs.pop(run.id, {})
            while len(runs) > 1 and (len(runs) > MAX_RUNS or _size(runs.values()) > MAX_BYTES):
                runs.popitem(last=False)
        if not kept:
            kept.update({each.seq: each for each in readable(run.store.snapshots(run.id))})
        return kept


def _size(runs: Iterable[dict[int, Snapshot]]) -> int:
    return sum(each.size for kept in runs for each in kept.copy().values())


def _events_between(state_bytes: int) -> int:
    return max(MIN_EVENTS_BETWEEN, state_bytes // BYTES_PER_EVENT)


class Log(Struct, frozen=True):
    store: Store
    row: RunRow
    cache: SnapshotCache

    def at(self, step: int | None = None, *, seq: float = inf) -> StoredRun:
        """None is the end, and -1 is before the first event. It goes no further than `seq`."""
        run = StoredRun(self.store, self.row.identity)
        run.snapshots = Snapshots(_events_between)
        kept, last_step = self.cache.of(run), inf if step is None else step
        earlier = [s for s in kept.copy().values() if s.step <= last_step and s.seq <= seq]
        if earlier and not run.restore(earlier):
            kept.clear()  # the run has been pruned, and another log imported under its id
        for entry in run.unfold(step, until_seq=seq):
            if entry.seq >= run.snapshots.due_seq:
                kept[entry.seq] = run.snapshots.take(run.state, run.last_link)
        return run
