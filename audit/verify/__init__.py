"""Proves a run's log: its hashes, its data, its decisions and its row in the run list."""

from collections.abc import Iterator
from functools import partial

from msgspec import ValidationError, convert, structs

from ...store.formats import FIRST_TO_LOG_ERASURES
from ...store.interface import Store, StoreError
from ...store.rows import Identity, RunRow, Summary, summary_of
from ..phrases import counted
from .evidence import Evidence, Fault, Verdict
from .examining import examine
from .snapshots import stale_snapshots

__all__ = ["Evidence", "Fault", "Verdict", "examine", "verify"]


def verify(store: Store, run_id: str) -> Verdict | None:
    """None if there is no such run, or no longer. Others may write to the store meanwhile."""
    while row := store.run(run_id):
        verdict = _verify(store, row)
        now = store.run(run_id) if verdict.faults else row
        if now and now.identity == row.identity:  # else it was erased or pruned under our eyes
            return verdict
    return None


def _verify(store: Store, row: RunRow) -> Verdict:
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
    except (StoreError, ValidationError) as error:
        return Verdict(run, faults=[Fault("log", f"it cannot be read: {error}")])

    if verdict.events < listed.seq:
        text = f"the log is cut short: the run list counts {counted(listed.seq, 'event')}"
        verdict.faults.append(Fault("log", text, verdict.events + 1))
    elif state is not None:
        verdict.faults += _stale(listed, summary_of(state))
        verdict.faults += stale_snapshots(store.snapshots(run), evidence.rows)
    return verdict


def _check_types(row: RunRow) -> None:
    """A damaged store can hand back any value in any column."""
    convert(structs.asdict(row.identity), Identity, builtin_types=[bytes])
    convert(structs.asdict(row.summary), Summary)


def _stale(listed: Summary, folded: Summary) -> Iterator[Fault]:
    for field in Summary.__struct_fields__:
        cached, real = getattr(listed, field), getattr(folded, field)
        if cached != real:
            yield Fault("run list", f"the run list has {field} {cached!r}, and the log {real!r}")
