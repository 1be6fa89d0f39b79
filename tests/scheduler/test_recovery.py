"""A run goes on from its last event, wherever it was cut."""

import asyncio
import signal
import threading
from contextlib import closing

import pytest

from stepfold.engine import events as e
from stepfold.runs.run import StoredRun
from stepfold.scheduler.drive.live_run import LiveRun
from stepfold.store import open_store
from stepfold.store.rows import Append, Write, summary_of
from support import Finished, VirtualClock, chain, complete, node, plan_of, run, running, workflow
from support.audit import fold_all
from support.graphs import ITEMS, condition, failing, loop, merge, wait
from support.http import Answer, Server, request_node


def busy_workflow(middle, pause):
    """A join, a loop, a retry and a Wait."""
    flaky = failing("Flaky", retryOnFail=True, waitBetweenTries=1, continueOnFail=True)
    nodes = [loop("Loop", 2), condition("If", "is_odd"), middle, merge("Merge"), flaky, pause]
    links = ["Start > Loop", "Loop:1 > If", f"If:0 > {middle['name']}", "If:1 > Merge:1"]
    links += [f"{middle['name']} > Merge:0", "Merge > Loop", "Loop:0 > Flaky", "Flaky > Wait"]
    return workflow([*nodes, node("End")], [*links, "Wait > End"])


def steps_and_data(execution):
    return {
        name: [(t["executionIndex"], t["source"], t.get("data"), t.get("error")) for t in tasks]
        for name, tasks in execution["data"]["resultData"]["runData"].items()
    }


def test_a_log_cut_wherever_a_commit_can_end_gives_the_same_steps_and_data(tmp_path, monkeypatch):
    cuts, record = set(), LiveRun.record

    def note_cut(live, events, at):
        record(live, events, at)
        cuts.add(live.state.seq)

    with monkeypatch.context() as patch:
        patch.setattr(LiveRun, "record", note_cut)
        whole = run(busy_workflow(node("Odd"), wait("Wait", 30)), ITEMS, db=tmp_path / "whole.db")
    assert whole.status == "success"
    assert {e.InputParked, e.AttemptFailed, e.RunSuspended} <= set(map(type, whole.events))

    async def recover(source, cut):
        identity, state = source.run(whole.id).identity, fold_all(whole.entries[:cut])
        payloads = {name: source.payload(whole.id, name) for name in source.digests(whole.id)}
        rows = list(source.events(whole.id))[:cut]
        left = Append(identity, "a dead owner", 0, rows, summary_of(state), payloads)
        workflows = {state.workflow: source.workflow(state.workflow)}
        async with running(tmp_path / f"{cut}.db", VirtualClock(state.updated_at)) as runtime:
            await runtime.services.writer.write(Write([left], workflows=workflows))
            await runtime.settled(whole.id)
            return Finished(runtime.store, whole.id)

    with closing(open_store(str(tmp_path / "whole.db"), "read")) as source:
        for cut in sorted(cuts)[:-1]:
            recovered = complete(recover(source, cut))
            assert recovered.events.pop(cut).lost_owner == "a dead owner"
            assert recovered.events == whole.events
            assert steps_and_data(recovered.execution) == steps_and_data(whole.execution)


def test_a_run_killed_in_each_call_and_in_its_wait_gives_the_same_steps_and_data(stepfold):
    stalls = set()

    def answer(request):
        if len(server.requests) in stalls:
            server.closing.wait()
        return {"n": request.query["n"]}

    with Server(answer) as server:
        fetch = request_node(f"={server.url}/?n={{{{ $json.n }}}}")
        whole = run(busy_workflow(fetch, wait("Wait", 1)), ITEMS)
        stalls |= {3, 5}
        file = stepfold.file(busy_workflow(fetch, wait("Wait", 60)))
        for count, words in [
            (3, ("run", file, "--input", f"@{stepfold.file(ITEMS, 'in')}")),
            (5, ("resume", "last")),
        ]:
            process = stepfold.start(*words)
            server.wait_for(count)
            process.kill()
            process.wait()
        process = stepfold.start("resume", "last")
        assert any("suspends the run" in line for line in process.stderr)
        process.kill()
        process.wait()
        recovered = stepfold.json("resume", "last", "--now")

    assert recovered["status"] == "success"
    assert steps_and_data(recovered) == steps_and_data(whole.execution)
    assert [request.query["n"] for request in server.requests[2:]] == ["1", "1", "3", "3"]


def test_processes_that_resume_one_run_together_never_both_advance_it(stepfold):
    go_on = threading.Event()
    with Server(lambda request: go_on.wait() and {}) as server:
        document = chain(wait("Wait", 1, "days"), request_node(server.url), node("End"))
        stepfold("run", stepfold.file(document))
        racers = [stepfold.start("resume", "last", "--now") for _ in range(2)]
        server.wait_for(1)
        first_lines = [racer.stderr.readline() for racer in racers]
        go_on.set()
        assert [racer.wait() for racer in racers] == [0, 0]

    assert sum("is running it" in line for line in first_lines) == 1
    assert len(server.requests) == 1
    assert stepfold("history", "last").stdout.count("is woken by") == 1


def test_ctrl_c_leaves_the_run_resumable_and_says_how(stepfold):
    process = stepfold.start("run", stepfold.file(chain(wait("Wait", 60), node("End"))))
    assert any("suspends the run" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    advice = process.stderr.read()
    assert process.wait() == 130
    assert stepfold.json(*advice.split("stepfold ")[1].split(), "--now")["status"] == "success"


def test_a_worker_wakes_a_due_run_and_recovers_a_crashed_one(stepfold):
    def answer(request):
        return server.closing.wait() if len(server.requests) == 1 else {}

    with Server(answer) as server:
        due = run(chain(wait("Wait", 21, "days")), db=stepfold.db, clock=VirtualClock(0))
        not_due = run(chain(wait("Wait", 21, "days")), db=stepfold.db, clock=VirtualClock(2**42))
        crashing = stepfold.start("run", stepfold.file(chain(request_node(server.url))))
        server.wait_for(1)
        stepfold.start("worker")
        crashing.kill()
        assert "Recovered by" in stepfold("history", "last", "--follow").stdout
        assert "woken by its timer" in stepfold("history", due.id, "--follow").stdout

    statuses = {row["id"]: row["status"] for row in stepfold.json("runs")}
    assert statuses.pop(not_due.id) == "waiting"
    assert list(statuses.values()) == ["success", "success"]


@pytest.mark.parametrize("holds", [True, False])
def test_a_call_in_doubt_is_held_only_if_the_workflow_asks(holds, tmp_path):
    def answer(request):
        return server.closing.wait() if len(server.requests) == 1 else Answer({})

    async def scenario():
        fetch = request_node(server.url, method="POST")
        async with running(tmp_path / "test.db") as runtime:
            run_id, _ = await runtime.start(
                plan_of(chain(fetch, settings={"holdCallsInDoubt": holds}))
            )
            await asyncio.to_thread(server.wait_for, 1)
        async with running(tmp_path / "test.db") as runtime:
            await runtime.settled(run_id)
            if holds:
                assert (
                    Finished(runtime.store, run_id).execution["held"]
                    == "1 call may or may not have arrived"
                )
                assert len(server.requests) == 1
                await runtime.repairs.release(run_id, "Ops")
                await runtime.settled(run_id)
            return StoredRun(runtime.store, runtime.row(run_id).identity).replay().state.status

    with Server(answer) as server:
        assert complete(scenario()) == "success"
    first, second = (request.headers["Idempotency-Key"] for request in server.requests)
    assert first == second
