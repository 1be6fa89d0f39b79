"""`deploy`, `workflows` and `undeploy`, and what real workers make of the deployed."""

import json
import subprocess
from contextlib import closing
from itertools import pairwise

from stepfold.store import open_store
from stepfold.store.rows import RunFilter
from support import Finished, chain, node, wait_until
from support.deployed import schedule


def start_worker(stepfold):
    worker = stepfold.start("worker", "--json", stderr=subprocess.STDOUT)
    assert "Working" in json.loads(worker.stdout.readline())["text"]
    return worker


def ended(stepfold, workflow):
    with closing(open_store(str(stepfold.db), "read")) as store:
        rows = store.runs(RunFilter(("success", "error"), workflow))
        return [Finished(store, row.identity.id) for row in rows]


def test_a_refusal_names_the_way_on_and_like_a_dry_run_creates_no_database(stepfold):
    export = stepfold.file([chain(id="fine"), chain(node("X", "madeUp"), id="odd", name="Odd")])
    refused = stepfold("deploy", export, status=2).stderr
    assert "workflow.json (Odd): node 'X'" in refused
    assert "--skip-unsupported" in refused
    report = stepfold.json("deploy", export, "--skip-unsupported", "--dry-run")
    assert [each["id"] for each in report["workflows"]] == ["fine"]
    assert [each.name for each in stepfold.folder.iterdir()] == [export]


def test_two_workers_fire_each_tick_once_through_a_redeploy_and_a_kill(stepfold):
    workers = [start_worker(stepfold) for _ in range(2)]
    (stepfold.folder / "flows").mkdir()
    each_second = chain(start=schedule({"field": "seconds", "secondsInterval": 1}), active=False)
    stepfold.file(each_second | {"name": None}, "flows/pulse.json")
    command = ("deploy", "flows", "--activate", "--max-concurrent", 1, "--missed-ticks", "all")

    def some_more_ticks(count):
        wanted = len(ended(stepfold, "pulse")) + count
        wait_until(lambda: len(ended(stepfold, "pulse")) >= wanted)

    assert "pulse: active\n  version 1, new\n  Clock: next at" in stepfold(*command).stdout
    some_more_ticks(2)
    stepfold(*command)
    workers[0].kill()
    some_more_ticks(2)

    [listed] = stepfold.json("workflows")
    assert (listed["id"], listed["status"], listed["maxConcurrentRuns"]) == ("pulse", "active", 1)
    assert stepfold.json("undeploy", "pulse") == {"undeployed": ["pulse"]}
    wait_until(lambda: {each["status"] for each in stepfold.json("runs")} == {"success"})
    ticks = sorted(each.state.start.tick.due for each in ended(stepfold, "pulse"))
    assert {later - earlier for earlier, later in pairwise(ticks)} == {1000}


def test_an_error_workflow_runs_once_though_the_process_is_killed_as_it_reports_the_failure(
    stepfold,
):
    fail = node("Fail", "stopAndError", 1, {"errorMessage": "boom"})
    every_second = node("Clock", "interval")
    job = chain(fail, start=every_second, id="job", settings={"errorWorkflow": "alarm"})
    pause = node("Pause", "wait", 1.1, {"amount": 0.5})
    alarm = chain(pause, start=node("On error", "errorTrigger"), id="alarm", active=False)
    stepfold("deploy", stepfold.file([job, alarm]))

    worker = start_worker(stepfold)
    assert json.loads(worker.stdout.readline())["type"] == "RunFinished"
    worker.kill()
    stepfold("undeploy", "job")
    start_worker(stepfold)
    wait_until(lambda: {each["status"] for each in stepfold.json("runs")} == {"error", "success"})

    reported = [each.json()[0]["execution"]["id"] for each in ended(stepfold, "alarm")]
    assert sorted(reported) == sorted(each.id for each in ended(stepfold, "job"))
