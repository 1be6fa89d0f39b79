"""The queue, which is Procrastinate's: its tables, and the functions that it changes them with.

A job says only "take up this run". The transaction that leaves a run without an owner, and with a
timer or a letter, defers it. The one that claims the run finishes it. From then on the owner's
lease covers the run, as it does one that never was in the queue.
"""

import asyncio
import math
import time
from collections.abc import Callable, Collection

from ...engine.data import Millis
from .connections import Connections
from .listening import listen
from .session import Connection, execute
from .statements import Bulk, bulk

AT_ONCE = 0
"""The time of a letter's job, which puts it before all others."""
HEARTBEAT_S = 1
STALLED_AFTER_S = 5
POLL_S = 0.05
"""How often a worker asks for jobs behind a pooler, where it cannot listen."""

_CHANNEL = "procrastinate_queue_v1#runs"

# Jobs are fetched by priority. As that falls with each second of their time, the overdue come
# first, and no fetch has to step over the runs that sleep.
_PRIORITY = "greatest(2147483647 - greatest({0}, 0) / 1000, -2147483648)::integer"

DEFER = bulk(
    f"""select procrastinate_defer_jobs_v1(array_agg((
        'runs', 'take_up', {_PRIORITY.format("due")}, null, null, jsonb_build_object('run', run),
        case when due > extract(epoch from now()) * 1000
        then to_timestamp(least(due / 1000.0, 9e12)) end
    )::procrastinate_job_to_defer_v1)) from {{given}}""",
    run="text",
    due="int8",
)
# As text, the status does not lure the planner to an index of all jobs.
FINISH = Bulk(
    """select procrastinate_finish_job_v1(id, 'succeeded', delete_job => true)
    from procrastinate_jobs
    where args ->> 'run' = any(?::text[]) and status::text in ('todo', 'doing')""",
    ("text",),
)

# One fetch for each job that is due and free, since a fetch that finds none reads them all.
_FETCH = f"""select (procrastinate_fetch_job_v2(null, ?::int8)).args ->> 'run' from (
    select from procrastinate_jobs
    where status = 'todo' and priority >= {_PRIORITY.format("?::int8")}
    and coalesce(scheduled_at <= now(), true)
    order by priority desc, id limit ?::int8 for update skip locked
) as due"""
_HEARTBEAT = "select procrastinate_update_heartbeat_v1(id) from procrastinate_workers where id = ?"
_RETRY_STALLED = """select procrastinate_retry_job_v2(id, null, null, null, null) from (
    select id from procrastinate_jobs
    where status = 'doing' and coalesce(worker_id = ?::int8, true) for update skip locked
) as stalled"""


class JobBacklog:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._worker = 0
        self._beat_at = -math.inf

    def take(self, now: Millis, limit: int, but: Collection[str]) -> list[str]:
        def fetch(connection: Connection) -> list[tuple[str | None]]:
            if time.monotonic() >= self._beat_at + HEARTBEAT_S:
                self._beat(connection)
            until = now if limit else AT_ONCE
            return execute(connection, _FETCH, self._worker, until, max(limit, 1))

        fetched = self._connections.use("take jobs from", fetch)
        return [run for (run,) in fetched if run is not None and run not in but]

    async def watch(self, ring: Callable[[], None]) -> None:
        await listen(self._connections, _CHANNEL, lambda _: ring())
        while True:
            ring()
            await asyncio.sleep(POLL_S)

    def _beat(self, connection: Connection) -> None:
        """Also puts back the jobs that this worker, or a dead one, took and did not claim."""
        if not execute(connection, _HEARTBEAT, self._worker):
            ((self._worker,),) = execute(connection, "select procrastinate_register_worker_v1()")
        execute(connection, f"select procrastinate_prune_stalled_workers_v1({STALLED_AFTER_S})")
        execute(connection, _RETRY_STALLED, self._worker)
        self._beat_at = time.monotonic()
