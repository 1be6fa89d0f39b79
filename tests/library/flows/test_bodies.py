import asyncio
import gc
import inspect
import socket
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from stepfold import Flow, Refusal, RunFailed, Runtime, Workflow, step, workflow

DAY = timedelta(days=1)


@dataclass
class Price:
    amount: Decimal


class Declined(Exception):
    def __init__(self, *, code):
        super().__init__(f"declined with {code}")
        self.code = code


def double(n: int) -> int:
    return 2 * n


def steps_of(runtime, run, kind="step_finished"):
    return [each.node for each in runtime.replay(run) if each.kind == kind]


def test_steps_take_any_arguments_and_give_typed_results(runtime, calls):
    async def total(first: Price, *more: Price, discount: Decimal = Decimal(0)) -> Price:
        calls.append((first, more, discount))
        return Price(first.amount + sum(each.amount for each in more) - discount)

    def nothing() -> None:
        calls.append("nothing")

    @workflow
    async def bill(flow: Flow, price: Price) -> Price:
        await flow.run(nothing)
        result = await flow.run(total, price, price, discount=Decimal("0.5"))
        await flow.sleep(DAY)
        return result

    run = runtime.start(bill, price := Price(Decimal("1.25")))
    assert (run.workflow, run.status, run.node) == ("bill", "waiting", "Sleep")
    assert runtime.result(run) == Price(Decimal("2.00"))
    assert calls == ["nothing", (price, (price,), Decimal("0.5"))]
    assert steps_of(runtime, run) == ["Start", "nothing", "total", "Sleep", "bill", "End"]


def test_an_exception_arrives_as_its_own_type_also_after_a_restart(runtime, calls):
    def charge() -> None:
        calls.append("charge")
        raise Declined(code=51)

    @workflow
    async def pay(flow: Flow) -> str:
        try:
            await flow.run(charge)
        except Declined as error:
            await flow.sleep(DAY)
            return f"{error.code}: {error}"
        return "paid"

    run = runtime.start(pay)
    runtime.crash()
    assert (runtime.result(run), calls) == ("51: declined with 51", ["charge"])


def test_a_run_that_fails_names_the_step_and_has_the_exception_as_its_cause(runtime):
    def charge() -> None:
        raise Declined(code=5)

    @workflow
    async def pay(flow: Flow) -> None:
        await flow.run(charge)

    with pytest.raises(RunFailed, match="ended at charge: Declined: declined with 5") as caught:
        runtime.result(runtime.start(pay))
    assert caught.value.__cause__.code == 5
    assert "in pay" in caught.value.__notes__[0]
    assert "raise Declined(code=5)" in caught.value.__notes__[0]


def test_calls_of_one_function_are_in_flight_together(runtime):
    arrived = []

    async def meet(n: int) -> int:
        arrived.append(n)
        while len(arrived) < 50:  # noqa: ASYNC110
            await asyncio.sleep(0)
        return n

    @workflow
    async def crowd(flow: Flow) -> list[int]:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(flow.run(meet, n)) for n in range(50)]
        return [task.result() for task in tasks]

    run = runtime.start(crowd)
    assert runtime.result(run) == [*range(50)]
    finished = [
        each for each in runtime.replay(run) if each.node == "meet" and each.value is not None
    ]
    assert {each.step - each.value for each in finished} == {3}


@pytest.mark.parametrize("is_signaled", [True, False])
def test_a_race_ends_the_same_way_in_every_replay(runtime, calls, is_signaled):
    def note(winner: str) -> None:
        calls.append(winner)

    @workflow
    async def race(flow: Flow) -> list[str]:
        tasks = {
            asyncio.create_task(flow.sleep(DAY)): "timer",
            asyncio.create_task(flow.wait_for("go", int)): "signal",
        }
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        await flow.run(note, winner := tasks[done.pop()])
        await asyncio.wait(tasks)  # the loser has an answer too when this is replayed
        await flow.sleep(DAY)
        return [winner]

    run = runtime.start(race)
    runtime.advance(DAY / 2 if is_signaled else DAY)
    runtime.signal(run, "go", 1)
    runtime.crash()
    assert runtime.result(run) == calls == ["signal" if is_signaled else "timer"]


def test_the_sets_and_the_order_of_asyncio_are_the_same_in_every_replay(runtime):
    def note(n: int) -> int:
        return n

    @workflow
    async def unordered(flow: Flow) -> int:
        done, _ = await asyncio.wait([asyncio.create_task(flow.run(double, n)) for n in range(9)])
        for task in done:
            await flow.run(note, task.result())
        for first in asyncio.as_completed([flow.run(double, n) for n in range(9)]):
            await flow.run(note, await first)
        for _ in range(3):
            await flow.sleep(DAY)
        return 1

    assert runtime.result(runtime.start(unordered)) == 1


def test_asyncios_own_sleep_and_timeout_are_durable(runtime):
    @workflow
    async def patient(flow: Flow) -> list[float]:
        began = flow.now()
        await asyncio.sleep(86_400)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(2 * 86_400):
                await flow.wait_for("never", int)
        async with asyncio.timeout(9 * 86_400):
            await flow.sleep(began + 4 * DAY)
        return [(flow.now() - began) / DAY]

    run = runtime.start(patient)
    runtime.advance(2 * DAY)
    runtime.crash()
    assert runtime.result(run) == [4]


def test_time_and_random_numbers_are_the_same_in_every_replay(runtime, calls):
    def note(at: datetime, draw: float) -> None:
        calls.append((at, draw))

    @workflow
    async def drawing(flow: Flow) -> tuple[datetime, float]:
        seen = flow.now(), flow.random.random()
        await flow.run(note, *seen)
        await flow.sleep(DAY)
        assert flow.now() == seen[0] + DAY
        return seen

    began = runtime.now
    results = [runtime.result(runtime.start(drawing)) for _ in range(2)]
    assert results == calls
    assert (calls[0][0], calls[0][0].tzinfo) == (began, UTC)
    assert calls[0][1] != calls[1][1]


