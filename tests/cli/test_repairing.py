"""The operator's commands. Runs are set up and read in this process, which is quicker."""

import json

from support import VirtualClock, chain, complete, node, plan_of, run, running, setter
from support.audit import after, faults, read_out, told
from support.deployed import call, callee, deploy, work_off
from support.graphs import failing, wait
from support.http import Answer, Server, request_node

FAR_AHEAD = 2**42


def listed(stepfold, *words):
    """Oldest first."""
    return json.loads(read_out(stepfold.db, "runs", "--json", *words))[::-1]


def test_a_call_in_doubt_is_held_named_and_sent_again_once_it_is_released(stepfold):
    with Server(lambda _: server.closing.wait() if len(server.requests) == 1 else {}) as server:
        pay = request_node(f"{server.url}/pay", method="POST")
        document = chain(pay, settings={"holdCallsInDoubt": True})
        process = stepfold.start("run", stepfold.file(document))
        server.wait_for(1)
        process.kill()
        process.wait()
        assert "may or may not have arrived" in stepfold("resume", "last").stderr
        key = server.requests[0].headers["Idempotency-Key"]
        answer = read_out(stepfold.db, "why", "last", "Fetch")
        assert f"POST {server.url}/pay, with the idempotency key {key}." in answer

        stepfold("release", "--all")
        assert len(server.requests) == 1
        assert stepfold.json("resume", "last")["status"] == "success"
    assert [each.headers["Idempotency-Key"] for each in server.requests] == [key, key]
    assert faults(stepfold.db) == []


def test_retry_all_takes_each_failure_once_and_says_what_it_leaves_out(stepfold):
    db, broken = stepfold.db, chain(node("A"), failing("B"), id="orders")
    first, second = run(broken, db=db), run(broken, db=db)
    run(chain(failing("B"), id="invoices"), db=db)
    again = after(db, lambda runtime: runtime.repairs.retry(second.id, "Ops"))
    after(db, lambda runtime: runtime.repairs.fork(first.id, 1, "Ops"))
    foreign = run(broken, db=stepfold.folder / "other.db")
    read_out(stepfold.folder / "other.db", "export", foreign.id, "-o", stepfold.folder / "run")
    read_out(db, "import", stepfold.folder / "run")

    words = (
        "retry",
        "--all",
        "--workflow",
        stepfold.file(chain(node("A"), node("B"), id="orders")),
    )
    rehearsed = stepfold(*words, "--dry-run")
    assert [line.split()[0] for line in rehearsed.stdout.splitlines()] == [first.id, again.id]
    assert rehearsed.stderr.splitlines() == [
        "2 runs matched, and nothing was done.",
        "Left out: 1 imported, 1 forked, 1 of another workflow and 1 already retried.",
    ]
    assert [each["ok"] for each in stepfold.json(*words)] == [True, True]
    assert {each["origin"] for each in listed(stepfold, "--status", "success")} == {
        first.id,
        again.id,
    }
    assert (
        f"run {second.id} has already been retried" in stepfold("retry", second.id, status=2).stderr
    )


def test_show_offers_a_retry_until_there_is_one_and_then_leads_to_it(stepfold):
    db = stepfold.db
    failed = run(chain(failing("B")), db=db)
    assert f"stepfold retry {failed.id}" in read_out(db, "show", failed.id)
    again = after(db, lambda runtime: runtime.repairs.retry(failed.id, "Ops"))
    shown = read_out(db, "show", failed.id)
    assert (f"stepfold show {again.id}" in shown, "stepfold retry" in shown) == (True, False)


def test_a_failed_sub_workflow_is_retried_only_by_way_of_its_caller(stepfold):
    def answer(request):
        return Answer({}, 500 if len(server.requests) == 2 else 200)

    async def fail():
        steps = (request_node(f"{server.url}/{name}") | {"name": name} for name in ("pay", "ship"))
        async with running(stepfold.db) as runtime:
            await deploy(runtime, callee("child", *steps))
            await runtime.start(plan_of(chain(call("child"))))
            await work_off(runtime)

    with Server(answer) as server:
        complete(fail())
        parent, child = (each["id"] for each in listed(stepfold))
        assert f"sub-workflow of run {parent}" in stepfold("retry", child, status=2).stderr
        assert "1 called as a sub-workflow" in stepfold("retry", "--all").stderr
    assert [each.path for each in server.requests] == ["/pay", "/ship", "/ship"]


def test_a_fork_of_a_mended_run_stays_mended_and_takes_pins_that_can_matter(stepfold):
    db, mended = stepfold.db, plan_of(chain(node("A"), node("B"), setter("C", {"c": "new"})))
    failed = run(chain(node("A"), node("B"), failing("C")), db=db)
    good = after(db, lambda runtime: runtime.repairs.retry(failed.id, "Ops", mended.program))
    pin = stepfold.file([{"b": 1}], "pin.json")
    forked = stepfold("fork", good.id, "--step", 2, "--pin", f"B={pin}")
    assert json.loads(forked.stdout) == [{"b": 1, "c": "new"}]
    refused = stepfold("fork", good.id, "--step", 2, "--pin", f"A={pin}", status=2)
    assert "its pin would do nothing" in refused.stderr
    assert faults(db) == []


def test_waiting_runs_are_moved_if_they_fit_and_canceled_by_what_they_wait_at(stepfold):
    def waiting_at(name):
        document = chain(wait(name, 1, "days"), node("Old"))
        return run(document, db=stepfold.db, clock=VirtualClock(FAR_AHEAD))

    fits, unfit = waiting_at("Wait"), waiting_at("Pause")
    before = listed(stepfold)
    fixed = stepfold.file(chain(wait("Wait", 9, "days"), node("New")))
    results = stepfold.json("move", "--all", "--workflow", fixed, status=1)
    assert {each["id"]: each["ok"] for each in results} == {fits.id: True, unfit.id: False}
    assert listed(stepfold) == before
    assert "is waiting" in told(stepfold.db, fits, "New")[1]
    assert read_out(stepfold.db, "history", fits.id, "--node", "New") == ""

    assert stepfold("cancel", "--all", "--node", "Pause").stdout == f"{unfit.id}  canceled\n"
    assert [each["status"] for each in listed(stepfold)] == ["waiting", "canceled"]
    assert "Give either RUN, or --all" in read_out(stepfold.db, "cancel", status=2)


def test_a_paused_workflow_holds_new_runs_until_it_is_unpaused(stepfold):
    run(chain(node("A")), db=stepfold.db)
    stepfold("pause", "test")
    held = run(chain(node("A")), db=stepfold.db)
    assert [each["id"] for each in listed(stepfold, "--held")] == [held.id]
    stepfold("unpause", "test")
    assert stepfold.json("resume", held.id)["status"] == "success"
    log = json.loads(read_out(stepfold.db, "pause", "--json"))
    assert [each["paused"] for each in log] == [True, False]


def test_a_partial_run_repeats_no_call_of_an_unchanged_node(stepfold):
    with Server(lambda _: {"n": 1}) as server:
        earlier = run(chain(request_node(server.url), failing("Shape")), db=stepfold.db)
        edited = stepfold.file(chain(request_node(server.url), setter("Shape", {"a": "b"})))
        assert json.loads(stepfold("run", edited, "--reuse", "last").stdout) == [{"n": 1, "a": "b"}]
    assert len(server.requests) == 1
    assert f"unchanged since run {earlier.id}" in read_out(stepfold.db, "why", "last", "Fetch")
    assert "It was not reused" in read_out(stepfold.db, "why", "last", "Shape")
