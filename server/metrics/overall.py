"""The metrics of all runs together, and of the process."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from ...engine import events as e
from ...engine.data import Millis
from ...engine.reasons import HoldReason
from ...engine.workflow import NodeName
from ...runs.run import StoredRun
from ...scheduler import Runtime
from ...store.log_format import from_row

ENDINGS = [status for status in get_args(e.Status) if status not in e.UNFINISHED]
LATENESS_BUCKETS_S = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300, 3600)


class OverallMetrics(Collector):
    def __init__(self, runtime: Runtime, registry: CollectorRegistry) -> None:
        self._runtime = runtime
        ProcessCollector(registry=registry)
        finished = Counter(
            "stepfold_runs_finished", "Runs that ended here.", ["status"], registry=registry
        )
        self._finished = {status: finished.labels(status) for status in ENDINGS}
        self._lateness = Histogram(
            "stepfold_timer_lateness_seconds",
            "How long after its time a Wait was woken here.",
            buckets=LATENESS_BUCKETS_S,
            registry=registry,
        )
        runtime.listeners.append(self._hear)

    def collect(self) -> Iterator[Metric]:
        runtime, now = self._runtime, self._runtime.now()
        census, next_due = runtime.store.census(now), runtime.store.next_due()

        runs = GaugeMetricFamily("stepfold_runs", "Runs in the database.", labels=["status"])
        for status in get_args(e.Status):
            runs.add_metric([status], census.statuses.get(status, 0))
        held = GaugeMetricFamily("stepfold_runs_held", "Runs that are held.", labels=["reason"])
        for reason in get_args(HoldReason):
            held.add_metric([reason.__name__], census.held.get(reason.__name__, 0))
        yield from (runs, held)

        overdue_s = 0 if next_due is None else max(0, now - next_due) / 1000
        for name, meaning, value in (
            ("queue_depth", "Runs that are new or due, and that no process has.", census.due),
            ("queue_oldest_seconds", "How long the first of those has been due.", overdue_s),
            ("runs_driven", "Runs that this process has in memory.", runtime.runs_driven),
            ("database_writable", "0 while this process cannot write.", not runtime.is_stalled),
        ):
            yield GaugeMetricFamily(f"stepfold_{name}", meaning, value)

    def _hear(self, run: StoredRun, entries: list[e.Entry]) -> None:
        wakings: list[tuple[e.Entry, NodeName]] = []
        for entry in entries:
            if isinstance(event := entry.event, e.RunForked):
                wakings.clear()  # they were its origin's
            elif isinstance(event, e.RunResumed) and event.by == "timer":
                wakings.append((entry, event.node))
        for waking, node in wakings:
            self._lateness.observe((waking.at - _due_at(run, waking, node)) / 1000)
        if entries and isinstance(last := entries[-1].event, e.RunFinished):
            self._finished[last.status].inc()


def _due_at(run: StoredRun, waking: e.Entry, node: NodeName) -> Millis:
    """From the node's suspension, which is nearly always the event before."""
    earlier = (next(run.store.events(run.id, seq)) for seq in reversed(range(waking.seq - 1)))
    events = (from_row(row).event for row in earlier)
    waits = (each for each in events if isinstance(each, e.RunSuspended))
    return next(each.until or waking.at for each in waits if each.node == node)
