"""A run meets code that has changed since it began."""

import asyncio
from contextlib import closing, nullcontext
from dataclasses import dataclass
from datetime import timedelta

import pytest

from stepfold import (
    Flow,
    Refusal,
    RunFailed,
    Runtime,
    VirtualRuntime,
    Workflow,
    current_step,
    workflow,
)
from stepfold.engine.events import CancelRequested
from stepfold.engine.fold import fold
from stepfold.engine.recovery import CRASHES_BEFORE_SUSPICION
from stepfold.library.workflow import definition_of
from stepfold.runs.run import StoredRun
from stepfold.store import open_store
from stepfold.store.rows import Claim, Write

DAY = timedelta(days=1)


def first(who: str) -> str:
    return f"first {who}"


def second(who: str) -> str:
    return f"second {who}"


def version(*calls):
    @workflow(name="w")
    async def body(flow: Flow) -> list[str]:
        results = [await flow.run(function, who) for function, who in calls]
        await flow.sleep(DAY)
        return results

    return body


OLD = ((first, "ann"), (second, "bo"))


def started(db, old, *value):
    with VirtualRuntime(db, [old]) as runtime:
        return runtime.start(old, *value)


@pytest.mark.parametrize(
    ("calls", "held"),
    [
        (OLD[::-1], "has first as step 3. The code now asks for second"),
        (OLD[:1], "has second as step 4. The code now asks for Sleep"),
        ((*OLD, (first, "cy")), "has Sleep as step 5. The code now asks for first"),
        (
            ((first, "cy"), *OLD),
            'has first with {"who":"ann"}, and the code now asks for first with',
        ),
    ],
)
def test_a_run_is_held_until_the_code_fits_its_log_again(db, calls, held):
    run = started(db, version(*OLD))
    with VirtualRuntime(db, [version(*calls)]) as runtime:
        runtime.advance(2 * DAY)
        assert held in runtime.get(run).held
        assert sum(each.kind == "step_started" for each in runtime.replay(run)) == 5
    with VirtualRuntime(db, [version(*OLD)]) as runtime:
        assert runtime.result(run) == ["first ann", "second bo"]


@pytest.mark.parametrize("error", [None, KeyError("new")])
def test_code_that_now_ends_early_holds_the_run(db, error):
    @workflow(name="w")
    async def shorter(flow: Flow) -> list[str]:
        await flow.run(first, "ann")
        if error:
            raise error
        return []

    run = started(db, version(*OLD))
    with VirtualRuntime(db, [shorter]) as runtime:
        runtime.advance(2 * DAY)
        assert runtime.get(run).held.endswith("raises KeyError: 'new'" if error else "ends there")


def test_a_patch_lets_old_and_new_runs_take_different_paths(db):
    @workflow(name="w")
    async def patched(flow: Flow) -> list[str]:
        results = [await flow.run(first, "cy")] if flow.patched("cy") else []
        results += [await flow.run(function, who) for function, who in OLD]
        await flow.sleep(DAY)
        return [*results, str(flow.patched("cy")), str(flow.patched("ahead"))]

    old, new = started(db, version(*OLD)), started(db, patched)
    with VirtualRuntime(db, [patched]) as runtime:
        assert runtime.result(old) == ["first ann", "second bo", "False", "True"]
        assert runtime.result(new) == ["first cy", "first ann", "second bo", "True", "True"]


@dataclass
class Plan:
    card: str


@dataclass
class WithDefault:
    card: str
    currency: str = "EUR"


@dataclass
class WithRequired:
    card: str
    currency: str


def renewal(kind, calls, *, is_built):
    def charge(plan: kind) -> str:
        calls.append("charge")
        return "paid"

    def lapse(plan: dict, error: str) -> str:
        calls.append("lapse")
        return "lapsed"

    @workflow(name="renewal")
    async def body(flow: Flow, plan: kind) -> str:
        await flow.run(charge, plan)
        await flow.sleep(DAY)
        try:
            return await flow.run(charge, plan)
        except Exception:
            return await flow.run(lapse, {}, "")

    return Workflow(kind, name="renewal").sleep(DAY).attempt(charge, lapse) if is_built else body


@pytest.mark.parametrize("is_built", [True, False])
def test_a_value_that_no_longer_fits_holds_the_run_and_takes_no_error_path(db, calls, is_built):
    run = started(db, renewal(Plan, calls, is_built=is_built), Plan("good"))
    calls.clear()
    with VirtualRuntime(db, [renewal(WithRequired, calls, is_built=is_built)]) as runtime:
        runtime.advance(2 * DAY)
        assert "missing required field `currency`" in runtime.get(run).held
    with VirtualRuntime(db, [renewal(WithDefault, calls, is_built=is_built)]) as runtime:
        assert (runtime.result(run), calls) == ("paid", ["charge"])


