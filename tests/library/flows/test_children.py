import asyncio
from contextlib import suppress
from datetime import timedelta
from types import ModuleType

import pytest

from stepfold import Flow, RunFailed, Runtime, StepFailed, VirtualRuntime, Workflow, workflow
from stepfold.engine.body.rules import FEW_REQUESTS
from stepfold.nodes.builtin.functions.body.replay import Replay
from stepfold.store.interface import StoreError
from support.audit import sql

DAY = timedelta(days=1)


def double(n: int) -> int:
    return 2 * n


BUILT = Workflow(int, name="built").then(double)


@workflow
async def slow(flow: Flow, n: int) -> int:
    await flow.sleep(n * DAY)
    if n == 3:
        raise KeyError(n)
    return await flow.child(BUILT, n)


@workflow
async def parent(flow: Flow, numbers: list[int]) -> list[int | str]:
    results = await asyncio.gather(*(flow.child(slow, n) for n in numbers), return_exceptions=True)
    return [each if isinstance(each, int) else repr(each) for each in results]


def test_children_run_side_by_side_and_go_on_after_a_restart_with_only_the_parent_listed(db):
    with VirtualRuntime(db, [parent]) as runtime:
        run = runtime.start(parent, [2, 1, 3])
        assert [each.kind for each in run.waiting_for] == ["child"] * 3
        assert {each.child for each in run.waiting_for} == {
            each.id for each in runtime.runs("slow")
        }
    with VirtualRuntime(db, [parent]) as runtime:
        assert runtime.result(run) == [4, 2, "KeyError(3)"]
        assert runtime.now - run.started_at < 3.1 * DAY
        assert (len(runtime.runs("slow")), len(runtime.runs("built"))) == (3, 2)


def test_a_child_that_is_canceled_fails_its_step(runtime):
    @workflow
    async def watching(flow: Flow) -> str:
        with pytest.raises(StepFailed) as caught:
            await flow.child(slow, 1)
        return str(caught.value)

    run = runtime.start(watching)
    runtime.cancel(run.waiting_for[0].child)
    assert "canceled" in runtime.result(run)


def test_a_child_that_loses_a_race_is_canceled(runtime):
    @workflow
    async def hasty(flow: Flow) -> None:
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(flow.child(slow, 2), 3600)

    runtime.result(runtime.start(hasty))
    assert [each.status for each in runtime.runs("slow")] == ["canceled"]


def test_a_patch_is_logged_though_the_body_ends_while_a_child_cleans_up(runtime, db):
    @workflow
    async def tidy(flow: Flow) -> None:
        try:
            await flow.sleep(DAY)
        finally:
            await flow.run(double, 1)

    @workflow
    async def impatient(flow: Flow) -> bool:
        for n in range(FEW_REQUESTS + 1):  # so that it stays in memory, and is entered only once
            await flow.run(double, n)
        with suppress(TimeoutError):
            await asyncio.wait_for(flow.child(tidy), 1)
        return flow.patched("late")

    assert runtime.result(runtime.start(impatient)) is True
    assert sql(db, "select count(*) from events where type = 'PatchTaken'") == [(1,)]


def test_a_retry_goes_on_inside_the_child_that_failed(runtime, calls):
    def book() -> None:
        calls.append("book")

    def pay() -> None:
        calls.append("pay")
        assert calls.count("pay") > 1

    @workflow
    async def trip(flow: Flow) -> None:
        await flow.run(book)
        await flow.run(pay)

    @workflow
    async def agency(flow: Flow) -> None:
        await flow.child(trip)

    with pytest.raises(RunFailed):
        runtime.result(failed := runtime.start(agency))
    runtime.result(runtime.retry(failed))
    assert calls == ["book", "pay", "pay"]


