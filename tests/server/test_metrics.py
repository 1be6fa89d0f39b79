"""`/metrics`, as Prometheus reads it."""

from prometheus_client.parser import text_string_to_metric_families

from stepfold.scheduler import Retention
from support import VirtualClock, chain, code, node, workflow
from support.api import AUTHORIZED, Api
from support.graphs import wait

WAITS = chain(node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"}))


def scrape(api):
    text = api.request("GET", "/metrics", None, AUTHORIZED).text
    return {
        " ".join([sample.name.removeprefix("stepfold_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_the_metrics_follow_runs_the_queue_and_late_timers(tmp_path):
    clock = VirtualClock()
    with Api(tmp_path / "test.db", clock=clock) as api:
        late, _ = api.ran(WAITS), api.ran(WAITS)
        assert {"runs waiting": 2, "runs error": 0, "queue_depth": 0}.items() <= scrape(api).items()

        clock.ms += 86_400_000 + 3000
        assert {"queue_depth": 2, "queue_oldest_seconds": 3}.items() <= scrape(api).items()

        api("POST", f"/runs/{late}/resume")
        api.runs()
        api("POST", f"/runs/{late}/fork", {"step": 2})  # it copies the waking, and is not late
        api.runs()
        expected = {
            "runs waiting": 1,
            "runs success": 2,
            "runs_finished_total success": 2,
            "queue_depth": 1,
            "timer_lateness_seconds_count": 1,
            "timer_lateness_seconds_sum": 3,
            "runs_driven": 0,
            "database_writable": 1,
        }
        found = scrape(api)
        assert {name: found[name] for name in expected} == expected


def test_lateness_is_measured_from_the_wait_that_ended_when_several_are_open(tmp_path):
    clock, waits = VirtualClock(), [wait("Short", 1, "days"), wait("Long", 2, "days")]
    both = workflow(waits, ["Start > Short", "Start > Long"], settings={"maxParallel": 2})
    with Api(tmp_path / "test.db", clock=clock) as api:
        run = api.ran(both)
        clock.ms += 86_400_000 + 3000
        api("POST", f"/runs/{run}/resume")
        api.runs()
        assert scrape(api)["timer_lateness_seconds_sum"] == 3


def test_a_workflows_last_success_outlasts_failures_trials_a_restart_and_pruning(tmp_path):
    clock, name = VirtualClock(), 'Sync "all"\\\n'
    nightly = chain(code("Sync", "if ($json.fails) throw 1; return items"), id="sync", name=name)
    last = f"workflow_last_success_timestamp_seconds {name} sync"
    with Api(tmp_path / "test.db", nightly, clock=clock) as api:
        found = scrape(api)
        assert (found[last], found["workflow_runs_finished_total error sync"]) == (0, 0)
        api.ran("sync")
        succeeded_at = clock.ms / 1000
        clock.ms += 5000
        api.ran("sync", input={"fails": True})
        api.ran(nightly)
        found = scrape(api)
        ends = [found[f"workflow_runs_finished_total {end} sync"] for end in ("success", "error")]
        assert (ends, found["workflow_run_duration_seconds_count sync"]) == ([1, 1], 2)
    with Api(tmp_path / "test.db", clock=clock) as api:
        assert scrape(api)[last] == succeeded_at
        list(api.runtime.upkeep.prune(Retention(keep=0), dry_run=False))
        assert scrape(api)[last] == succeeded_at
        api.ran("sync")
        assert scrape(api)[last] == succeeded_at + 5
        api("DELETE", "/workflows/sync")
        assert last not in scrape(api)
