"""What outlasts the commit that erases a run: its workflow, its private state, and old bytes.

Finding those takes time that grows with the database, so it is done once for many erasures.
"""

from ....engine.events import UNFINISHED
from ....runs.relatives import offspring
from ....runs.run import StoredRun
from ....store.interface import Store, write_now
from ....store.records import Records
from ....store.rows import Change, RowChanges, RunRow, Write
from ...shared.state import private_scope, trial_name
from ..commits import write_in_batches

_COUNTS = Records("erasing", str)
"""The version of the record `erased` counts the commits that have erased something. The record
`cleared` holds what that count was when the last clearing began."""

NOTE_OF_ERASURE = _COUNTS.put("erased", "")


def has_leftovers(store: Store) -> bool:
    _, erasures = _COUNTS.read(store, "erased")
    return erasures > 0 and erasures > int(_COUNTS.get(store, "cleared") or 0)


def clear_leftovers(store: Store) -> None:
    _, erasures = _COUNTS.read(store, "erased")
    owners = {scope.removeprefix(private_scope("")) for scope, _ in private_names(store)}
    for run in (each.removeprefix(trial_name("")) for each in owners):
        row = store.run(run)
        if row and not row.identity.salt and not shares_private_state(store, row):
            write_in_batches(store, without_private_state(store, run))
    store.drop_workflows()
    store.scrub()
    write_now(store, Write(changes=[_COUNTS.put("cleared", str(erasures))]))


def private_names(store: Store) -> list[tuple[str, str]]:
    """The scope and name of every record in any run's private state."""
    return store.record_names(private_scope(""), private_scope("~"))


def without_private_state(store: Store, run: str) -> list[Change]:
    """The changes that delete a fork's or a trial's own copy of the state that runs share."""
    scopes = (private_scope(run), private_scope(trial_name(run)))
    names = (each for scope in scopes for each in store.record_names(scope, scope))
    return [Change(*each, None, rows=RowChanges(clears=True)) for each in names]


def shares_private_state(store: Store, row: RunRow) -> bool:
    """Whether it has private state, or leads down from a run that has, which is still in use."""
    pending = [row]
    while pending:
        heirs = [each for each in offspring(store, pending.pop()) if each.identity.mode != "fork"]
        for heir in heirs:
            if heir.summary.status in UNFINISHED:
                return StoredRun(store, heir.identity).replay().state.private_to is not None
        pending += heirs
    return False
