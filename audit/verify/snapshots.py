"""Compares a run's snapshots with the fold of its log."""

from collections.abc import Iterator, Sequence

from ...engine.fold import fold
from ...engine.state import RunState
from ...runs.snapshots import Snapshots, readable
from ...store.log_format import from_row
from ...store.rows import EventRow, SnapshotRow
from .evidence import Fault


def stale_snapshots(stored: Sequence[SnapshotRow], rows: Sequence[EventRow]) -> Iterator[Fault]:
    """For a log that can be folded. One that cannot be read is never used, and so is no fault."""
    state, snapshots = RunState(), Snapshots()
    for snapshot in readable(stored):
        if not state.seq < snapshot.seq <= len(rows):
            continue
        for entry in map(from_row, rows[state.seq : snapshot.seq]):
            fold(state, entry.event, entry.at)
        if snapshots.contradicts(snapshot, state):
            yield Fault("snapshot", "the snapshot taken there differs from the log", snapshot.seq)
