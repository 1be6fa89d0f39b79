import asyncio
from dataclasses import dataclass
from datetime import timedelta

import pytest

from stepfold import Flow, Refusal, Runtime, VirtualRuntime, Workflow, workflow
from stepfold.scheduler import virtual_time
from stepfold.scheduler.clock import local_now

DAY = timedelta(days=1)


@dataclass
class Verdict:
    is_approved: bool


@workflow
async def approvals(flow: Flow, deeds: list[str]) -> list[bool | None]:
    verdicts = [await flow.wait_for("ok", Verdict, timeout=DAY, about=deed) for deed in deeds]
    return [each and each.is_approved for each in verdicts]


def test_a_run_lists_what_it_waits_for(runtime):
    run = runtime.start(approvals, ["refund"])
    [request] = run.waiting_for
    assert (request.kind, request.name, request.about) == ("signal", "ok", "refund")
    assert request.until == run.wakes_at == runtime.now + DAY
    assert runtime.runs()[0].waiting_for == (request,)


def test_an_answer_that_comes_twice_or_late_does_not_answer_the_next_request(runtime):
    run = runtime.start(approvals, ["refund", "delete", "mail"])
    first = run.waiting_for[0].id
    runtime.signal(run, "ok", Verdict(True), request=first, key="click")
    runtime.signal(run, "ok", Verdict(True), request=first, key="click")
    with pytest.raises(Refusal, match=f"the request {first} is not open"):
        runtime.signal(run, "ok", Verdict(True), request=first)

    second = runtime.get(run).waiting_for[0].id
    runtime.advance(DAY)
    with pytest.raises(Refusal, match="is not open"):
        runtime.signal(run, "ok", Verdict(True), request=second)
    assert runtime.result(run) == [True, None, None]


def test_the_request_of_one_run_does_not_answer_another(runtime):
    one, other = (runtime.start(approvals, ["refund"]) for _ in range(2))
    for request in (one.waiting_for[0].id, "", "3"):
        with pytest.raises(Refusal, match="is not the id of a request of run"):
            runtime.signal(other, "ok", Verdict(True), request=request)


def test_waits_of_one_name_are_answered_each_by_its_id_or_else_oldest_first(runtime):
    @workflow
    async def panel(flow: Flow) -> list[int]:
        return await asyncio.gather(*(flow.wait_for("vote", int, about=name) for name in "abc"))

    run = runtime.start(panel)
    runtime.signal(run, "vote", 2, request=run.waiting_for[1].id)
    runtime.signal(run, "vote", 1)
    assert [each.about for each in runtime.get(run).waiting_for] == ["c"]
    runtime.signal(run, "vote", 3)
    assert runtime.result(run) == [1, 2, 3]


def test_a_built_workflow_has_requests_too(runtime):
    built = Workflow(str, name="built").wait_for("ok", bool).wait_for("ok", bool)
    run = runtime.start(built, "refund")
    [request] = run.waiting_for
    assert (request.kind, request.name, request.about) == ("signal", "ok", "refund")
    runtime.signal(run, "ok", True, request=request.id)
    with pytest.raises(Refusal, match="is not open"):
        runtime.signal(run, "ok", True, request=request.id)


def test_early_signals_are_kept_in_order_and_a_wait_that_times_out_loses_none(db):
    @workflow
    async def inbox(flow: Flow) -> list[int]:
        got = []
        while len(got) < 3:
            try:
                got.append(await asyncio.wait_for(flow.wait_for("n", int), 86_400))
            except TimeoutError:
                await flow.sleep(DAY)
        return got

    with Runtime(db, [inbox], worker=False) as sender:
        run = sender.start(inbox)
        sender.signal(run, "n", 1)
    with VirtualRuntime(db, [inbox]) as runtime:
        runtime.advance(1.5 * DAY)
        runtime.signal(run, "n", 2)
        runtime.signal(run, "n", 3)
        assert runtime.result(run) == [1, 2, 3]


def test_data_of_the_wrong_type_is_refused_without_the_code(db):
    with VirtualRuntime(db) as runtime:
        run = runtime.start(approvals, ["refund"])
    with (
        Runtime(db, worker=False) as sender,
        pytest.raises(Refusal, match=r"is_approved: .*boolean"),
    ):
        sender.signal(run.id, "ok", {"is_approved": "no"})


def test_an_early_signal_of_the_wrong_type_is_dropped_and_the_wait_goes_on(runtime):
    @workflow
    async def later(flow: Flow) -> int | None:
        await flow.sleep(DAY)
        return await flow.wait_for("n", int, timeout=DAY)

    run = runtime.start(later)
    runtime.signal(run, "n", "seven")
    runtime.advance(DAY)
    runtime.crash()
    [request] = runtime.get(run).waiting_for
    assert request.until == run.started_at + 2 * DAY
    runtime.signal(run, "n", 7, request=request.id)
    assert runtime.result(run) == 7


@pytest.mark.parametrize("is_built", [False, True])
def test_a_request_times_out_also_while_no_worker_is_up(db, monkeypatch, is_built):
    built = Workflow(list[str], name="built").wait_for("ok", Verdict, timeout=DAY)
    asks = built if is_built else approvals
    with monkeypatch.context() as past:
        past.setattr(virtual_time, "local_now", lambda: local_now() - 2 * 86_400_000)
        with VirtualRuntime(db) as runtime:
            run = runtime.start(asks, ["refund"])
    with Runtime(db, [asks], worker=False) as runtime, pytest.raises(Refusal, match="timed out"):
        runtime.signal(run, "ok", Verdict(True), request=run.waiting_for[0].id)
