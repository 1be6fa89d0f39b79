"""`retry`, `fork` and `move` with the deployed version, or with an export of many workflows."""

import json

from support import VirtualClock, chain, node, run, setter
from support.api import Api
from support.audit import faults, read_out
from support.graphs import failing, wait

BROKEN = chain(node("A"), failing("B"), id="orders")
MENDED = chain(node("A"), setter("B", {"mended": "yes"}), id="orders")


def napping(name, last):
    return chain(wait("Wait", 1, "days"), node(last), id=name)


def waiting(db, name):
    return run(napping(name, "Old"), db=db, clock=VirtualClock(2**42)).id


def test_retry_tells_of_a_newer_version_and_takes_it_if_asked(stepfold):
    stepfold("deploy", stepfold.file(BROKEN))
    stepfold("run", "workflow.json", status=1)
    stepfold("deactivate", "orders")
    assert "--deployed" not in stepfold("retry", "last", "--dry-run").stderr

    stepfold("deploy", stepfold.file(MENDED))
    for _ in range(2):
        assert "version 2 of orders has been deployed" in stepfold("retry", "last", status=1).stderr
    run(chain(failing("B"), id="invoices"), db=stepfold.db)
    assert "which is not deployed" in stepfold("retry", "last", "--deployed", status=2).stderr
    done = stepfold("retry", "--all", "--deployed")
    assert done.stdout.endswith(": success\n")
    assert "1 not deployed and 2 already retried" in done.stderr
    assert len(stepfold.json("runs", "--mended")) == 3
    assert faults(stepfold.db) == []


def test_the_deployed_version_is_not_newer_than_a_draft_that_was_tried_after_it(stepfold):
    stepfold("deploy", stepfold.file(MENDED))
    stepfold("run", stepfold.file(BROKEN), status=1)
    assert "--deployed" not in stepfold("retry", "last", "--dry-run").stderr


def test_each_run_is_moved_to_its_own_workflow_of_an_export(stepfold):
    a, b, faulty, absent = (waiting(stepfold.db, name) for name in ("a", "b", "faulty", "absent"))
    unread = [napping(name, "New") | {"settings": {"timezone": "Mars"}} for name in ("faulty", "x")]
    export = stepfold.file([napping("a", "New"), napping("b", "New"), *unread])

    assert stepfold("move", a, "--workflow", export).stdout == f"{a}  moved\n"
    refused = stepfold("move", absent, "--workflow", export, status=2).stderr
    assert "none of its 4 workflows has the id 'absent'" in refused
    done = stepfold("move", "--all", "--workflow", export, "--json", status=1)
    assert {each["id"]: each["ok"] for each in json.loads(done.stdout)} == {b: True, faulty: False}
    assert "1 of another workflow and 1 on that version already" in done.stderr
    assert "use --of" in stepfold("move", "--all", "--workflow", "a", status=2).stderr


def test_waiting_runs_are_moved_to_the_deployed_version(stepfold):
    moved, _ = waiting(stepfold.db, "a"), waiting(stepfold.db, "b")
    stepfold("deploy", stepfold.file(napping("a", "New")))
    assert stepfold("move", "--all", "--deployed").stdout == f"{moved}  moved\n"
    assert (
        stepfold.json("resume", moved, "--now")["data"]["resultData"]["lastNodeExecuted"] == "New"
    )
    assert "Give --workflow FILE or --deployed" in read_out(stepfold.db, "move", "last", status=2)


def test_the_api_retries_and_moves_to_the_deployed_version(tmp_path):
    asleep = waiting(db := tmp_path / "test.db", "a")
    with Api(db, BROKEN, napping("a", "New")) as api:
        failed = api.ran("orders")
        api("POST", "/workflows", {"workflows": [MENDED]})
        assert "version 2 is now deployed" in api("POST", f"/runs/{failed}/retry", {})["notice"]
        api.runs()
        good = api("POST", f"/runs/{failed}/retry", {"deployed": True})["id"]
        api.runs()
        assert [each["mendedBy"] for each in api("GET", "/runs?mended=true")["runs"]] == [good] * 2

        assert "give workflow or deployed" in api("POST", f"/runs/{asleep}/move", {}, 422)
        api("POST", f"/runs/{asleep}/move", {"deployed": True})
        api("POST", f"/runs/{asleep}/move", {"workflow": [MENDED, napping("a", "Newer")]})
        events = api("GET", f"/runs/{asleep}/history")["events"]
    assert [each["type"] for each in events].count("WorkflowChanged") == 2
