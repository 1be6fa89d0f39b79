"""The limit on a workflow's concurrent runs."""

import asyncio

from stepfold.engine import events as e
from stepfold.nodes.sdk.json_input import items_from
from support import VirtualClock, chain, complete, node, plan_of, running, workflow
from support.deployed import DAY_MS, after_every_commit, call, callee, deploy, runs_of, work_off

A_DAY = node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"})
A_SECOND = node("Wait", "wait", 1.1, {"amount": 1})


async def start(runtime, n=0, workflow_id="job"):
    runtime.services.deployments.refresh()
    plan = runtime.services.deployments.plan(workflow_id, "Start")
    return (await runtime.start(plan, items_from({"n": n})))[0]


def begun(runtime):
    """The numbers of the runs that are past the queue and not yet over."""
    going = (each for each in runs_of(runtime, "job") if each.status != "success")
    return sorted(each.json("Start")[0]["n"] for each in going if each.tasks)


def test_two_processes_let_runs_in_first_come_first_served_and_never_too_many(tmp_path):
    async def go():
        clock, seen = VirtualClock(), []
        async with running(tmp_path / "db", clock) as one, running(tmp_path / "db", clock) as two:
            await deploy(one, chain(A_DAY, id="job"), max_concurrent_runs=2)
            for n in range(7):
                clock.ms += 1
                await start(runtime := (one, two)[n % 2], n)
                await runtime.idle()
            for _ in range(5):
                await asyncio.gather(work_off(one), work_off(two))
                await work_off(one)
                seen.append(begun(one))
                clock.ms += DAY_MS
        return seen

    assert complete(go()) == [[0, 1], [2, 3], [4, 5], [6], []]


def test_runs_that_arrive_together_at_two_processes_do_not_exceed_the_limit(tmp_path):
    async def go():
        clock = VirtualClock()
        async with running(tmp_path / "db", clock) as one, running(tmp_path / "db", clock) as two:
            await deploy(one, chain(A_DAY, id="job"), max_concurrent_runs=3)
            await asyncio.gather(*(start((one, two)[n % 2], n) for n in range(20)))
            await asyncio.gather(work_off(one), work_off(two))
            return begun(one)

    assert len(complete(go())) == 3


def test_no_place_is_lost_or_shared_whichever_commit_is_the_last(tmp_path):
    async def begin(runtime):
        await deploy(runtime, chain(A_SECOND, id="job"), max_concurrent_runs=1)
        await asyncio.gather(*(start(runtime, n) for n in range(3)))

    def span(run):
        admitted = next(each.at for each in run.entries if isinstance(each.event, e.RunAdmitted))
        return admitted, run.entries[-1].at

    async def go():
        async for runtime in after_every_commit(tmp_path, begin):
            runs = runs_of(runtime)
            assert [each.status for each in runs] == ["success"] * 3
            times = [at for each in sorted(map(span, runs)) for at in each]
            assert times == sorted(times)
            assert runtime.store.records("places/job") == {}

    complete(go())


def test_canceling_a_run_gives_its_place_to_the_next_that_still_waits(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            await deploy(runtime, chain(A_DAY, id="job"), max_concurrent_runs=1)
            ids = []
            for n in range(3):
                runtime.services.clock.ms += 1
                ids.append(await start(runtime, n))
                await work_off(runtime)
            for each in (ids[1], ids[0]):
                await runtime.ownership.cancel(each)
            await work_off(runtime)
            return runs_of(runtime)[2].order

    assert complete(go()) == ["Start"]


def test_the_limit_of_a_sub_workflow_holds_for_callers_that_wait(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            await deploy(runtime, callee("child", A_DAY), max_concurrent_runs=1)
            for _ in range(2):
                await runtime.start(plan_of(chain(call("child"))))
            seen = []
            for _ in range(3):
                await work_off(runtime)
                seen.append(sorted(len(each.order) for each in runs_of(runtime, "child")))
                runtime.services.clock.ms += DAY_MS
            return seen, [each.status for each in runs_of(runtime, "test")]

    assert complete(go()) == ([[0, 1], [1, 2], [2, 2]], ["success"] * 2)


def test_a_limited_workflow_that_calls_itself_does_not_wait_for_itself(tmp_path):
    nodes = [call("job"), node("Called", "executeWorkflowTrigger")]

    async def go():
        async with running(tmp_path / "db") as runtime:
            await deploy(
                runtime, workflow(nodes, ["Start > Call"], id="job"), max_concurrent_runs=1
            )
            await start(runtime)
            await work_off(runtime)
            return [each.status for each in runs_of(runtime)]

    assert complete(go()) == ["success"] * 2
