import asyncio
import sys
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import partial

import pytest
from pydantic import BaseModel, Field

from stepfold import Refusal, RunFailed, Runtime, Workflow, current_step, step


@dataclass
class Paid:
    amount: Decimal
    at: datetime


@dataclass
class Refused:
    reason: str


class Model(BaseModel):
    user_id: int = Field(alias="userId", gt=0)


def outcome(runtime, *steps, value=1):
    workflow = Workflow(type(value), name="test")
    for each in steps:
        workflow = workflow.then(each)
    return runtime.result(runtime.start(workflow, value))


def test_values_come_back_as_their_annotated_types(stepfold_runtime):
    paid = Paid(Decimal("0.10"), datetime(2030, 1, 1, tzinfo=UTC))

    def make(n: int) -> tuple[Paid, Model, dict[int, bytes]]:
        return paid, Model(userId=n), {1: b"\xff"}

    def read(payment: Paid, model: Model, files: dict[int, bytes]) -> list[Paid | Refused | Model]:
        return [payment, Refused(repr(files)), model]

    expected = [paid, Refused("{1: b'\\xff'}"), Model(userId=1)]
    assert outcome(stepfold_runtime, make, read) == expected


def test_classes_that_json_cannot_tell_apart_are_never_guessed(stepfold_runtime):
    @dataclass
    class Delayed:
        reason: str

    def make(_) -> Refused | Delayed:
        return Delayed("snow")

    with pytest.raises(Refusal, match=r"fits several of `Refused \| Delayed`"):
        outcome(stepfold_runtime, make)


def ring():
    itself = []
    itself.append(itself)
    return itself


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (threading.Lock(), "`lock` has no form in JSON"),
        ({"a": float("nan")}, "not JSON compliant"),
        ("\ud800", "surrogate"),
        (ring(), "contains itself"),
    ],
    ids=["object", "nan", "surrogate", "cycle"],
)
def test_a_result_that_is_not_json_fails_its_step(stepfold_runtime, value, cause):
    def make(_):
        return value

    with pytest.raises(RunFailed, match=f"What make returned cannot be stored: .*{cause}"):
        outcome(stepfold_runtime, make)


def test_a_value_of_the_wrong_type_names_the_function(stepfold_runtime):
    def take(model: Model):
        return model

    with pytest.raises(RunFailed, match=r"(?s)does not fit take's parameters.*greater than 0"):
        outcome(stepfold_runtime, take, value={"userId": 0})


def test_tries_share_a_key_and_other_calls_do_not(stepfold_runtime):
    seen = []

    @step(tries=7, pause=timedelta(hours=1))
    def flaky(n):
        seen.append(current_step())
        if len(seen) < 7:
            raise ConnectionError("down")
        return n

    began = stepfold_runtime.now
    assert outcome(stepfold_runtime, flaky, flaky) == 1
    assert stepfold_runtime.now - began == timedelta(hours=6)
    assert seen[:7] == [seen[0]] * 7
    assert seen[7].idempotency_key != seen[0].idempotency_key
    assert seen[7].run_id == stepfold_runtime.runs()[0].id


def test_a_field_named_error_is_only_data(stepfold_runtime):
    calls = []

    @step(tries=3)
    def look(n):
        calls.append(n)
        return {"error": "none found"}

    def handle(n, error):
        return "handled"

    run = stepfold_runtime.start(Workflow(int, name="w").attempt(look, handle), 1)
    assert (stepfold_runtime.result(run), calls) == ({"error": "none found"}, [1])


def test_the_handler_gets_the_value_after_the_last_try(stepfold_runtime):
    keys = []

    @step(tries=3)
    def fail(values):
        keys.append(current_step().idempotency_key)
        values.clear()
        raise KeyError("card")

    def handle(values, error):
        return values, error

    run = stepfold_runtime.start(Workflow(list, name="w").attempt(fail, handle), [1, 2])
    assert stepfold_runtime.result(run) == [[1, 2], "KeyError: 'card'"]
    assert keys == [keys[0]] * 3


async def awaits_a_canceled_task(_):
    task = asyncio.create_task(asyncio.Event().wait())
    task.cancel()
    await task


async def times_out(_):
    await asyncio.wait_for(asyncio.Event().wait(), 0)


def exits(_):
    sys.exit(3)


def runs_dry(_):
    next(iter(()))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (awaits_a_canceled_task, "CancelledError"),
        (times_out, "TimeoutError"),
        (exits, "SystemExit: 3"),
        (runs_dry, "StopIteration"),
    ],
)
def test_whatever_a_function_raises_fails_only_its_run(stepfold_runtime, function, error):
    with pytest.raises(RunFailed) as failed:
        outcome(stepfold_runtime, function)
    assert (failed.value.run.node, failed.value.run.error) == (function.__name__, error)
    assert f"in {function.__name__}" in failed.value.__notes__[0]
    assert "invoking.py" not in failed.value.__notes__[0]


def test_sync_functions_run_side_by_side(tmp_path):
    everyone = threading.Barrier(20, timeout=60)

    def meet(n):
        everyone.wait()
        return n

    workflow = Workflow(int, name="w").then(meet)
    with Runtime(tmp_path / "test.db", [workflow]) as runtime:
        runs = [runtime.start(workflow, n) for n in range(20)]
        assert [runtime.result(run) for run in runs] == list(range(20))


def test_other_nodes_pass_on_items_and_may_give_none(stepfold_runtime):
    def count(items):
        return [item["n"] for item in items]

    nodes = (
        Workflow(dict)
        .node("n8n-nodes-base.splitOut", 1, {"fieldToSplitOut": "n"})
        .node("n8n-nodes-base.limit", 1, {"maxItems": 2})
        .then(count)
    )
    workflow = Workflow(list, name="w").for_each(nodes)
    run = stepfold_runtime.start(workflow, [{"n": [1, 2, 3]}, {"n": []}, [], [{"n": [4]}]])
    assert stepfold_runtime.result(run) == [[1, 2], [], [], [4]]


def namesake():
    def send(n):
        return n

    return send


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda w: w.then(lambda n: n), "cannot be a lambda"),
        (lambda w: w.then(partial(max, 1)), "or a partial"),
        (lambda w: w.then("charge"), "'charge' is neither"),
        (lambda w: w.then(namesake), "must take the workflow's value"),
        (lambda w: w.then(namesake()).then(namesake()), "two functions are named send"),
        (lambda w: w.sleep(5), "must be a timedelta"),
        (lambda w: w.join(exits), "two steps or more"),
        (lambda w: w.node("acme.unknown", 1), "acme.unknown is not supported"),
        (lambda w: w.node("n8n-nodes-base.executeCommand", 1), "Execute Command is off"),
        (lambda w: step(tries=0), "from 1 to 10,000 tries"),
        (lambda w: step("name"), "takes keywords"),
        (lambda w: Workflow(int), "needs a name"),
        (lambda w: Workflow("orders"), "give the type of its input"),
        (lambda w: Workflow(str, name="w"), "the input of 'w' does not fit: Expected `str`"),
        (lambda w: current_step(), "only in a function that a run has called"),
    ],
)
def test_a_mistake_is_refused_before_any_run(stepfold_runtime, build, cause):
    with pytest.raises(Refusal, match=cause):
        stepfold_runtime.start(build(Workflow(int, name="w")), 1)
    assert stepfold_runtime.runs() == []