def test_the_last_report_is_read_while_the_run_waits_and_after_it(runtime):
    @workflow
    async def counting(flow: Flow) -> None:
        for n in range(3):
            flow.report({"done": await flow.run(double, n)})
            await flow.sleep(DAY)
        flow.report("over")

    run = runtime.start(counting)
    assert run.report == {"done": 0}
    runtime.advance(DAY)
    assert runtime.get(run).report == {"done": 2}
    runtime.result(run)
    assert runtime.get(run).report == "over"


def test_a_shielded_clean_up_leaves_no_coroutine_unawaited(runtime, calls):
    @workflow
    async def careful(flow: Flow) -> None:
        try:
            await flow.sleep(DAY)
        finally:
            calls.append(flow.run(double, 1))
            await asyncio.shield(calls[-1])

    runtime.result(runtime.start(careful))
    assert [*map(inspect.getcoroutinestate, calls)] == [inspect.CORO_CLOSED] * 2


def test_a_finally_block_runs_no_step_as_the_run_leaves_memory(runtime, calls):
    def tidy() -> None:
        calls.append("tidy")

    @workflow
    async def careful(flow: Flow) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(flow.sleep(DAY))
        except asyncio.CancelledError:
            calls.append("canceled")
        finally:
            await flow.run(tidy)

    run = runtime.start(careful)
    assert calls == []
    runtime.result(run)
    assert calls == ["tidy"]


@step
def marked() -> None:
    raise AssertionError("it is never called")


async def by_itself(flow):
    marked()


async def a_socket(flow):
    with socket.socket() as unconnected:
        await asyncio.get_running_loop().sock_connect(unconnected, ("127.0.0.1", 0))


async def a_thread(flow):
    await asyncio.to_thread(print)


async def for_ever(flow):
    await asyncio.Event().wait()


async def unstorable(flow):
    await flow.run(double, object())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (by_itself, r"await flow.run\(marked, ...\)"),
        (a_socket, "cannot use sockets, threads or processes"),
        (a_thread, "cannot use sockets, threads or processes"),
        (for_ever, "waits for something that no step, sleep or signal can bring"),
        (unstorable, "the arguments of double cannot be stored: n: "),
    ],
)
def test_what_could_not_be_replayed_fails_with_its_reason(runtime, body, message):
    with pytest.raises(RunFailed, match=message):
        runtime.result(runtime.start(workflow(body)))


def test_only_an_async_def_with_a_flow_is_a_workflow():
    with pytest.raises(Refusal, match="goes on an `async def`"):
        workflow(double)


def test_a_body_is_a_step_of_the_builder_too(runtime):
    @workflow
    async def twice(flow: Flow, n: int) -> int:
        return await flow.run(double, await flow.run(double, n))

    built = Workflow(int, name="built").then(double).then(twice).then(twice)
    assert runtime.result(runtime.start(built, 1)) == 32


def test_a_run_ends_at_the_limit_of_steps(db):
    @workflow
    async def endless(flow: Flow) -> None:
        while True:
            await flow.run(double, 1)

    with (
        Runtime(db, [endless], max_steps=20) as runtime,
        pytest.raises(RunFailed, match="of 20 steps"),
    ):
        runtime.result(runtime.start(endless))


def test_the_coroutines_of_as_completed_start_in_the_order_of_their_list(runtime, calls):
    @workflow
    async def crawl(flow: Flow, is_list: bool) -> list[int]:
        one_at_a_time = asyncio.Lock()

        async def fetch(n: int) -> int:
            async with one_at_a_time:
                return await flow.run(double, n)

        for each in asyncio.as_completed({flow.run(double, n) for n in range(3)}):
            await each
        calls.extend(fetches := [fetch(n) for n in range(12)])
        pages = [await each for each in asyncio.as_completed(fetches if is_list else {*fetches})]
        await flow.sleep(DAY)
        return pages

    assert runtime.result(runtime.start(crawl, True)) == [*range(0, 24, 2)]
    assert "give asyncio.as_completed a list" in runtime.start(crawl, False).error
    for coroutine in calls:
        coroutine.close()


def test_an_async_generator_cleans_up_once_and_within_its_body(runtime, caplog):
    @workflow
    async def reads(flow: Flow) -> int:
        async def pages():
            try:
                await flow.sleep(DAY)
                yield 1
            finally:
                await flow.run(double, 1)

        first = await anext(pages())
        await flow.sleep(DAY)
        return first

    run = runtime.start(reads)
    assert runtime.result(run) == 1
    assert steps_of(runtime, run).count("double") == 1
    assert caplog.records == []


def test_a_loop_that_catches_everything_leaves_memory(runtime, monkeypatch, calls):
    monkeypatch.setattr("sys.unraisablehook", lambda _: None)  # Python complains of such code

    @workflow
    async def stubborn(flow: Flow) -> None:
        while len(calls) < 100_000:
            try:
                await flow.sleep(DAY)
                break
            except BaseException:
                calls.append("caught")

    runtime.result(runtime.start(stubborn))
    gc.collect()
    assert len(calls) < 100_000


def test_an_async_step_fails_with_what_is_no_exception(db):
    async def checks() -> None:
        pytest.fail("it is wrong")

    @workflow
    async def checked(flow: Flow) -> None:
        await flow.run(checks)

    with Runtime(db, [checked]) as runtime, pytest.raises(RunFailed, match="it is wrong"):
        runtime.result(runtime.start(checked), timeout=timedelta(seconds=20))
