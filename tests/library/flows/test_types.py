"""What becomes of a value that is not quite what its annotation says."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel

from stepfold import Flow, Refusal, RunFailed, VirtualRuntime, Workflow, step, workflow
from support import chain, node

DAY = timedelta(days=1)
NOON = datetime(2027, 1, 5, 12, tzinfo=ZoneInfo("Europe/London"))


@dataclass
class Pet:
    name: str


@dataclass
class Dog(Pet):
    tricks: int


class Meeting(BaseModel):
    at: datetime
    notes: dict


def same(value):
    return value


def as_int(n: int) -> int:
    return n


def test_only_a_reader_that_asks_for_a_time_gets_its_zone(runtime):
    def plan(at: datetime) -> Meeting:
        return Meeting(at=at, notes={"until": at + DAY})

    def read(meeting: Meeting) -> list:
        return [str(meeting.at.tzinfo), meeting.notes]

    planning = Workflow(datetime, name="planning").then(plan).join(same, read)
    run, notes = runtime.start(planning, NOON), {"until": "2027-01-06T12:00:00Z"}
    assert runtime.result(run) == (
        {"at": "2027-01-05T12:00:00Z", "notes": notes},
        ["Europe/London", notes],
    )
    assert runtime.replay(run)[0].value == "2027-01-05T12:00:00Z"


def test_a_built_workflow_reads_a_subclass_as_each_parameter_says(runtime):
    def adopt(pet: Pet) -> Pet:
        return Dog(pet.name, 3)

    def as_pet(pet: Pet) -> str:
        return repr(pet)

    def as_dog(dog: Dog) -> int:
        return dog.tricks

    adoption = Workflow(Pet, name="adoption").then(adopt).join(as_pet, as_dog)
    assert runtime.result(runtime.start(adoption, Dog("Rex", 0))) == ("Pet(name='Rex')", 3)


def test_arguments_that_never_fitted_raise_in_the_body_on_every_entry(runtime):
    @workflow
    async def child(flow: Flow, n: int) -> None: ...

    @workflow
    async def buggy(flow: Flow) -> None:
        with pytest.raises(Refusal, match="arguments of child do not fit"):
            await flow.child(child, None)
        with pytest.raises(Refusal):
            await flow.run(as_int, None)
        await flow.sleep(DAY)
        await flow.run(as_int, "x")

    with pytest.raises(RunFailed, match=r"arguments of as_int .* n: Expected `int`") as failed:
        runtime.result(runtime.start(buggy))
    [trace] = failed.value.__notes__
    assert trace.count('File "') == trace.count(f'File "{__file__}"') == 1


@pytest.mark.parametrize("culprit", ["count", "body", "built"])
def test_a_result_that_never_fitted_fails_without_another_try(runtime, calls, culprit):
    @step(tries=3)
    def count(n: int) -> int:
        calls.append(n)

    @workflow
    async def body(flow: Flow, n: int) -> int:
        calls.append(n)

    built = Workflow(int, name="built").then(count)

    @workflow
    async def caller(flow: Flow) -> None:
        if culprit == "count":
            await flow.run(count, 1)
        await flow.child(body if culprit == "body" else built, 1)

    with pytest.raises(RunFailed, match=f"What {culprit} returned does not fit"):
        runtime.result(runtime.start(caller))
    assert calls == [1]


@pytest.mark.parametrize("concurrency", [1, 2])
def test_a_built_value_that_never_fitted_fails_also_after_a_wait(runtime, concurrency):
    built = Workflow(list, name="built").sleep(DAY).for_each(as_int, concurrency=concurrency)
    with pytest.raises(RunFailed, match="as_int's parameters: n: Expected `int`"):
        runtime.result(runtime.start(built, ["x"]))


@pytest.mark.parametrize("changed", [(str, int), (int, str)], ids=["argument", "result"])
def test_a_value_that_did_fit_holds_the_run_and_names_the_step(db, calls, changed):
    def version(takes, gives):
        @step(tries=2, pause=DAY)
        def count(n: takes) -> gives:
            calls.append(n)
            assert calls != [1, 2]
            return n

        @workflow(name="w")
        async def body(flow: Flow) -> list:
            return [await flow.run(count, n) for n in (1, 2)]

        return body

    with VirtualRuntime(db) as runtime:
        run = runtime.start(version(int, int))
    with VirtualRuntime(db, [version(*changed)]) as runtime:
        runtime.advance(2 * DAY)
        assert "no longer fits the types of count" in runtime.get(run).held
    with VirtualRuntime(db, [version(int, int)]) as runtime:
        assert runtime.result(run) == [1, 2]


def test_a_body_that_is_given_no_value_gets_its_default(runtime):
    @workflow
    async def batch(flow: Flow, size: int | None = 50) -> int | None:
        return size

    @workflow
    async def caller(flow: Flow) -> list:
        return [await flow.child(batch), await flow.child(batch, None)]

    assert runtime.result(runtime.start(batch)) == 50
    assert runtime.result(runtime.start(caller)) == [50, None]


APP = """
from datetime import datetime
from zoneinfo import ZoneInfo
from stepfold import Flow, Workflow, step, workflow

@step
def noon(_):
    return {"at": datetime(2027, 1, 5, 12, tzinfo=ZoneInfo("Europe/Berlin"))}

@workflow
async def batch(flow: Flow, size: int = 50) -> int:
    return size

timed = Workflow(dict, name="timed").then(noon)
asking = Workflow(int).wait_for("a", int).wait_for("b", str)
in_turn = Workflow(list[int], name="in_turn").for_each(asking)
at_once = Workflow(list[int], name="at_once").for_each(asking, concurrency=2)
"""


@pytest.fixture
def app(stepfold):
    (stepfold.folder / "app.py").write_text(APP)
    return "--app", "app"


@pytest.mark.parametrize("name", ["in_turn", "at_once"])
def test_commands_check_the_data_for_a_built_wait(stepfold, app, name):
    stepfold("run", name, *app, "--input", "[1]")
    for words in (["signal", "last", "a"], ["signal", "last", "b"], ["resume", "last"]):
        assert "does not fit" in stepfold(*words, "--data", "[]", status=2).stderr
    stepfold("signal", "last", "b", "--data", '"x"')
    assert json.loads(stepfold("resume", "last", *app, "--data", "7").stdout) == [[[[1, 7], "x"]]]


def test_a_command_that_gives_no_input_leaves_the_default(stepfold, app):
    assert json.loads(stepfold("run", "batch", *app).stdout) == [50]


@pytest.mark.parametrize(
    "caller",
    [
        node("F", "stepfold.function", 1, {"function": "noon"}),
        node("F", "n8n-nodes-base.executeWorkflow", 1, {"workflowId": "timed"}),
    ],
    ids=["function", "workflow"],
)
def test_a_workflow_file_is_given_a_time_without_its_zone(stepfold, app, caller):
    stepfold("deploy", "timed", *app)
    done = stepfold("run", stepfold.file(chain(caller)), *app)
    assert json.loads(done.stdout) == [{"at": "2027-01-05T12:00:00+01:00"}]
