"""The queue, which is Procrastinate's.

A job says only "take up this run". The transaction that leaves a run without an owner, and with a
timer or a message, defers the job. The transaction that claims the run finishes it. From then on
the owner's lease covers the run, just as it covers a run that never was in the queue.

Every change to the queue goes through Procrastinate's `JobManager`. Two queries below read its
table of jobs directly, and each says why the manager cannot answer it.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from procrastinate.jobs import Job, Status
from procrastinate.manager import get_channel_for_queues
from psycopg.errors import (
    DeadlockDetected,
    ForeignKeyViolation,
    LockNotAvailable,
    RaiseException,
)

from ...engine.data import Millis
from .connections import Connections
from .job_manager import Call, call_all, manager
from .listening import listen
from .session import Connection, execute, script
from .values import Array, escaped, unescaped

QUEUE = "runs"
TASK = "take_up"

AT_ONCE = 0
"""The time of a job for a message, which puts it before all others."""
HEARTBEAT_MS = 1000
STALLED_AFTER_S = 5
POLL_S = 0.05
"""How often a worker asks for jobs behind a pooler, where it cannot listen."""

_EPOCH = datetime.fromtimestamp(0, UTC)
_LATEST_MS = 253_370_764_800_000
"""The start of the year 9999, which is the last that Python's `datetime` can hold."""
_TOP_PRIORITY = 2**31 - 1

_JOBS_OF_RUNS = """select id from procrastinate_jobs
    where args ->> 'run' = any(?::text[]) and status::text in ('todo', 'doing')"""
"""Finds the open jobs of some runs, by an index of ours, since the manager cannot search jobs by
argument. The status is compared as text so that the planner does not pick an index of all jobs."""

_LOCK_DUE_JOBS = """select id from procrastinate_jobs
    where status = 'todo' and priority >= %s and coalesce(scheduled_at <= now(), true)
    order by priority desc, id limit %s for update skip locked"""
"""Reserves the jobs that are due, so that we fetch exactly so many times. The manager cannot tell
whether a job is due except by fetching, and a fetch that finds none reads every sleeping job."""

_BEGIN_FETCHING = """begin; set local enable_sort = off;
    set local plan_cache_mode = force_generic_plan; set local synchronous_commit = off"""
"""Left to itself, the server plans each fetch anew, and may choose to read and sort all jobs. The
commit need not wait for the disk: if it is lost, the jobs are simply back in the queue."""


def deferring(times: Iterable[tuple[str, Millis]], now: Millis) -> list[Call[Any]]:
    """The calls that add a job for each run, due at the given time. Give them to `call_all`."""
    jobs = [
        Job(
            queue=QUEUE,
            task_name=TASK,
            task_kwargs={"run": escaped(run)},
            priority=_priority(due),
            scheduled_at=_to_datetime(due) if due > now else None,
            lock=None,
            queueing_lock=None,
        )
        for run, due in times
    ]
    return [manager.batch_defer_jobs_async(jobs)] if jobs else []


def finishing(connection: Connection, runs: list[str]) -> list[Call[Any]]:
    """The calls that delete the jobs, fetched or not, of runs that the transaction has locked."""
    ids = execute(connection, _JOBS_OF_RUNS, Array("text", runs)) if runs else []
    return [
        manager.finish_job_by_id_async(job, Status.SUCCEEDED, delete_job=True) for (job,) in ids
    ]


def _to_datetime(time: Millis) -> datetime:
    return _EPOCH + timedelta(milliseconds=min(time, _LATEST_MS))


def _priority(due: Millis) -> int:
    """Jobs are fetched by priority, which falls with each second of their time. So the longest
    overdue come first, and no fetch has to step over the runs that sleep."""
    return max(_TOP_PRIORITY - max(due, 0) // 1000, -_TOP_PRIORITY)


class JobBacklog:
    """One worker's view of the queue."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._worker: int | None = None
        self._beat_at = 0

    def take(self, now: Millis, limit: int, but: Collection[str]) -> list[str]:
        def fetch(connection: Connection) -> list[str]:
            until, most = (now, limit) if limit else (AT_ONCE, 1)
            if self._worker is not None:
                # This fails if others have taken the worker for dead, and removed it.
                with suppress(ForeignKeyViolation):
                    self._beat_if_due(connection, self._worker, now)
                    return _fetch(connection, self._worker, until, most)
                connection.rollback()
            (self._worker,) = call_all(connection, [manager.register_worker()])
            self._beat_if_due(connection, self._worker, now)
            return _fetch(connection, self._worker, until, most)

        runs = self._connections.use("take jobs from", fetch)
        return [run for run in runs if run not in but]

    async def watch(self, ring: Callable[[], None]) -> None:
        (channel,) = get_channel_for_queues([QUEUE])
        await listen(self._connections, channel, lambda _: ring())
        while True:
            ring()
            await asyncio.sleep(POLL_S)

    def _beat_if_due(self, connection: Connection, worker: int, now: Millis) -> None:
        if abs(now - self._beat_at) >= HEARTBEAT_MS:
            call_all(connection, [manager.update_heartbeat(worker)])
            _put_back_stalled_jobs(connection, worker)
            self._beat_at = now


def _fetch(connection: Connection, worker: int, until: Millis, limit: int) -> list[str]:
    (due,) = script(connection, f"{_BEGIN_FETCHING}; {_LOCK_DUE_JOBS}", _priority(until), limit)
    jobs = call_all(connection, (manager.fetch_job(None, worker) for _ in due), then="commit")
    return [unescaped(str(job.task_kwargs["run"])) for job in jobs if job]


def _put_back_stalled_jobs(connection: Connection, worker: int) -> None:
    """Those are the jobs that this worker, or a dead one, has fetched and not claimed."""
    # If another process is finishing or retrying one of those jobs, the next beat tries again.
    with suppress(LockNotAvailable, DeadlockDetected, RaiseException):
        script(connection, "begin; set local lock_timeout = '20ms'")
        call_all(connection, [manager.prune_stalled_workers(STALLED_AFTER_S)])
        stalled = manager.get_stalled_jobs(seconds_since_heartbeat=STALLED_AFTER_S)
        own = manager.list_jobs_async(status=Status.DOING.value, worker_id=worker)
        jobs = {job.id: job for found in call_all(connection, [stalled, own]) for job in found}
        retries = (manager.retry_job(job, job.scheduled_at or _EPOCH) for job in jobs.values())
        call_all(connection, retries, then="commit")
    connection.rollback()
