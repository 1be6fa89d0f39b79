"""Prometheus metrics. Gauges describe the whole database, and the rest this process.

Only deployed workflows have metrics of their own, so the labels stay few.
"""

from datetime import datetime
from functools import partial
from typing import get_args

from aiohttp import hdrs, web
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import choose_encoder

from ..engine import events as e
from ..engine.data import Millis
from ..engine.reasons import HoldReason
from ..engine.workflow import NodeName
from ..nodes.sdk.threads import in_thread
from ..runs.run import StoredRun
from ..scheduler import Runtime
from ..store.log_format import from_row

ENDINGS = [status for status in get_args(e.Status) if status not in e.UNFINISHED]
LATENESS_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300, 3600)
DURATION_BUCKETS_S = (0.1, 0.5, 1, 5, 30, 120, 600, 3600, 86_400)


class Metrics:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._counted = registry = CollectorRegistry()
        counter = partial(Counter, namespace="stepfold", registry=registry)
        histogram = partial(Histogram, namespace="stepfold", registry=registry)
        ProcessCollector(registry=registry)
        self._finished = counter("runs_finished", "Runs that ended here.", ["status"])
        for status in ENDINGS:
            self._finished.labels(status)
        self._lateness = histogram(
            "timer_lateness_seconds",
            "How long after its time a Wait was woken here.",
            buckets=LATENESS_BUCKETS_S,
        )
        self._finished_by_workflow = counter(
            "workflow_runs_finished", "Its runs that ended here.", ["workflow", "status"]
        )
        self._duration = histogram(
            "workflow_run_duration_seconds",
            "From start to end, of its runs that ended here.",
            ["workflow"],
            buckets=DURATION_BUCKETS_S,
        )
        runtime.listeners.append(self._hear)

    async def answer(self, request: web.Request) -> web.Response:
        """The gauges are made anew for each answer, so that none outlasts its workflow."""
        encode, content_type = choose_encoder(request.headers.get(hdrs.ACCEPT, ""))
        registry = CollectorRegistry()
        registry.register(self._counted)
        gauge = partial(Gauge, namespace="stepfold", registry=registry)
        await self._measure_workflows(partial(gauge, subsystem="workflow"))
        self._measure_runs(gauge)
        return web.Response(body=encode(registry), headers={hdrs.CONTENT_TYPE: content_type})

    def _measure_runs(self, gauge: partial[Gauge]) -> None:
        runtime, now = self._runtime, self._runtime.now()
        census, next_due = runtime.store.census(now), runtime.store.next_due()

        runs = gauge("runs", "Runs in the database.", ["status"])
        for status in get_args(e.Status):
            runs.labels(status).set(census.statuses.get(status, 0))
        held = gauge("runs_held", "Runs that are held.", ["reason"])
        for reason in get_args(HoldReason):
            held.labels(reason.__name__).set(census.held.get(reason.__name__, 0))

        overdue_s = 0 if next_due is None else max(0, now - next_due) / 1000
        for name, meaning, value in (
            ("queue_depth", "Runs that are new or due, and that no process has.", census.due),
            ("queue_oldest_seconds", "How long the first of those has been due.", overdue_s),
            ("runs_driven", "Runs that this process has in memory.", runtime.runs_driven),
            ("database_writable", "0 while this process cannot write.", not runtime.is_stalled),
        ):
            gauge(name, meaning).set(value)

    async def _measure_workflows(self, gauge: partial[Gauge]) -> None:
        deployed, names = self._runtime.workflows.deployed(), ["workflow", "name"]
        ids = [each.id for each in deployed]
        successes = await in_thread(self._runtime.store.last_successes, ids)
        active = gauge("active", "1 if its triggers are on and it is not paused.", names)
        deployed_at = gauge("deployed_timestamp_seconds", "When it was last deployed.", names)
        succeeded_at = gauge(
            "last_success_timestamp_seconds", "When its last successful run ended, or 0.", names
        )
        for each in deployed:
            labels, success = (each.id, each.name), successes.get(each.id)
            active.labels(*labels).set(each.status == "active")
            deployed_at.labels(*labels).set(datetime.fromisoformat(each.deployed_at).timestamp())
            succeeded_at.labels(*labels).set(success.ended_at / 1000 if success else 0)
            for status in ENDINGS:  # Prometheus sees no increase in a series that begins at 1
                self._finished_by_workflow.labels(each.id, status)

    def _hear(self, run: StoredRun, entries: list[e.Entry]) -> None:
        for entry in e.own_entries(entries):
            if isinstance(event := entry.event, e.RunResumed) and event.by == "timer":
                self._lateness.observe((entry.at - _due_at(run, entry, event.node)) / 1000)
        if entries and isinstance(ended := entries[-1].event, e.RunFinished):
            self._finished.labels(ended.status).inc()
            if run.state.start.is_deployed and not run.state.private_to:
                workflow, took_ms = run.identity.workflow, entries[-1].at - run.identity.started_at
                self._finished_by_workflow.labels(workflow, ended.status).inc()
                self._duration.labels(workflow).observe(took_ms / 1000)


def _due_at(run: StoredRun, waking: e.Entry, node: NodeName) -> Millis:
    """From the node's suspension, which is nearly always the event before."""
    earlier = (next(run.store.events(run.id, seq)) for seq in reversed(range(waking.seq - 1)))
    events = (from_row(row).event for row in earlier)
    waits = (each for each in events if isinstance(each, e.RunSuspended))
    return next(each.until or waking.at for each in waits if each.node == node)
