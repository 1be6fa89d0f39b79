"""Proves a run's log: its hashes, its data, its decisions and its row in the run list."""

from functools import partial

from msgspec import ValidationError, convert, structs

from ...store.formats import FIRST_TO_LOG_ERASURES
from ...store.interface import OutOfReach, Store, StoreError
from ...store.rows import Identity, RunRow, Summary, summary_of
from ..phrases import counted
from .evidence import Evidence, Fault, Verification
from .examining import examine, unlike_the_log
from .snapshots import stale_snapshots

__all__ = ["Evidence", "Fault", "Verification", "examine", "verify"]


def verify(store: Store, run_id: str) -> Verification | None:
    """None if there is no such run, or no longer. Others may write to the store meanwhile."""
    while row := store.run(run_id):
        verdict = _verify(store, row)
        now = store.run(run_id) if verdict.faults else row
        if now and now.identity == row.identity:  # else it was erased or pruned under our eyes
            return verdict
    return None


def _verify(store: Store, row: RunRow) -> Verification:
    """The row is read first, and is committed with its events: later ones are left for later."""
    run, listed = row.identity.id, row.summary
    try:
        _check_types(row)
        rows = list(store.events(run))
        latest = store.run(run) or row
        is_growing = latest.summary.seq != listed.seq
        evidence = Evidence(
            row.identity,
            rows[: listed.seq] if is_growing else rows,
            store.digests(run),
            partial(store.payload, run),
            store.workflow,
            store.format >= FIRST_TO_LOG_ERASURES,
        )
        verdict, state = examine(evidence)
    except OutOfReach:
        raise  # which says nothing about the run
    except (StoreError, ValidationError) as error:
        return Verification(run, faults=[Fault("log", f"it cannot be read: {error}")])

    if verdict.events < listed.seq:
        text = f"the log is cut short: the run list counts {counted(listed.seq, 'event')}"
        verdict.faults.append(Fault("log", text, verdict.events + 1))
    elif state is not None:
        verdict.faults += unlike_the_log(listed, structs.asdict(summary_of(state)))
        verdict.faults += stale_snapshots(store.snapshots(run), evidence.rows)
    return verdict


def _check_types(row: RunRow) -> None:
    """A damaged store can hand back any value in any column."""
    convert(structs.asdict(row.identity), Identity, builtin_types=[bytes])
    convert(structs.asdict(row.summary), Summary)
