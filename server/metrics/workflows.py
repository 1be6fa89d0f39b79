"""The metrics of each deployed workflow. Other runs have none, so the labels stay few."""

from datetime import datetime

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from ...engine import events as e
from ...nodes.sdk.threads import in_thread
from ...runs.run import StoredRun
from ...scheduler import Runtime
from .overall import ENDINGS

DURATION_BUCKETS_S = (0.1, 0.5, 1, 5, 30, 120, 600, 3600, 86_400)


class WorkflowMetrics:
    def __init__(self, runtime: Runtime, registry: CollectorRegistry) -> None:
        self._runtime = runtime

        def gauge(name: str, meaning: str) -> Gauge:
            labels = ["workflow", "name"]
            return Gauge(f"stepfold_workflow_{name}", meaning, labels, registry=registry)

        self._active = gauge("active", "1 if its triggers are on and it is not paused.")
        self._deployed = gauge("deployed_timestamp_seconds", "When it was last deployed.")
        self._success = gauge(
            "last_success_timestamp_seconds", "When its last successful run ended, or 0."
        )
        self._finished = Counter(
            "stepfold_workflow_runs_finished",
            "Its runs that ended here.",
            ["workflow", "status"],
            registry=registry,
        )
        self._duration = Histogram(
            "stepfold_workflow_run_duration_seconds",
            "From start to end, of its runs that ended here.",
            ["workflow"],
            buckets=DURATION_BUCKETS_S,
            registry=registry,
        )
        runtime.listeners.append(self._hear)

    async def refresh(self) -> None:
        deployed = self._runtime.workflows.deployed()
        ids = [each.id for each in deployed]
        successes = await in_thread(self._runtime.store.last_successes, ids)
        for gauge in (self._active, self._deployed, self._success):
            gauge.clear()
        for each in deployed:
            labels, success = (each.id, each.name), successes.get(each.id)
            self._active.labels(*labels).set(each.status == "active")
            self._deployed.labels(*labels).set(datetime.fromisoformat(each.deployed_at).timestamp())
            self._success.labels(*labels).set(success.ended_at / 1000 if success else 0)
            for status in ENDINGS:  # Prometheus sees no increase in a series that begins at 1
                self._finished.labels(each.id, status)

    def _hear(self, run: StoredRun, entries: list[e.Entry]) -> None:
        if not (entries and isinstance(ended := entries[-1].event, e.RunFinished)):
            return
        if run.state.start.is_deployed and not run.state.private_to:
            workflow, took_ms = run.identity.workflow, entries[-1].at - run.identity.started_at
            self._finished.labels(workflow, ended.status).inc()
            self._duration.labels(workflow).observe(took_ms / 1000)
