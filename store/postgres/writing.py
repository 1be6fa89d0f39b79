"""Makes a batch of writes in three round trips: lock and read, change, commit.

Changes to the queue travel with the commit, and looking up jobs to finish takes a fourth trip. Each
is a whole message or statement, so a process that freezes leaves its transaction idle, and the
server ends it.
"""

from collections.abc import Sequence

from psycopg import errors

from ...engine.data import Millis
from .. import data_tables
from ..conditions import conflict_in
from ..interface import Conflict
from ..rows import Write
from ..tables import RUN_COLUMNS, run_row
from . import jobs
from .job_manager import call_all
from .locked_rows import LockedRows
from .session import Connection, script
from .statements import ADD_PAYLOADS, in_portions, together
from .transfer import PostgresTables
from .values import escaped

RUNS_CHANNEL = "stepfold_runs"
WORKFLOWS_LOCK = 0x53544645
"""Shared by those who store a workflow, since they may count on a row that is there already."""
TRIES = 10
MIN_PATIENCE_MS = 20
SLOWEST_BYTES_PER_MS = 2000
"""A transaction counts as idle while a large statement is on its way."""

_BEGIN = "begin; set local lock_timeout = %s; set local idle_in_transaction_session_timeout = %s;"
# The inbox is read once the lock is ours, and a post takes that lock too. So none is overlooked.
_LOCK_RUNS = f"""
select {", ".join(RUN_COLUMNS)} from runs where id = any(%s::text[]) order by id for update;
select run, id from inbox where run = any(%s::text[]);"""
_LOCK_WORKFLOWS = f"select pg_advisory_xact_lock_shared({WORKFLOWS_LOCK});"
_LOCK_RECORDS = """
select found.* from unnest(%s::text[], %s::text[]) as given (scope, name), lateral (
    select scope, name, version from records
    where scope = given.scope and hashed(name) = hashed(given.name) for update
) as found;"""
# Told afterwards: transactions that notify commit one at a time, each with its own fsync.
_COMMIT_AND_TELL = f"commit; select pg_notify('{RUNS_CHANNEL}', unnest(%s::text[]))"


def write(
    connection: Connection, writes: Sequence[Write], patience_s: float, frozen_ms: int, now: Millis
) -> list[Conflict | None]:
    """A row that does not exist cannot be locked. Whoever is second to add it begins again."""
    for _ in range(TRIES - 1):
        try:
            return _try(connection, writes, patience_s, frozen_ms, now)
        except (errors.UniqueViolation, errors.DeadlockDetected):
            connection.rollback()
    return _try(connection, writes, patience_s, frozen_ms, now)


def _try(
    connection: Connection, writes: Sequence[Write], patience_s: float, frozen_ms: int, now: Millis
) -> list[Conflict | None]:
    locked = _begin(connection, writes, patience_s, frozen_ms)
    conflicts: list[Conflict | None] = []
    for each in writes:
        conflicts.append(conflict_in(locked, each))
        if conflicts[-1] is None:
            locked.apply(each)

    together(connection, locked.removals())
    *large, last = [*in_portions(locked.payloads())] or [[]]
    for portion in large:
        together(connection, {ADD_PAYLOADS: portion})
    together(connection, {ADD_PAYLOADS: last} | locked.changes())
    for each, conflict in zip(writes, conflicts, strict=True):
        if conflict is None:
            data_tables.apply(PostgresTables(connection), each)

    calls = jobs.finishing(connection, locked.old_jobs()) + jobs.deferring(locked.new_jobs(), now)
    if grown := locked.grown:
        call_all(connection, calls, _COMMIT_AND_TELL, [escaped(run) for run in grown])
    else:
        call_all(connection, calls, "commit")
    return conflicts


def _begin(
    connection: Connection, writes: Sequence[Write], patience_s: float, frozen_ms: int
) -> LockedRows:
    """Locks runs and then records, each in the order of their names."""
    runs = [escaped(run) for run in {run for each in writes for run in _runs_in(each)}]
    names = sorted({(c.scope, c.name) for each in writes for c in each.changes})
    columns = ([escaped(name[part]) for name in names] for part in (0, 1))
    size = sum(each.weight for each in writes)
    stores_workflows = any(each.workflows for each in writes)
    rows, messages, *others = script(
        connection,
        _BEGIN + _LOCK_RUNS + _LOCK_RECORDS * bool(names) + _LOCK_WORKFLOWS * stores_workflows,
        max(MIN_PATIENCE_MS, round(patience_s * 1000)),
        frozen_ms + size // SLOWEST_BYTES_PER_MS,
        runs,
        runs,
        *(columns if names else ()),
    )
    versions = {(scope, name): version for scope, name, version in (others[0] if names else ())}
    return LockedRows(map(run_row, rows), messages, versions)


def _runs_in(write: Write) -> list[str]:
    return [
        *(append.identity.id for append in write.appends),
        *(origin for append in write.appends if (origin := append.copied_run)),
        *(part.run for part in (*write.posts, *write.claims, *write.staged)),
        *write.deletions,
        *write.erasures,
    ]
