import asyncio
from datetime import timedelta

import pytest

from stepfold import Refusal, RunFailed, Workflow

DAY = timedelta(days=1)


def is_odd(n: int) -> bool:
    return n % 2 == 1


def is_small(n: int) -> bool:
    return n < 10


def double(n: int) -> int:
    return 2 * n


def inverse(n: int) -> float:
    return 1 / (n - 16)


def excuse(n: int, error: str) -> str:
    return f"{n}: {error}"


EACH = (
    Workflow(int)
    .branch(is_odd, double)
    .repeat_while(is_small, double)
    .sleep(DAY)
    .join(Workflow(int).attempt(inverse, excuse), Workflow(int).wait_for("x", int, timeout=DAY))
)


def test_it_gives_what_one_after_another_gives_in_less_time(runtime):
    results, days = [], []
    for concurrency in (1, 2, 4):
        each = Workflow(list[int], name=f"by {concurrency}").for_each(EACH, concurrency=concurrency)
        run = runtime.start(each, [1, 2, 3, 5])
        runtime.crash()
        results.append(runtime.result(run))
        days.append((runtime.now - run.started_at) / DAY)
    assert results[0][0] == ("16: ZeroDivisionError: division by zero", (16, None))
    assert (results, days) == (results[:1] * 3, [8, 4, 2])


def test_the_steps_of_a_join_are_in_flight_together(runtime):
    first_has_begun, second_has_begun = asyncio.Event(), asyncio.Event()

    async def first(n: int) -> int:
        first_has_begun.set()
        await second_has_begun.wait()
        return n

    async def second(n: int) -> str:
        second_has_begun.set()
        await first_has_begun.wait()
        return str(n)

    both = Workflow(int, name="both").join(first, second, concurrency=2)
    assert runtime.result(runtime.start(both, 1)) == (1, "1")


def test_each_element_waits_for_a_signal_of_its_own(runtime):
    asking = Workflow(list[str], name="asks").for_each(
        Workflow(str).wait_for("ok", bool), concurrency=9
    )
    run = runtime.start(asking, ["a", "b"])
    with pytest.raises(Refusal, match="does not fit"):
        runtime.signal(run, "ok", "yes")
    for request in reversed(run.waiting_for):
        runtime.signal(run, "ok", request.about == "b", request=request.id)
    assert runtime.result(run) == [("a", False), ("b", True)]


def test_a_failure_ends_the_run_and_a_retry_repeats_only_that(runtime, calls):
    def send(n: int) -> int:
        calls.append(n)
        assert calls.count(2) != 1 or n != 2
        return n

    run = runtime.start(Workflow(list[int], name="w").for_each(send, concurrency=2), [1, 2, 3, 4])
    with pytest.raises(RunFailed, match="ended at send: AssertionError"):
        runtime.result(run)
    assert runtime.result(runtime.retry(run)) == [1, 2, 3, 4]
    assert sorted(calls) == [1, 2, 2, 3, 4]


def test_a_cancel_ends_it_at_once(runtime):
    run = runtime.start(Workflow(list[int], name="w").for_each(EACH, concurrency=2), [1, 2])
    runtime.cancel(run)
    assert runtime.get(run).status == "canceled"


def test_a_node_cannot_run_side_by_side():
    limited = Workflow(dict).node("n8n-nodes-base.limit", 1)
    with pytest.raises(Refusal, match="the node limit cannot run side by side"):
        Workflow(list[dict], name="w").for_each(limited, concurrency=2).to_json()