def test_a_child_that_the_runtime_cannot_know_holds_the_run_until_it_is_listed(db):
    hidden = {"slow": slow}

    @workflow
    async def indirect(flow: Flow) -> int:
        return await flow.child(hidden["slow"], 1)

    with VirtualRuntime(db, [indirect]) as runtime:
        run = runtime.start(indirect)
        assert "needs the workflow slow" in run.held
    with VirtualRuntime(db, [indirect, slow]) as runtime:
        assert runtime.result(run) == 2


def test_more_steps_than_there_are_threads_can_each_wait_for_a_run(db):
    def descend(depth: int) -> int:
        return 1 + (runtime.result(runtime.start(descending, depth - 1)) if depth else 0)

    descending = Workflow(int, name="descending").then(descend)
    with Runtime(db, [descending]) as runtime:
        assert runtime.result(runtime.start(descending, 104), timeout=timedelta(minutes=1)) == 105


@pytest.mark.parametrize("is_in_a_helper", [False, True])
def test_a_child_is_known_through_its_module_or_a_helper(runtime, is_in_a_helper):
    billing = ModuleType("billing")
    billing.invoice = BUILT

    async def bill(flow: Flow, n: int) -> int:
        return await flow.child(billing.invoice, n)

    async def delegate(flow: Flow, n: int) -> int:
        return await bill(flow, n)

    assert runtime.result(runtime.start(workflow(delegate if is_in_a_helper else bill), 2)) == 4


def travel(calls, *, fails=False):
    def do(what: str) -> None:
        calls.append(what)

    @workflow
    async def part(flow: Flow, days: int) -> None:
        try:
            await flow.sleep(9 * DAY)
        finally:
            await flow.sleep(days * DAY)
            await flow.run(do, f"child {days}")

    async def fail(flow: Flow) -> None:
        await flow.sleep(DAY / 2)
        raise KeyError

    @workflow
    async def trip(flow: Flow) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(fail(flow) if fails else flow.sleep(9 * DAY))
                await asyncio.gather(flow.child(part, 1), flow.child(part, 2))
        finally:
            await flow.run(do, "undo")

    return trip


@pytest.mark.parametrize("fails", [False, True])
def test_a_parent_cleans_up_only_after_its_children_have_ended(runtime, calls, fails):
    run = runtime.start(travel(calls, fails=fails))
    if not fails:
        runtime.cancel(run)
    for expected in ([], ["child 1"]):
        runtime.advance(0.8 * DAY)
        runtime.crash()
        assert (runtime.get(run).status, calls) == ("waiting", expected)
    with pytest.raises(RunFailed):
        runtime.result(run)
    assert calls == ["child 1", "child 2", "undo"]
    assert runtime.get(run).status == ("error" if fails else "canceled")


def test_a_forced_cancel_does_not_wait_for_children(runtime, calls):
    runtime.cancel(run := runtime.start(travel(calls)))
    runtime.cancel(run, force=True)
    assert (runtime.get(run).status, calls) == ("canceled", [])


def test_a_canceled_parent_ends_after_its_child_and_a_retry_goes_on_in_both(runtime):
    runtime.cancel(run := runtime.start(parent, [1, 2]))
    assert [each.status for each in runtime.runs()] == ["canceled"] * 3
    assert runtime.result(runtime.retry(run)) == [2, 4]


def test_a_read_that_fails_while_a_body_is_entered_again_cancels_no_child(db, monkeypatch):
    @workflow
    async def patient(flow: Flow) -> int:
        child = asyncio.ensure_future(flow.child(slow, 2))
        return await flow.wait_for("go", int) + await child

    def fail_once(*_):
        monkeypatch.undo()
        raise StoreError("the database is busy")

    with VirtualRuntime(db, [patient]) as runtime:
        run = runtime.start(patient)
        monkeypatch.setattr(Replay, "input_of", fail_once)
        runtime.signal(run, "go", 1)
    assert Replay.input_of is not fail_once
    with VirtualRuntime(db, [patient]) as runtime:
        assert runtime.result(run) == 5
        assert [each.status for each in runtime.runs("slow")] == ["success"]
