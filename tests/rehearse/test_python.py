"""Python workflows. Their bodies run, and their steps are answered from the log."""

import asyncio
from datetime import timedelta

import pytest

from stepfold import Flow, Refusal, VirtualRuntime, Workflow, step, workflow
from support import shop

DAY = shop.DAY


@step
def charge(cents: int) -> str:
    shop.CALLS.append(cents)
    return f"paid {cents}"


@step
def ship(receipt: str) -> str:
    shop.CALLS.append(receipt)
    return "shipped"


def order_with(fee=0, pause=DAY, limit=DAY, is_swapped=False):
    @workflow(name="order")
    async def order(flow: Flow, cents: int) -> list:
        draw = flow.random.random()
        if is_swapped:
            await flow.sleep(pause)
        receipt = await flow.run(charge, cents + fee * (cents > 100))
        if not is_swapped:
            await flow.sleep(pause)
        is_wanted = await flow.wait_for("go", bool, timeout=limit)
        return [is_wanted and await flow.run(ship, receipt), draw, flow.now().isoformat()]

    return order


@pytest.fixture
def db(tmp_path):
    with VirtualRuntime(tmp_path / "stepfold.db") as runtime:
        order = order_with()
        for cents in (50, 500):
            run = runtime.start(order, cents)
            runtime.advance(1.5 * DAY)
            runtime.signal(run, "go", True)
    shop.CALLS.clear()
    return tmp_path / "stepfold.db"


def said(db, changed):
    with VirtualRuntime(db) as runtime:
        found = runtime.rehearse(changed)
    assert shop.CALLS == [] and bool(found) == all(run.same for run in found.runs)
    return [[each.text for each in run.differences] for run in found.runs[::-1]]


def test_the_same_code_does_the_same_with_the_same_time_and_draws(db):
    assert said(db, order_with()) == [[], []]


def test_a_call_with_other_arguments_gets_no_answer(db):
    text = 'order would call charge with {"cents":505}, which the log cannot answer'
    assert said(db, order_with(fee=5)) == [[], [text]]


def test_another_order_and_another_sleep_are_differences(db):
    assert said(db, order_with(is_swapped=True))[0][0] == (
        'order would now sleep for 24 h, and only then call charge with {"cents":50}'
    )
    assert said(db, order_with(pause=3 * DAY))[0][0] == "order would sleep for 3 d"


def test_a_shorter_timeout_ends_the_wait_before_the_recorded_signal(db):
    _, dropped, _ = said(db, order_with(limit=timedelta(hours=1)))[0]
    assert dropped == 'order would no longer call ship with {"receipt":"paid 50"}'


def test_every_run_of_the_shop_is_the_same_against_its_own_code(stepfold_runtime):
    runtime = stepfold_runtime
    starts = [(shop.dunning, card) for card in ("stolen", "down", "good")]
    starts += [(each, None) for each in (shop.saga, shop.saga, shop.strict, shop.family)]
    starts += [(shop.fan, 6), (shop.votes, 2), (shop.built, "down"), (shop.side, ["stolen", "ok"])]
    runs = [runtime.start(*start) for start in starts]
    runtime.cancel(runs[3])
    runtime.cancel(runs[4], force=True)
    runtime.signal(runs[8], "vote", 1)
    runtime.advance(1.5 * DAY)
    runtime.crash()
    runtime.signal(runs[0], "card", "good")
    runtime.retry(runs[5])
    shop.CALLS.clear()
    for each in {start[0] for start in starts}:
        assert runtime.rehearse(each)
    assert shop.CALLS == []


def test_a_race_ends_as_it_did(stepfold_runtime):
    @workflow
    async def race(flow: Flow) -> str:
        waits = {asyncio.ensure_future(flow.wait_for(name, bool)): name for name in "ab"}
        waits[asyncio.ensure_future(flow.sleep(DAY))] = "time"
        done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        return await flow.run(ship, waits[done.pop()])

    for name in "ba":
        stepfold_runtime.signal(stepfold_runtime.start(race), name, True)
    stepfold_runtime.result(stepfold_runtime.start(race))
    assert len(stepfold_runtime.rehearse(race).runs) == 3 and stepfold_runtime.rehearse(race)


def test_a_built_workflow_shows_a_step_that_was_put_in(db):
    with VirtualRuntime(db) as runtime:
        runtime.start(Workflow(int, name="built").then(charge), 5)
    shop.CALLS.clear()
    assert said(db, Workflow(int, name="built").then(charge).then(ship)) == [
        ['ship would call ship with "paid 5", which the log cannot answer']
    ]


def test_exported_runs_are_regression_tests(db, stepfold, stepfold_runtime):
    (folder := stepfold.folder / "recorded").mkdir()
    stepfold("export", "last", "-o", folder / "large.stepfold.json")
    order = order_with()
    assert stepfold_runtime.rehearse(order, folder)
    assert not stepfold_runtime.runs()
    with pytest.raises(Refusal, match="there are no runs of 'order'"):
        stepfold_runtime.rehearse(order)


def test_the_text_of_a_rehearsal_is_its_report(db):
    with VirtualRuntime(db) as runtime:
        assert repr(runtime.rehearse(order_with(fee=5))).startswith("1 of 2 runs is the same.\n")