def test_a_renamed_parameter_and_another_length_of_sleep_still_fit(db):
    def first(name: str) -> str:
        raise AssertionError("it has its answer")

    @workflow(name="w")
    async def tidied(flow: Flow) -> str:
        result = await flow.run(first, name="ann")
        await flow.sleep(9 * DAY)
        return result

    run = started(db, version(OLD[0]))
    with VirtualRuntime(db, [tidied]) as runtime:
        assert runtime.result(run) == "first ann"
        assert runtime.now == run.wakes_at


def test_a_retry_under_mended_code_may_ask_for_something_else_than_what_failed(db, calls):
    def look_up(who: str) -> str:
        calls.append(who)
        return {"ann": "found", "bo": "found"}[who]

    def asking_for(who):
        @workflow(name="w")
        async def body(flow: Flow) -> list[str]:
            return await asyncio.gather(flow.run(look_up, "bo"), flow.run(look_up, who))

        return body

    run = started(db, asking_for("amn"))
    with VirtualRuntime(db, [asking_for("ann")]) as runtime:
        with pytest.raises(RunFailed):
            runtime.result(run)
        assert runtime.result(runtime.retry(run)) == ["found", "found"]
    assert sorted(calls) == ["amn", "ann", "bo"]


BUILT = """
from datetime import timedelta
from stepfold import Workflow

WEEK = timedelta(days=7)
def charge(order: str) -> str: return order
def survey(order: str) -> str: return order
order = Workflow(str, name="order"){}
"""


def test_a_built_run_is_moved_only_to_the_same_place(stepfold):
    versions = {
        "old": ".then(charge).sleep(WEEK).then(survey)",
        "sleep_first": ".sleep(WEEK).then(charge).sleep(WEEK).then(survey)",
        "charge_later": ".sleep(WEEK).then(charge).then(survey)",
        "survey_first": ".then(charge).then(survey).sleep(WEEK)",
        "longer": ".then(charge).sleep(WEEK).then(survey).sleep(WEEK)",
    }
    for name, steps in versions.items():
        (stepfold.folder / f"{name}.py").write_text(BUILT.format(steps))

    def move(app, status):
        done = stepfold("move", "last", "--workflow", "order", "--app", app, status=status)
        return done.stdout + done.stderr

    stepfold("run", "order", "--app", "old", "--input", '"A-1"')
    assert "the steps before that have changed" in move("sleep_first", 2)
    assert "the run is past charge" in move("charge_later", 2)
    assert "survey is still to come" in move("survey_first", 2)
    move("longer", 0)


SAME = Workflow(str)
NAP = SAME.sleep(DAY)
EACH = Workflow(list[str], name="order").for_each
ONE = Workflow(str, name="order")


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        (EACH(SAME.then(first).then(NAP)), EACH(NAP.then(first)), "is past first"),
        (EACH(NAP.then(first)), EACH(SAME.then(first).then(NAP)), "first is still to come"),
        (ONE.join(first, NAP), ONE.join(SAME, NAP.then(first)), "is past first"),
        (ONE.join(first, NAP), ONE.join(NAP, first), "is past first"),
        (ONE.then(first).then(NAP), ONE.then(NAP).join(first, SAME, concurrency=2), "past first"),
        (EACH(SAME.then(first).then(NAP)), EACH(SAME.then(first).then(NAP).then(second)), None),
    ],
)
def test_a_move_within_a_loop_or_a_join_repeats_and_skips_nothing(runtime, old, new, fault):
    run = runtime.start(old, "ann" if definition_of(old).takes is str else ["ann"])

    async def move(session):
        await session.runtime.repairs.move(run.id, definition_of(new).plan.program, "a test")

    runtime.stub(second, second)
    with pytest.raises(Refusal, match=fault) if fault else nullcontext():
        runtime._call(move)


def test_a_trigger_in_a_built_workflow_is_refused():
    with pytest.raises(Refusal, match="cron="):
        Workflow(dict).node("n8n-nodes-base.scheduleTrigger", 1.2)


def lose_owner(db, run, number):
    with closing(open_store(db, "write")) as store:
        store.renew_lease(f"dead {number}", 0)
        store.write([Write(claims=[Claim(run.id, f"dead {number}", None)])], 1)


def state_of(db, run):
    with closing(open_store(db, "read")) as store:
        return StoredRun(store, store.run(run.id).identity).replay().state


