"""`deploy`, `workflows` and `undeploy`, and a real worker's schedules."""

import json

from support import chain, node
from support.deployed import schedule


def test_a_refusal_names_the_way_on_and_like_a_dry_run_creates_no_database(stepfold):
    export = stepfold.file([chain(id="fine"), chain(node("X", "madeUp"), id="odd", name="Odd")])
    refused = stepfold("deploy", export, status=2).stderr
    assert "workflow.json (Odd): node 'X'" in refused
    assert "--skip-unsupported" in refused
    report = stepfold.json("deploy", export, "--skip-unsupported", "--dry-run")
    assert [each["id"] for each in report["workflows"]] == ["fine"]
    assert [each.name for each in stepfold.folder.iterdir()] == [export]


def test_a_running_worker_fires_what_is_deployed_from_a_folder(stepfold):
    worker = stepfold.start("worker", "--json")
    (stepfold.folder / "flows").mkdir()
    each_second = chain(start=schedule({"field": "seconds", "secondsInterval": 1}), active=False)
    stepfold.file(each_second | {"name": None}, "flows/pulse.json")

    printed = stepfold("deploy", "flows", "--activate", "--max-concurrent", 1).stdout
    assert "pulse: active\n  Clock: next at" in printed
    assert "for the tick of" in json.loads(worker.stdout.readline())["text"]
    [listed] = stepfold.json("workflows")
    assert (listed["id"], listed["status"], listed["maxConcurrentRuns"]) == ("pulse", "active", 1)
    assert stepfold.json("undeploy", "pulse") == {"undeployed": ["pulse"]}
