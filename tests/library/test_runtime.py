import asyncio
import json
import threading
from datetime import timedelta

import pytest

from stepfold import (
    AsyncRuntime,
    Refusal,
    RunFailed,
    Runtime,
    VirtualRuntime,
    Workflow,
    step,
)
from stepfold.scheduler.upkeep.pruning import Retention, prune
from support import postgres, wait_until

DAY = timedelta(days=1)


def add(a: int, b: int) -> int:
    return a + b


def is_small(n: int) -> bool:
    return n < 3


def invert(n: int) -> float:
    return 1 / n


ADDING = Workflow(int, name="adding").wait_for("more", int).then(add)
INVERTING = Workflow(int, name="inverting").then(invert)
COUNTING = (
    Workflow(int, name="counting")
    .sleep(DAY)
    .repeat_while(is_small, Workflow(int).wait_for("more", int).then(add))
)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "test.db"


def test_early_signals_are_kept_in_order_through_a_crash(stepfold_runtime):
    run = stepfold_runtime.start(COUNTING, 0)
    for data, key in [(1, None), (1, None), (5, "a"), (7, "a")]:
        stepfold_runtime.signal(run, "more", data, key=key)
    stepfold_runtime.crash()
    assert stepfold_runtime.result(run) == 7
    stepfold_runtime.signal(run, "more", 5, key="a")
    with pytest.raises(Refusal, match="the run is over"):
        stepfold_runtime.signal(run, "more", 5, key="b")


def test_a_signal_reaches_only_the_wait_of_its_name(stepfold_runtime):
    workflow = Workflow(int, name="w").wait_for("a", str).wait_for("b", str).sleep(DAY)
    run = stepfold_runtime.start(workflow, 0)
    stepfold_runtime.signal(run, "b", "second")
    assert stepfold_runtime.get(run).node == "a"
    stepfold_runtime.signal(run, "a", "first")
    with pytest.raises(Refusal, match="will not wait for it any more"):
        stepfold_runtime.signal(run, "a", "late")
    assert stepfold_runtime.result(run) == ((0, "first"), "second")


def test_a_bad_signal_leaves_the_run_waiting(stepfold_runtime):
    run = stepfold_runtime.start(ADDING, 1)
    with pytest.raises(Refusal, match=r"no signal 'less'\. It has 'more'"):
        stepfold_runtime.signal(run, "less", 1)
    with pytest.raises(Refusal, match="Expected `int`, got `str`"):
        stepfold_runtime.signal(run, "more", "1")
    with pytest.raises(Refusal, match="there is no run 'last'"):
        stepfold_runtime.signal("last", "more", 1)
    with pytest.raises(TimeoutError, match="is waiting at more"):
        stepfold_runtime.result(run)


def test_a_short_timeout_is_not_skipped_until_the_test_says_so(stepfold_runtime):
    workflow = Workflow(int, name="w").wait_for("go", int, timeout=timedelta(seconds=30))
    answered, ignored = (stepfold_runtime.start(workflow, n) for n in (1, 2))
    assert ignored.wakes_at == stepfold_runtime.now + timedelta(seconds=30)
    with pytest.raises(TimeoutError):
        stepfold_runtime.result(ignored, timeout=timedelta(seconds=29))
    stepfold_runtime.signal(answered, "go", 5)
    assert [stepfold_runtime.result(run) for run in (answered, ignored)] == [(1, 5), (2, None)]


def test_runs_are_keyed_listed_canceled_and_retried(stepfold_runtime):
    runtime = stepfold_runtime
    waiting, failed = runtime.start(ADDING, 1, key="k"), runtime.start(INVERTING, 0)
    assert runtime.start(ADDING, 2, key="k") == waiting
    assert runtime.runs("adding") == runtime.runs(key="k") == [waiting]
    assert runtime.runs(status="error") == [failed]
    assert failed.error == "ZeroDivisionError: division by zero"

    runtime.cancel(waiting.id)
    with pytest.raises(RunFailed, match="the application canceled it"):
        runtime.result(waiting)
    runtime.stub(invert, lambda n: n + 0.5)
    assert runtime.result(runtime.retry(failed)) == 0.5


