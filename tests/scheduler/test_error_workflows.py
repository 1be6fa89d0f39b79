"""A failure starts its error workflow exactly once."""

from support import chain, complete, node, plan_of, running, workflow
from support.deployed import after_every_commit, call, callee, deploy, runs_of, work_off

FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "boom"})
ON_ERROR = node("On error", "errorTrigger")


def handler(workflow_id, *nodes, **settings):
    return chain(*nodes, start=ON_ERROR, id=workflow_id, settings=settings)


def reporting_to(workflow_id, *nodes):
    return chain(*nodes, id="job", name="Job", settings={"errorWorkflow": workflow_id})


def all_runs(folder, started, *deployed):
    async def go():
        async with running(folder / "db") as runtime:
            if deployed:
                await deploy(runtime, *deployed)
            await runtime.start(plan_of(started))
            await work_off(runtime)
            return sorted((each.state.start.mode, each.status) for each in runs_of(runtime))

    return complete(go())


def test_it_starts_once_whichever_commit_is_the_last(tmp_path):
    pause = node("Wait", "wait", 1.1, {"amount": 1})

    async def begin(runtime):
        await deploy(runtime, handler("alarm", pause) | {"active": False})
        await runtime.start(plan_of(reporting_to("alarm", pause, FAIL)))

    async def go():
        cuts = 0
        async for runtime in after_every_commit(tmp_path, begin):
            cuts += 1
            [failed], [alarm] = runs_of(runtime, "job"), runs_of(runtime, "alarm")
            [item] = alarm.json()
            assert item["workflow"] == {"id": "job", "name": "Job"}
            execution = item["execution"]
            assert (execution["id"], execution["mode"]) == (failed.id, "cli")
            assert (execution["error"]["message"], execution["lastNodeExecuted"]) == (
                "boom",
                "Fail",
            )
            assert execution["url"].endswith(failed.id)
        return cuts

    assert complete(go()) >= 4


def test_a_workflow_with_none_set_uses_its_own_error_trigger_but_not_for_that_run(tmp_path):
    own = workflow([FAIL, ON_ERROR], ["Start > Fail", "On error > Fail"])
    assert all_runs(tmp_path, own) == [("cli", "error"), ("error", "error")]


def test_error_workflows_that_name_each_other_each_run_once(tmp_path):
    pair = handler("a", FAIL, errorWorkflow="b"), handler("b", FAIL, errorWorkflow="a")
    runs = all_runs(tmp_path, reporting_to("a", FAIL), *pair)
    assert runs == [("cli", "error"), ("error", "error"), ("error", "error")]


def test_an_error_workflow_is_not_started_again_by_its_own_failing_child(tmp_path):
    helper = callee("helper", FAIL, settings={"errorWorkflow": "a"})
    runs = all_runs(tmp_path, reporting_to("a", FAIL), handler("a", call("helper")), helper)
    assert runs == [("cli", "error"), ("error", "error"), ("integrated", "error")]


def test_a_run_that_goes_on_after_an_error_starts_none(tmp_path):
    job = reporting_to("a", FAIL | {"onError": "continueRegularOutput"}, node("End"))
    assert all_runs(tmp_path, job, handler("a")) == [("cli", "success")]


def test_a_missing_error_workflow_is_logged(tmp_path, caplog):
    assert all_runs(tmp_path, reporting_to("gone", FAIL)) == [("cli", "error")]
    assert "its error workflow cannot start: no workflow with the id 'gone'" in caplog.text
