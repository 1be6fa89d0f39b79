"""They hold for both ways of writing a workflow."""

import asyncio
import threading
from contextvars import ContextVar
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from stepfold import (
    AsyncRuntime,
    Flow,
    Refusal,
    RunFailed,
    Runtime,
    VirtualRuntime,
    Workflow,
    current_step,
    step,
    workflow,
)
from support import wait_until

SECOND, DAY = timedelta(seconds=1), timedelta(days=1)


@pytest.fixture(params=["async def", "built"])
def for_each(request):
    """Makes a workflow that calls a function with each element, all at once."""

    def make(function):
        @workflow(name="each")
        async def each(flow: Flow, values: list) -> list:
            return await asyncio.gather(*(flow.run(function, value) for value in values))

        built = Workflow(list, name="each").for_each(function, concurrency=1000)
        return built if request.param == "built" else each

    return make


@pytest.fixture(params=["async def", "built"])
def once(request):
    def make(function):
        @workflow(name="once")
        async def once(flow: Flow, value: int):
            return await flow.run(function, value)

        return Workflow(int, name="once").then(function) if request.param == "built" else once

    return make


def test_pauses_grow_with_jitter_up_to_their_cap(runtime, once, calls):
    @step(tries=8, pause=10 * SECOND, backoff=2, max_pause=120 * SECOND)
    def flaky(n: int) -> None:
        calls.append((current_step().attempt, runtime.now))
        raise OSError

    with pytest.raises(RunFailed):
        runtime.result(runtime.start(once(flaky), 0))
    assert [attempt for attempt, _ in calls] == [*range(1, 9)]
    pauses = [(later - earlier) / SECOND for (_, earlier), (_, later) in pairwise(calls)]
    for pause, least in zip(pauses, [10, 20, 40, 80, 100, 100, 100], strict=True):
        assert least <= pause <= 1.2 * least
    assert len(set(pauses[4:])) > 1


def test_an_exception_that_is_never_retried_has_one_try(runtime, once, calls):
    @step(tries=5, never_retry=LookupError)
    def charge(n: int) -> None:
        calls.append(n)
        raise KeyError if len(calls) > 1 else OSError

    with pytest.raises(RunFailed, match="KeyError"):
        runtime.result(runtime.start(once(charge), 0))
    assert len(calls) == 2
    caught = Workflow(int, name="caught").attempt(charge, Workflow(tuple[int, str]))
    assert (runtime.result(runtime.start(caught, 1)), len(calls)) == ((1, "KeyError"), 3)


@pytest.mark.parametrize("is_async", [True, False])
def test_a_try_that_takes_too_long_fails_and_is_tried_again(runtime, once, is_async):
    never = threading.Event()

    def hang(n: int) -> int:
        never.wait()
        return n

    async def hang_async(n: int) -> None:
        await asyncio.Event().wait()

    slow = step(tries=2, timeout=SECOND / 100)(hang_async if is_async else hang)
    with pytest.raises(RunFailed, match=r"TimeoutError: .* timeout of 0.01 s"):
        runtime.result(run := runtime.start(once(slow), 0))
    never.set()
    assert [each.node for each in runtime.replay(run) if each.error].count(slow.__name__) == 2


class Crowd:
    def __init__(self):
        self.now, self.most, self._lock = {}, {}, threading.Lock()

    def enter(self, key):
        with self._lock:
            self.now[key] = self.now.get(key, 0) + 1
            self.most[key] = max(self.most.get(key, 0), self.now[key])

    def leave(self, key):
        with self._lock:
            self.now[key] -= 1


def test_concurrency_holds_for_each_key_across_two_runtimes(db, for_each):
    crowd, may_end = Crowd(), threading.Event()

    @step(concurrency=3, limit_key=lambda n: n % 2)
    def work(n: int) -> int:
        crowd.enter(n % 2)
        may_end.wait()
        crowd.leave(n % 2)
        return n

    each = for_each(work)
    with Runtime(db, [each]) as one, Runtime(db, [each]) as other:
        runs = [runtime.start(each, [*range(20)]) for runtime in (one, other)]
        wait_until(lambda: crowd.now == {0: 3, 1: 3})
        wait_until(lambda: all(len(one.replay(run)) > 20 for run in runs))
        may_end.set()
        assert [one.result(run) for run in runs] == [[*range(20)]] * 2
    assert crowd.most == {0: 3, 1: 3}


def test_the_places_of_a_process_that_has_died_are_free(runtime, once):
    @step(concurrency=1)
    def work(n: int) -> int:
        return n

    runtime.crash_at(work)
    assert (runtime.result(runtime.start(once(work), 1)), runtime.crashes) == (1, 1)


