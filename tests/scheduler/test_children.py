"""Each call of a sub-workflow is one run, whatever happens to either side."""

import signal
import threading

import msgspec
import pytest

from stepfold.engine import events as e
from stepfold.engine.errors import Refusal
from stepfold.engine.outcomes import Cancel
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler.drive.children import MAX_DEPTH
from stepfold.store.rows import Claim, Post, Write
from support import Finished, chain, complete, node, plan_of, run, running, setter, workflow
from support.deployed import DAY_MS, after_every_commit, call, callee, deploy, runs_of, work_off
from support.faults import post
from support.http import Answer, Server

THREE = [{"n": 1}, {"n": 2}, {"n": 3}]
MARK = setter("Mark", {"seen": "yes"})
MARKED = [each | {"seen": "yes"} for each in THREE]
FAIL = node("Fail", "stopAndError", 1, {"errorMessage": "boom"})


def wait(amount, unit="days"):
    return node("Wait", "wait", 1.1, {"amount": amount, "unit": unit})


async def start(runtime, parent, *children, items=THREE):
    if children:
        await deploy(runtime, *children)
    run_id, _ = await runtime.start(plan_of(parent), items_from(items))
    return run_id


def statuses(runtime, workflow_id=None):
    return [each.status for each in runs_of(runtime, workflow_id)]


@pytest.mark.parametrize("waits", [True, False])
def test_each_child_starts_once_whichever_commit_is_the_last(tmp_path, waits):
    children = callee("child", call("grandchild")), callee("grandchild", wait(1, "seconds"), MARK)
    parent = chain(call("child", mode="each", wait=waits))

    async def go():
        cuts = 0
        async for runtime in after_every_commit(
            tmp_path, lambda runtime: start(runtime, parent, *children, items=THREE[:2])
        ):
            cuts += 1
            assert statuses(runtime) == ["success"] * 5
            assert runs_of(runtime, "test")[0].json() == (MARKED if waits else THREE)[:2]
            assert sorted(each.json()[0]["n"] for each in runs_of(runtime, "grandchild")) == [1, 2]
        return cuts

    assert complete(go()) >= 4


def test_a_process_killed_in_each_child_starts_no_child_twice(stepfold):
    victims, killed = [], threading.Semaphore(0)

    def answer(request):
        if victims and request.json["n"] == victims[0][1]:
            victims.pop()[0].send_signal(signal.SIGKILL)
            killed.release()
        return request.json

    with Server(answer) as server:
        body = {"sendBody": True, "specifyBody": "json", "jsonBody": "={{ $json }}"}
        post = node("Post", "httpRequest", 4.2, {"method": "POST", "url": server.url} | body)
        stepfold("deploy", stepfold.file(callee("child", post), "child.json"))
        parent = stepfold.file(chain(call("child", mode="each")))
        command = ("run", parent, "--key", "k", "--input", '[{"n": 1}, {"n": 2}]')
        for n in (1, 2):
            victims.append((process := stepfold.start(*command), n))
            assert killed.acquire(timeout=60)
            process.wait()
        result = stepfold.json(*command)["data"]["resultData"]["runData"]["Call"]

    assert [item["json"] for item in result[0]["data"]["main"][0]] == THREE[:2]
    assert [each["status"] for each in stepfold.json("runs")] == ["success"] * 3
    assert len({request.headers["idempotency-key"] for request in server.requests}) == 2