def test_subscribers_hear_what_replay_reads_even_if_one_fails(stepfold_runtime, caplog):
    heard, heard_async, failures = [], [], [OSError("down")]

    @step(tries=2)
    def flaky(n):
        if failures:
            raise failures.pop()
        return {"n": n}

    def meddle(event):
        raise RuntimeError("subscriber")

    async def hear(event):
        heard_async.append(event)

    stops = [stepfold_runtime.subscribe(each) for each in (meddle, heard.append, hear)]
    run = stepfold_runtime.start(Workflow(int, name="w").then(flaky), 1)
    assert stepfold_runtime.result(run) == {"n": 1}
    assert heard == heard_async == stepfold_runtime.replay(run)
    assert [(e.kind, e.value, e.error) for e in heard if e.node not in ("Start", "End")] == [
        ("step_started", None, None),
        ("step_failed", None, "OSError: down"),
        ("step_started", None, None),
        ("step_finished", {"n": 1}, None),
        ("run_finished", {"n": 1}, None),
    ]
    assert (heard[0].kind, heard[0].value) == ("run_started", 1)
    assert stepfold_runtime.replay(run, step=1) == heard[:3]
    assert caplog.text.count("RuntimeError: subscriber") == len(heard)

    stops[1]()
    stepfold_runtime.start(INVERTING, 1)
    assert len(heard) < len(heard_async)


def test_a_run_does_not_wait_for_a_subscriber(db):
    may_go_on, heard = threading.Event(), []
    runtime = Runtime(db, [INVERTING])
    runtime.subscribe(lambda event: may_go_on.wait(60) and heard.append(event.kind))
    with runtime:
        assert (runtime.result(runtime.start(INVERTING, 2)), heard) == (0.5, [])
        may_go_on.set()
    assert heard[-1] == "run_finished"


def test_a_run_whose_function_is_gone_is_held_until_a_process_has_it(db, caplog):
    with VirtualRuntime(db) as old:
        run = old.start(ADDING, 1)
    with VirtualRuntime(db, [INVERTING]) as lacking:
        lacking.signal(run, "more", 2)
        events = lacking.replay(run)
        for _ in range(3):
            lacking.advance(DAY)
        assert lacking.replay(run) == events
        held = lacking.get(run).held
        assert held == "add needs the function add, which the process does not have"
        assert held in caplog.text

    @step(name="add")
    def renamed(a, b):
        return a + b

    with Runtime(db, [renamed]) as new:
        assert new.result(run, timeout=timedelta(minutes=1)) == 3


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_runtime_without_a_worker_leaves_the_steps_to_another(db, kind):
    key_file = db.with_name("key")
    db = postgres.new_database() if kind == "postgres" else db
    with Runtime(db, [ADDING], worker=False, key_file=key_file) as web:
        run = web.start(ADDING, 1)
        web.signal(run, "more", 2)
        with pytest.raises(TimeoutError, match="is new"):
            web.result(run, timeout=timedelta(0))
        with Runtime(db, [ADDING], key_file=key_file):
            assert web.result(run) == 3


def test_the_async_runtime_runs_steps_on_the_callers_loop(db):
    async def main():
        loop = asyncio.get_running_loop()

        async def is_here(n: int, more: int) -> bool:
            return asyncio.get_running_loop() is loop

        workflow = Workflow(int, name="w").sleep(timedelta(0)).wait_for("more", int).then(is_here)
        async with AsyncRuntime(db, [workflow]) as runtime:
            first, second = [await runtime.start(workflow, n) for n in range(2)]
            await runtime.signal(first, "more", 1)
            await runtime.cancel(second)
            assert await runtime.result(first) is True
            assert await runtime.runs(status="canceled") == [await runtime.get(second)]
            assert (await runtime.replay(first))[-1].value is True
            waiting = asyncio.create_task(runtime.result(await runtime.start(workflow, 3)))
            await asyncio.sleep(0)
        with pytest.raises(Refusal, match="closed before run"):
            await waiting
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_closing_lets_a_step_finish_and_the_next_runtime_goes_on(db):
    calls, may_return = [], threading.Event()

    def slow(n: int) -> int:
        calls.append(n)
        may_return.wait(60)
        return n

    workflow = Workflow(int, name="w").then(slow).then(invert)
    runtime = Runtime(db, [workflow])
    with runtime:
        run = runtime.start(workflow, 4)
        wait_until(lambda: calls)
        threading.Timer(0.05, may_return.set).start()
    with runtime:
        assert (runtime.result(run), calls) == (0.25, [4])


