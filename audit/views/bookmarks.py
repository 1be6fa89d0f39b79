"""Folded states kept in memory, so that a reader can step to and fro in a long run.

The store's snapshots are far apart. A bookmark is left at short intervals on the way from one.
"""

import dataclasses
import pickle
from collections import OrderedDict
from threading import Lock

from msgspec import Struct

from ...engine.data import Task
from ...engine.state import RunState
from ...engine.workflow import NodeName
from ...runs.run import Run
from ...store.interface import Store
from ...store.rows import RunRow

MIN_EVENTS_BETWEEN = 1000
BYTES_PER_EVENT = 100
"""A large state is saved less often, since saving it takes as long as folding so many events."""
NEAR_STEPS = 500
"""From further back, a snapshot may be the quicker way."""
MAX_BYTES = 256 * 1024 * 1024
TASK_BYTES = 400
"""An upper bound: most bookmarks of a run share their tasks."""
MIN_KEPT = 2


class _Bookmark(Struct, frozen=True):
    seq: int
    step: int
    link: bytes
    tasks: dict[NodeName, tuple[Task, ...]]
    rest: bytes

    @classmethod
    def of(cls, run: Run) -> "_Bookmark":
        state = run.state
        tasks = {node: tuple(each) for node, each in state.tasks.items()}
        rest = pickle.dumps(dataclasses.replace(state, tasks={}))
        return cls(state.seq, state.step, run.last_link, tasks, rest)

    def state(self) -> RunState:
        tasks = {node: list(each) for node, each in self.tasks.items()}
        return dataclasses.replace(pickle.loads(self.rest), tasks=tasks)

    @property
    def size(self) -> int:
        return len(self.rest) + self.step * TASK_BYTES

    @property
    def next_seq(self) -> int:
        return self.seq + max(MIN_EVENTS_BETWEEN, len(self.rest) // BYTES_PER_EVENT)


class Bookmarks:
    """Those of all runs, for any number of threads. The one least recently used goes first."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, int], _Bookmark] = OrderedDict()
        self._lock = Lock()

    def replay(self, run: Run, until_step: int | None) -> Run:
        """As `Run.replay`, for a run that has not been folded yet."""
        bookmark = self._last_before(run, until_step)
        row = run.store.run(run.id)
        goal = row.summary.step if row and until_step is None else until_step or 0
        if bookmark is None or goal - bookmark.step > NEAR_STEPS:
            run.skip_ahead(until_step)
        if bookmark and bookmark.seq >= run.state.seq:
            run.state, run.last_link = bookmark.state(), bookmark.link
        else:
            bookmark = self._leave(run) if run.state.seq else None

        due_seq = bookmark.next_seq if bookmark else MIN_EVENTS_BETWEEN
        for entry in run.unfold(until_step):
            if entry.seq == due_seq:
                due_seq = self._leave(run).next_seq
        return run

    def _last_before(self, run: Run, step: int | None) -> _Bookmark | None:
        with self._lock:
            own = (each for (name, _), each in self._kept.items() if name == run.id)
            earlier = (each for each in own if step is None or each.step <= step)
            if (found := max(earlier, key=lambda each: each.seq, default=None)) is None:
                return None
            self._kept.move_to_end((run.id, found.seq))
        # The run may have been pruned, and another log imported under its id.
        event = next(run.store.events(run.id, found.seq - 1), None)
        return found if event and event.hash == found.link else None

    def _leave(self, run: Run) -> _Bookmark:
        bookmark = _Bookmark.of(run)
        with self._lock:
            kept = self._kept
            kept[run.id, bookmark.seq] = bookmark
            while len(kept) > MIN_KEPT and sum(each.size for each in kept.values()) > MAX_BYTES:
                kept.popitem(last=False)
        return bookmark


class Log(Struct, frozen=True):
    """One run's log, which can be opened at any step."""

    store: Store
    row: RunRow
    bookmarks: Bookmarks

    def at(self, step: int | None) -> Run:
        """None is the end, and -1 is before the first event."""
        run = Run(self.store, self.row.identity)
        return run if step == -1 else self.bookmarks.replay(run, step)
