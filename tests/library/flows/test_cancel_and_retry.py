import asyncio
import threading
from datetime import timedelta

import pytest

from stepfold import Flow, Refusal, RunFailed, Runtime, VirtualRuntime, current_step, step, workflow
from support import wait_until

DAY = timedelta(days=1)


@pytest.fixture
def do(calls):
    def do(what: str) -> str:
        calls.append(what)
        if what.endswith("!") and calls.count(what) == 1:
            raise OSError(what)
        return what

    return do


def saga(do, last):
    @workflow
    async def trip(flow: Flow) -> str:
        await flow.run(do, "book")
        try:
            await flow.sleep(DAY)
            return await flow.run(do, last)
        except BaseException:
            await flow.run(do, "undo")
            await flow.sleep(DAY)
            await flow.run(do, "confirm")
            raise

    return trip


def test_a_canceled_run_cleans_up_through_a_restart_and_a_second_cancel(runtime, do, calls):
    run = runtime.start(saga(do, "pay"))
    runtime.cancel(run)
    runtime.crash()
    runtime.cancel(run)
    assert (runtime.get(run).status, calls) == ("waiting", ["book", "undo"])
    with pytest.raises(RunFailed, match="the application canceled it"):
        runtime.result(run)
    assert (runtime.get(run).status, calls) == ("canceled", ["book", "undo", "confirm"])
    with pytest.raises(Refusal, match=r"after it was canceled, .* went on with do and Sleep"):
        runtime.retry(run)


def test_a_forced_cancel_runs_nothing_and_can_be_retried(runtime, do, calls):
    run = runtime.start(saga(do, "pay"))
    runtime.cancel(run, force=True)
    assert runtime.get(run).status == "canceled"
    assert (runtime.result(runtime.retry(run)), calls) == ("pay", ["book", "pay"])


def test_a_subscriber_does_not_hear_again_what_a_retry_has_copied(runtime, do):
    run = runtime.start(saga(do, "pay"))
    runtime.cancel(run, force=True)
    heard = []
    runtime.subscribe(heard.append)
    runtime.result(runtime.retry(run))
    assert [event.kind for event in heard].count("run_started") == 1
    values = [event.value for event in heard]
    assert "pay" in values and "book" not in values


def test_a_cancel_waits_for_a_process_that_has_the_code(db, do, calls):
    with VirtualRuntime(db) as runtime:
        run = runtime.start(trip := saga(do, "pay"))
    with Runtime(db, worker=False) as operator:
        operator.cancel(run)
    with VirtualRuntime(db, [trip]) as runtime, pytest.raises(RunFailed):
        runtime.result(run)
    assert calls == ["book", "undo", "confirm"]


def test_a_run_with_nothing_to_clean_up_is_retried_as_if_it_had_not_been_canceled(runtime, do):
    @workflow
    async def plain(flow: Flow) -> str:
        await flow.sleep(DAY)
        return await flow.run(do, "pay")

    runtime.cancel(run := runtime.start(plain))
    assert runtime.get(run).status == "canceled"
    assert runtime.retry(run).wakes_at == run.wakes_at


def test_a_body_may_go_on_after_a_cancel(runtime):
    @workflow
    async def stubborn(flow: Flow) -> str:
        try:
            await flow.sleep(DAY)
        except asyncio.CancelledError:
            return "stopped early"
        return "slept"

    runtime.cancel(run := runtime.start(stubborn))
    assert runtime.result(run) == "stopped early"


def test_a_step_that_is_due_does_not_run_after_a_cancel(db, calls):
    @step(tries=2, pause=timedelta(hours=1))
    def charge() -> None:
        calls.append("charge")
        raise OSError

    @workflow
    async def pay(flow: Flow) -> None:
        await flow.run(charge)

    with VirtualRuntime(db) as runtime:
        run = runtime.start(pay)
    with VirtualRuntime(db, [pay], worker=False) as runtime:
        runtime.cancel(run)
        runtime.advance(DAY)
        assert (runtime.get(run).status, calls) == ("canceled", ["charge"])


def test_the_clean_up_comes_after_the_call_that_was_in_flight(db, do, calls):
    may_end = threading.Event()

    def book() -> None:
        calls.append("begun")
        may_end.wait()
        calls.append("booked")

    @workflow
    async def trip(flow: Flow) -> None:
        try:
            await flow.run(book)
        finally:
            await flow.run(do, "undo")

    with Runtime(db, [trip]) as runtime:
        run = runtime.start(trip)
        wait_until(lambda: calls)
        runtime.cancel(run)
        may_end.set()
        with pytest.raises(RunFailed):
            runtime.result(run)
    assert calls == ["begun", "booked", "undo"]


def test_an_async_call_that_loses_a_race_is_canceled(db):
    has_begun, was_canceled = asyncio.Event(), threading.Event()

    async def hang() -> None:
        has_begun.set()
        try:
            await asyncio.Event().wait()
        finally:
            was_canceled.set()

    async def quick() -> None:
        await has_begun.wait()

    @workflow
    async def race(flow: Flow) -> None:
        tasks = [asyncio.create_task(flow.run(each)) for each in (hang, quick)]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)

    with Runtime(db, [race]) as runtime:
        runtime.result(runtime.start(race))
        wait_until(was_canceled.is_set)


def test_a_retry_repeats_only_what_failed_with_the_same_keys(runtime, calls):
    def send(n: int) -> int:
        calls.append((n, current_step().idempotency_key))
        if n % 4 == 1 and len([each for each in calls if each[0] == n]) == 1:
            raise OSError(n)
        return n

    @workflow
    async def fan(flow: Flow) -> list[int]:
        return await asyncio.gather(*(flow.run(send, n) for n in range(8)))

    failed = runtime.start(fan, key="A-1")
    assert (failed.status, failed.node) == ("error", "send")
    retried = runtime.retry(failed)
    assert runtime.result(retried) == [*range(8)]
    assert sorted(n for n, _ in calls) == [0, 1, 1, 2, 3, 4, 5, 5, 6, 7]
    assert len(set(calls)) == 8
    assert runtime.runs(key="A-1")[0].id == runtime.start(fan, key="A-1").id == retried.id


def test_a_run_that_has_undone_its_work_is_not_retried_as_if_it_had_not(runtime, do, calls):
    with pytest.raises(RunFailed):
        runtime.result(run := runtime.start(saga(do, "pay!")))
    with pytest.raises(Refusal, match=r"after do failed, .* fork this one at step 4"):
        runtime.retry(run)
    assert calls == ["book", "pay!", "undo", "confirm"]


def test_a_retry_goes_on_with_a_clean_up_that_failed(runtime, do, calls):
    @workflow
    async def trip(flow: Flow) -> str:
        try:
            return await flow.run(do, "pay!")
        except OSError:
            return await flow.run(do, "undo!")

    assert runtime.result(runtime.retry(runtime.start(trip))) == "undo!"
    assert calls == ["pay!", "undo!", "undo!"]