def test_a_sub_workflow_is_held_too_and_its_waits_are_skipped(db):
    def double(item: dict) -> dict:
        return {"n": 2 * item["n"]}

    child = Workflow(dict, name="child").sleep(timedelta(seconds=5)).then(double).sleep(DAY)
    call = {"source": "parameter", "workflowJson": json.dumps(child.to_json())}
    parent = Workflow(dict, name="parent").node("n8n-nodes-base.executeWorkflow", 1, call)
    with VirtualRuntime(db) as lacking:
        run = lacking.start(parent, {"n": 2})
        with pytest.raises(TimeoutError):
            lacking.result(run)
        assert "needs the function double" in lacking.runs()[0].held
    with VirtualRuntime(db, [parent, double]) as runtime:
        assert runtime.result(run) == [{"n": 4}]


def test_runs_are_listed_by_their_workflow_or_its_name(stepfold_runtime):
    run = stepfold_runtime.start(ADDING, 1)
    stepfold_runtime.start(INVERTING, 1)
    assert stepfold_runtime.runs(ADDING) == stepfold_runtime.runs("adding") == [run]


def test_runs_are_listed_by_their_data_their_times_and_their_retries(stepfold_runtime):
    runtime = stepfold_runtime
    failed, other = runtime.start(INVERTING, 0), runtime.start(ADDING, 4711)
    assert runtime.runs(containing="4711") == [other]
    assert runtime.runs(until=failed.started_at) == []
    assert runtime.runs(ended_since=failed.started_at) == [failed]
    with pytest.raises(Refusal, match="which is not deployed"):
        runtime.retry(failed, deployed=True)
    runtime.stub(invert, lambda n: 0.5)
    retry = runtime.retry(failed)
    assert [(run.id, run.mended_by) for run in runtime.runs(mended=True)] == [(failed.id, retry.id)]


def test_an_argument_of_the_wrong_kind_is_refused(db):
    with Runtime(db, [ADDING]) as runtime:
        with pytest.raises(Refusal, match="give the Workflow itself, not 'adding'"):
            runtime.start("adding", 1)
        with pytest.raises(Refusal, match="timeout must be a timedelta"):
            runtime.result(runtime.start(ADDING, 1), timeout=5)
        with pytest.raises(Refusal, match=r"there is no status 'failed', only .*error"):
            runtime.runs(status="failed")


def test_misuse_of_a_runtime_is_refused(db):
    runtime = Runtime(db, [ADDING])
    with pytest.raises(Refusal, match="not open"):
        runtime.runs()
    assert not db.exists()
    with runtime, pytest.raises(Refusal, match="not one of this runtime's"):
        runtime.start(ADDING.then(invert), 1)
    with pytest.raises(Refusal, match="two workflows are named 'adding'"):
        Runtime(db, [ADDING, ADDING.then(invert)])
    with pytest.raises(Refusal, match="is a folder"), Runtime(db.parent):
        pass


def test_the_key_of_a_pruned_run_gives_its_retry_or_says_that_it_is_used(stepfold_runtime):
    def prune_all_but(count):
        async def work(session):
            list(prune(session.runtime.store, Retention(keep=count), 0))

        stepfold_runtime._call(work)

    failing = Workflow(int, name="failing").then(invert)
    failed = stepfold_runtime.start(failing, 0, key="k")
    stepfold_runtime.advance(DAY)
    retried = stepfold_runtime.retry(failed)
    prune_all_but(1)
    assert stepfold_runtime.start(failing, 1, key="k").id == retried.id
    prune_all_but(0)
    with pytest.raises(Refusal, match=f"belongs to run {failed.id}, which .* been pruned"):
        stepfold_runtime.start(failing, 1, key="k")
    assert stepfold_runtime.runs() == []