def test_a_parent_whose_children_wait_for_days_holds_no_memory_and_gets_their_results(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            parent = chain(call("child", mode="each"))
            run_id = await start(runtime, parent, callee("child", wait(3), MARK))
            await work_off(runtime)
            clock = runtime.services.clock
        for started in (1, 2, 3):
            async with running(tmp_path / "db", clock) as runtime:
                await work_off(runtime)
                assert (runtime.ownership.drivers, runtime.store.owners()) == ({}, [])
                assert statuses(runtime, "test") == ["waiting"]
                assert len(runs_of(runtime, "child")) == started
                clock.ms += 3 * DAY_MS
                await work_off(runtime)
                parent = Finished(runtime.store, run_id)
        return parent

    assert complete(go()).json() == MARKED


def test_a_waiting_child_ends_on_its_own_version_after_it_is_undeployed(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, chain(call("child")), callee("child", wait(1), MARK))
            await work_off(runtime)
            await deploy(runtime, callee("child", wait(1), FAIL))
            await runtime.workflows.undeploy(["child"])
            runtime.services.clock.ms += DAY_MS
            await work_off(runtime)
            return Finished(runtime.store, run_id)

    assert complete(go()).json() == MARKED


@pytest.mark.parametrize("child_waits", [True, False])
@pytest.mark.parametrize("parent_waits", [True, False])
def test_cancel_reaches_children_and_grandchildren(tmp_path, parent_waits, child_waits):
    async def go():
        async with running(tmp_path / "db") as runtime:
            parent = chain(call("child", wait=parent_waits), wait(1))
            child = callee("child", call("grandchild", wait=child_waits))
            run_id = await start(runtime, parent, child, callee("grandchild", wait(3)))
            await work_off(runtime)
            await runtime.ownership.cancel(run_id)
            await work_off(runtime)
            return [statuses(runtime, each) for each in ("test", "child", "grandchild")]

    assert complete(go()) == [
        ["canceled"],
        ["canceled" if child_waits else "success"],
        ["canceled"],
    ]


def test_a_canceled_child_fails_its_parent(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, chain(call("child")), callee("child", wait(3)))
            await work_off(runtime)
            await runtime.ownership.cancel(runs_of(runtime, "child")[0].id)
            await work_off(runtime)
            return Finished(runtime.store, run_id)

    parent = complete(go())
    assert parent.status == "error"
    assert "canceled" in parent.error


def test_a_child_that_is_not_waited_for_outlives_a_parent_that_fails(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            await start(runtime, chain(call("child", wait=False), FAIL), callee("child", wait(3)))
            await work_off(runtime)
            return statuses(runtime, "test"), statuses(runtime, "child")

    assert complete(go()) == (["error"], ["waiting"])


def calling_itself(*nodes):
    called = node("Called", "executeWorkflowTrigger")
    links = ["Start > Call", f"Called > {nodes[0]['name'] if nodes else 'Call'}"]
    return workflow([called, call("={{ $workflow.id }}"), *nodes], links)


def test_a_file_with_no_id_can_call_itself():
    assert run(calling_itself(MARK), THREE).json() == MARKED


def test_endless_recursion_fails_at_the_depth_limit(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, calling_itself())
            await work_off(runtime)
            return Finished(runtime.store, run_id).error, statuses(runtime)

    error, ended = complete(go())
    assert f"at most {MAX_DEPTH} deep" in error
    assert ended == ["error"] * (MAX_DEPTH + 1)


def test_each_further_item_costs_the_same_reads_and_writes(tmp_path):
    async def cost(count):
        async with running(tmp_path / f"{count}.db") as runtime:
            store, spent = runtime.store, []
            write, events, payload = store.write, store.events, store.payload
            store.write = lambda w, patience_s: (
                spent.extend(each.payload_bytes for each in w) or write(w, patience_s)
            )
            store.events = lambda *a: (spent.append(100) or row for row in events(*a))
            store.payload = lambda *a: spent.append(len(data := payload(*a))) or data
            items = [{"n": 1000 + n} for n in range(count)]
            await start(runtime, chain(call("child", mode="each")), callee("child"), items=items)
            await work_off(runtime)
            total = sum(spent)
            assert runs_of(runtime, "test")[0].json() == items
            return total

    assert complete(cost(100)) < 11 * complete(cost(10))


def test_a_retry_of_the_parent_repeats_only_the_failed_child_from_where_it_failed(tmp_path):
    def answer(request):
        is_first = [each.path for each in server.requests].count("/second/2") == 1
        return Answer(status=500) if request.path == "/second/2" and is_first else {"n": 2}

    async def go():
        first, second = (
            node(name, "httpRequest", 4.2, {"url": f"={server.url}/{name}/{{{{ {n} }}}}"})
            for name, n in (("first", "$json.n"), ("second", "$('Called').item.json.n"))
        )
        async with running(tmp_path / "db") as runtime:
            parent = chain(call("child", mode="each"))
            run_id = await start(runtime, parent, callee("child", first, second))
            await work_off(runtime)
            again = await runtime.repairs.retry(run_id, "me")
            await work_off(runtime)
            return Finished(runtime.store, again)

    with Server(answer) as server:
        assert len(complete(go()).json()) == 3
    assert [each.path for each in server.requests] == [
        *("/first/1", "/second/1", "/first/2", "/second/2"),
        *("/second/2", "/first/3", "/second/3"),
    ]


def test_a_child_that_succeeded_as_its_parent_was_canceled_is_not_done_again(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            child = callee("child", wait(1), post(server.url), MARK)
            run_id = await start(runtime, chain(call("child")), child, items=[{}])
            await work_off(runtime)
            runtime.services.clock.ms += DAY_MS
            cancel = Post(run_id, msgspec.json.encode(Cancel("me")))
            await runtime.services.writer.write(Write(posts=[cancel]))  # and nobody is told
            await runtime.settled(runs_of(runtime, "child")[0].id)
            await work_off(runtime)
            assert statuses(runtime) == ["canceled", "success"]
            again = await runtime.repairs.retry(run_id, "me")
            await work_off(runtime)
            return Finished(runtime.store, again)

    with Server(lambda _: {}) as server:
        assert complete(go()).json() == [{"seen": "yes"}]
    assert len(server.requests) == 1


def test_a_retry_is_refused_until_the_child_has_heard_of_its_parents_cancel(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, chain(call("child")), callee("child", wait(1)))
            await work_off(runtime)
            child = runs_of(runtime, "child")[0].id
            runtime.store.renew_lease("elsewhere", runtime.now() + DAY_MS)
            await runtime.services.writer.write(Write(claims=[Claim(child, "elsewhere", None)]))
            await runtime.ownership.cancel(run_id)
            with pytest.raises(Refusal, match=f"run {child} has not ended yet"):
                await runtime.repairs.retry(run_id, "me")

    complete(go())


@pytest.mark.parametrize("is_forked", [False, True])
def test_a_failed_child_that_is_pruned_is_not_started_anew_by_a_retry(tmp_path, is_forked):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, chain(call("child")), callee("child", FAIL))
            await work_off(runtime)
            if is_forked:
                run_id = await runtime.repairs.fork(run_id, 1, "me")
                await work_off(runtime)
            children = [each.id for each in runs_of(runtime, "child")]
            assert len(children) == 1 + is_forked
            await runtime.services.writer.write(Write(deletions=children))
            again = await runtime.repairs.retry(run_id, "me")
            await work_off(runtime)
            return Finished(runtime.store, again)

    assert "cannot go on: it has been pruned" in complete(go()).error


def test_a_failed_child_that_no_longer_fits_is_not_started_anew_by_a_retry(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            run_id = await start(runtime, chain(call("child")), callee("child", MARK, FAIL))
            await work_off(runtime)
            retries = []
            for mended in (node("Renamed"), node("Fail")):
                await deploy(runtime, callee("child", MARK, mended))
                again = await runtime.repairs.retry(run_id, "me")
                await work_off(runtime)
                retries.append(Finished(runtime.store, again))
            return retries, statuses(runtime, "child")

    (refused, fitting), children = complete(go())
    assert "does not fit" in refused.error
    assert (fitting.json(), sorted(children)) == (MARKED, ["error", "success"])


def test_a_node_that_retries_starts_a_new_child_for_each_try(tmp_path):
    async def go():
        async with running(tmp_path / "db") as runtime:
            parent = chain(call("child", retryOnFail=True, maxTries=3))
            run_id = await start(runtime, parent, callee("child", FAIL))
            await work_off(runtime)
            return Finished(runtime.store, run_id), statuses(runtime, "child")

    parent, children = complete(go())
    assert (parent.error, children) == ("boom", ["error"] * 3)
    assert len({each.child for each in parent.events if isinstance(each, e.CallStarted)}) == 3


@pytest.mark.parametrize(
    ("child", "cause"),
    [
        (callee("other"), "no workflow with the id 'child' is deployed"),
        (chain(start=node("Hook", "cron"), id="child"), "has no"),
        (callee("child", settings={"callerPolicy": "none"}), "do not let this workflow call it"),
        (
            callee("child", settings={"callerPolicy": "workflowsFromAList", "callerIds": "a, b"}),
            "do not let this workflow call it",
        ),
        (callee("child", trigger={"inputSource": "jsonExample", "jsonExample": "["}), "example"),
        (callee("child", node("Shell", "executeCommand")), "--allow-commands"),
    ],
)
def test_a_child_that_cannot_start_fails_the_node_and_leaves_no_run(tmp_path, child, cause):
    async def go():
        async with running(tmp_path / "db") as runtime:
            await start(runtime, chain(call("child")), child | {"active": False})
            await work_off(runtime)
            return runs_of(runtime)

    [parent] = complete(go())
    assert cause in parent.error