def test_a_rate_holds_for_each_key_across_restarts_and_is_used_in_full(runtime, for_each, calls):
    @step(rate=(3, DAY), limit_key=lambda n: n % 2)
    def send(n: int) -> None:
        calls.append((n % 2, runtime.now))

    began, run = runtime.now, runtime.start(for_each(send), [*range(20)])
    assert (run.status, {each.kind for each in run.waiting_for}) == ("waiting", {"rate"})
    runtime.advance(DAY)
    runtime.crash()
    runtime.result(run)
    for key in (0, 1):
        days = [(at - began) / DAY for each, at in calls if each == key]
        assert days == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3]


def test_a_rate_holds_across_the_runs_of_a_built_workflow(runtime, calls):
    @step(rate=(1, DAY))
    def send(n: int) -> None:
        calls.append(runtime.now)

    sending = Workflow(int, name="sending").then(send)
    for run in [runtime.start(sending, n) for n in range(3)]:
        runtime.result(run)
    assert [later - earlier for earlier, later in pairwise(calls)] == [DAY, DAY]


def test_a_step_sees_no_context_variable_of_its_caller_or_of_another_step(db, once):
    user = ContextVar("user", default="nobody")

    async def who(n: int) -> str:
        seen = user.get()
        user.set("a step")
        return seen

    def who_in_a_thread(n: object) -> str:
        return user.get()

    async def main():
        user.set("ann")
        twice = Workflow(int, name="twice").join(who, who, who_in_a_thread, single := once(who))
        async with AsyncRuntime(db, [single, twice]) as runtime:
            return await runtime.result(await runtime.start(twice, 0))

    assert asyncio.run(main()) == ("nobody",) * 4


@pytest.mark.parametrize(
    "options",
    [
        {"backoff": 0.5},
        {"jitter": 2},
        {"concurrency": 0},
        {"rate": 5},
        {"rate": (5, timedelta())},
        {"timeout": 30},
        {"never_retry": "Declined"},
        {"limit_key": str},
    ],
)
def test_a_bad_option_is_refused_by_its_name(options):
    with pytest.raises(Refusal, match=next(iter(options))):
        step(**options)


@pytest.mark.parametrize("is_built", [True, False])
def test_a_schedule_ticks_in_its_zone_until_the_code_drops_it(db, calls, is_built):
    def job(tick: datetime) -> None:
        calls.append(tick)

    def nightly(**schedule):
        @workflow(name="nightly", **schedule)
        async def body(flow: Flow, tick: datetime) -> None:
            await flow.run(job, tick)

        return Workflow(datetime, name="nightly", **schedule).then(job) if is_built else body

    with VirtualRuntime(db, [nightly(cron="30 4 * * *", timezone="Asia/Tokyo")]) as runtime:
        runtime.advance(2 * DAY)
    assert [(at.hour, at.minute, at.tzinfo) for at in calls] == [
        (4, 30, ZoneInfo("Asia/Tokyo"))
    ] * 2
    for app in ([], [nightly()]):
        with VirtualRuntime(db, app) as runtime:
            runtime.advance(4 * DAY)
            assert len(runtime.runs()) == 2


def test_an_embedded_runtime_keeps_a_schedule(db):
    ticked = threading.Event()

    def job() -> None:
        ticked.set()

    @workflow(cron="* * * * * *")
    async def often(flow: Flow) -> None:
        await flow.run(job)

    with Runtime(db, [often]):
        wait_until(ticked.is_set)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [({"cron": "often"}, "often"), ({"cron": "0 3 * * *", "timezone": "Mars"}, "Mars")],
)
def test_a_bad_schedule_is_refused_at_once(schedule, message):
    with pytest.raises(Refusal, match=message):
        Workflow(datetime, name="w", **schedule)
    with pytest.raises(Refusal, match="takes a datetime"):
        Workflow(int, name="w", cron="0 3 * * *")


def test_the_virtual_clock_gives_up_on_a_run_that_nothing_will_end(runtime):
    def always(n: int) -> bool:
        return True

    years = Workflow(int, name="years").repeat_while(always, Workflow(int).sleep(3650 * DAY))
    with pytest.raises(TimeoutError, match="To skip further, give a timeout"):
        runtime.result(runtime.start(years, 0))
    runtime.start(Workflow(int, name="daily").repeat_while(always, Workflow(int).sleep(DAY)), 0)
    with pytest.raises(TimeoutError, match=r"is waiting at ok$"):
        runtime.result(runtime.start(Workflow(int, name="asks").wait_for("ok", bool), 0))


def test_the_virtual_clock_does_not_replay_a_long_loop_at_each_round(runtime, calls, monkeypatch):
    monkeypatch.setattr("stepfold.engine.body.rules.FEW_REQUESTS", 3)

    @workflow
    async def daily(flow: Flow) -> None:
        calls.append("entered")
        while True:
            await flow.sleep(DAY)

    runtime.start(daily)
    runtime.advance(DAY / 2)  # so that the clock stops in the middle of each one's wait
    run = runtime.start(daily)
    runtime.advance(4 * DAY)
    calls.clear()
    runtime.advance(5 * DAY)
    assert (calls, runtime.get(run).wakes_at) == ([], runtime.now + DAY)