@pytest.mark.parametrize(
    ("app", "held"), [([version(*OLD[::-1])], "no longer fits"), ([], "needs the function")]
)
def test_owners_that_die_while_a_run_is_held_do_not_count_against_it(db, app, held):
    run = started(db, version(*OLD))
    with VirtualRuntime(db, app) as runtime:
        runtime.advance(2 * DAY)
    for number in range(CRASHES_BEFORE_SUSPICION):
        lose_owner(db, run, number)
        with VirtualRuntime(db) as runtime:
            runtime.advance(DAY)
            assert held in runtime.get(run).held
    assert state_of(db, run).crashes == 0
    with Runtime(db, [version(*OLD)]) as runtime:
        assert runtime.result(run, timeout=timedelta(seconds=20)) == ["first ann", "second bo"]


def test_a_cancel_counts_as_progress(db):
    state = state_of(db, started(db, version(*OLD)))
    state.crashes = CRASHES_BEFORE_SUSPICION - 1
    fold(state, CancelRequested("a test"), state.updated_at)
    assert state.crashes == 0


def test_a_fork_from_just_after_a_patch_may_go_on_under_old_code_and_then_under_new(db):
    @workflow(name="w")
    async def patched(flow: Flow) -> list[str]:
        results = [await flow.run(first, "cy")] if flow.patched("cy") else []
        results += [await flow.run(function, who) for function, who in OLD]
        await flow.sleep(DAY)
        return results

    run = started(db, patched)
    with VirtualRuntime(db, [version(*OLD)]) as runtime:
        fork = runtime._call(lambda session: session.runtime.repairs.fork(run.id, 2, "a test"))
        runtime.advance(DAY / 2)
    with VirtualRuntime(db, [patched]) as runtime:
        assert runtime.result(fork) == ["first ann", "second bo"]


def test_a_retry_forgets_a_patch_that_only_the_failed_step_follows(db):
    def refuse() -> None:
        raise KeyError("no")

    @workflow(name="w")
    async def patched(flow: Flow) -> list[str]:
        if flow.patched("ask first"):
            await flow.run(refuse)
        results = [await flow.run(function, who) for function, who in OLD]
        await flow.sleep(DAY)
        return results

    run = started(db, patched)
    with VirtualRuntime(db, [version(*OLD)]) as runtime:
        retry = runtime.retry(run)
        runtime.advance(DAY / 2)
    with VirtualRuntime(db, [patched]) as runtime:
        assert runtime.result(retry) == ["first ann", "second bo"]


def test_a_retry_takes_a_patch_that_replaces_the_failed_step(db):
    def refuse(who: str) -> str:
        raise KeyError(who)

    @workflow(name="w")
    async def mended(flow: Flow) -> list[str]:
        greeting = await flow.run(first, "ann")
        return [greeting, await flow.run(second if flow.patched("mend") else refuse, "bo")]

    run = started(db, version((first, "ann"), (refuse, "bo")))
    with VirtualRuntime(db, [mended]) as runtime:
        assert runtime.result(runtime.retry(run)) == ["first ann", "second bo"]


@pytest.mark.parametrize("is_in_a_child", [False, True])
def test_a_failed_request_goes_on_where_it_was_when_mended_code_makes_it_later(
    db, calls, is_in_a_child
):
    def charge(who: str) -> None:
        calls.append((who, current_step().idempotency_key))
        if [each for each, _ in calls].count("bo") == 1:
            raise TimeoutError

    @workflow
    async def both(flow: Flow) -> None:
        await flow.run(charge, "ann")
        await flow.run(charge, "bo")

    def charging(*before):
        @workflow(name="w")
        async def body(flow: Flow) -> None:
            for function in before:
                await flow.run(function, "cy")
                await flow.sleep(DAY)
            await (flow.child(both) if is_in_a_child else flow.run(charge, "bo"))
            await flow.sleep(DAY)

        return body

    run, mended = started(db, charging()), charging(first)
    with VirtualRuntime(db, [mended]) as runtime:
        retry = runtime.retry(run)
    with VirtualRuntime(db, [mended]) as runtime:
        runtime.advance(1.5 * DAY)
    with VirtualRuntime(db, [mended]) as runtime:
        runtime.result(retry)
        assert runtime.rehearse(mended, retry)
    assert [who for who, _ in calls] == ["ann"] * is_in_a_child + ["bo", "bo"]
    assert calls[-1] == calls[-2]


def test_a_retry_that_has_asked_again_for_its_first_step_fits_after_a_restart(db):
    failures = [KeyError("once")]

    def flaky(who: str) -> str:
        if failures:
            raise failures.pop()
        return who

    body = version((flaky, "ann"))
    with VirtualRuntime(db, [body]) as runtime:
        retry = runtime.retry(runtime.start(body))
    with VirtualRuntime(db, [body]) as runtime:
        assert runtime.result(retry) == ["ann"]
