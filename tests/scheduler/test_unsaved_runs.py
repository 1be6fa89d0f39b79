"""n8n's settings against saving a run's data."""

import asyncio
import json
from contextlib import closing

import pytest

from stepfold.engine.events import RunFinished
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.clock import SystemClock
from stepfold.scheduler.settings import Intervals
from stepfold.scheduler.upkeep.erasing import unsaved
from stepfold.store import open_store
from stepfold.store.rows import RunFilter
from support import chain, complete, node, plan_of, postgres, run, running, wait_until
from support.audit import faults, read_out
from support.deployed import deploy, runs_of, work_off
from support.graphs import failing
from support.server import Served, webhook

SALARY = {"salary": "SALARY-98765"}
NO_SUCCESSES, NO_ERRORS = {"saveDataSuccessExecution": "none"}, {"saveDataErrorExecution": "none"}
PAYSLIPS = chain(node("A"), start=webhook(mode="lastNode"), settings=NO_SUCCESSES)


def holders(folder):
    files = (each for each in folder.glob("*.db*") if each.is_file())
    return [each.name for each in files if SALARY["salary"].encode() in each.read_bytes()]


def erased(db):
    """Whether each run is, the oldest first."""
    with closing(open_store(str(db), "read")) as store:
        return [not row.identity.salt for row in reversed(store.runs(RunFilter()))]


@pytest.mark.parametrize(
    ("settings", "are_erased"),
    [
        (NO_SUCCESSES, [True, False]),
        (NO_ERRORS, [False, True]),
        ({"saveDataSuccessExecution": "all", "saveManualExecutions": False}, [False, False]),
    ],
)
def test_each_setting_erases_its_kind_of_run(tmp_path, settings, are_erased):
    db = tmp_path / "test.db"
    assert run(chain(node("A"), settings=settings), SALARY, db=db).json() == [SALARY]
    assert run(chain(failing("Stop"), settings=settings), SALARY, db=db).status == "error"
    assert (erased(db), faults(db)) == (are_erased, [])


def test_a_caller_an_inline_child_and_an_error_workflow_get_the_data_first(tmp_path):
    db, child = tmp_path / "test.db", chain(node("A"))
    del child["settings"]
    parameters = {"source": "parameter", "workflowJson": json.dumps(child)}
    stop = node("Stop", "stopAndError", 1, {"errorMessage": "={{ $json.salary }}"})
    settings = NO_SUCCESSES | NO_ERRORS | {"errorWorkflow": "handler"}
    parent = chain(node("Call", "executeWorkflow", 1.2, parameters), stop, settings=settings)

    async def scenario():
        async with running(db) as runtime:
            await deploy(runtime, chain(start=node("Error", "errorTrigger"), id="handler"))
            await runtime.start(plan_of(parent), items_from(SALARY))
            await work_off(runtime)
            return runs_of(runtime, "handler")[0].json()

    assert complete(scenario())[0]["execution"]["error"]["message"] == SALARY["salary"]
    assert erased(db) == [True, True, False]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_run_keeps_its_data_for_as_long_as_another_process_reads_it(tmp_path, monkeypatch, kind):
    db = postgres.new_database() if kind == "postgres" else tmp_path / "test.db"
    monkeypatch.setattr(unsaved, "FIRST_LOOK_S", 0)
    monkeypatch.setattr(unsaved, "USUAL_GRACE_S", 0.05)
    quick = Intervals(poll_s=0.01)
    plan = plan_of(chain(node("A"), settings=NO_SUCCESSES))

    async def scenario():
        async with (
            running(db, SystemClock(), role="receiver", intervals=quick) as receiver,
            running(db, SystemClock(), intervals=quick) as worker,
        ):
            first, _ = [(await receiver.start(plan, items_from(SALARY)))[0] for _ in range(2)]
            with receiver.follow(receiver.row(first).identity) as follower:
                await work_off(worker)
                await asyncio.to_thread(wait_until, lambda: erased(db) == [False, True])
                await follower.next(lambda entry: isinstance(entry.event, RunFinished))
                output = follower.run.state.last_task.output(0)
                assert [item.json for item in follower.payloads.items(output)] == [SALARY]
            await asyncio.to_thread(wait_until, lambda: erased(db) == [True, True])

    complete(scenario())
    assert faults(db) == []


def test_a_kill_does_not_lose_the_erasure_and_a_stop_leaves_nothing(stepfold):
    stepfold("deploy", stepfold.file(PAYSLIPS))
    keyed = {"Idempotency-Key": "one"}
    with Served(stepfold) as server:
        assert (
            server.request("POST", "/webhook/hook", None, keyed, json=SALARY).json["body"] == SALARY
        )
        server.kill()
        server.start()
        assert server.request("POST", "/webhook/hook", json=SALARY).json["body"] == SALARY
        wait_until(lambda: erased(stepfold.db)[0])
        assert server.request("POST", "/webhook/hook", None, keyed, json=SALARY).status == 410
        assert server.request("POST", "/webhook/hook", json=SALARY).status == 200
        server.terminate()
        server.process.wait()
    assert (holders(stepfold.folder), erased(stepfold.db)) == ([], [True] * 3)
    assert "by the workflow's setting saveDataSuccessExecution" in read_out(
        stepfold.db, "history", "last"
    )


def test_a_command_prints_the_result_and_leaves_nothing_though_a_server_is_up(stepfold):
    file = stepfold.file(chain(node("A"), settings=NO_SUCCESSES))
    with Served(stepfold):
        assert json.loads(stepfold("run", file, "--input", json.dumps(SALARY)).stdout) == [SALARY]
        wait_until(lambda: not holders(stepfold.folder))
    assert (erased(stepfold.db), faults(stepfold.db)) == ([True], [])
