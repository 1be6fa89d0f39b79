"""Neither a trial nor a deploy takes from a deployed workflow what it relies on."""

import pytest

from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler import BULK_RULES
from stepfold.scheduler.shared import static_data
from stepfold.scheduler.shared.state import SharedState
from stepfold.scheduler.shared.tables import with_tables
from support import Finished, chain, code, complete, node, plan_of, running
from support.api import Api
from support.deployed import call, callee, deploy, runs_of, work_off
from support.http import Answer, Server, request_node

COUNT = code(
    "Count", "const d = $getWorkflowStaticData('global'); return [{n: d.n = (d.n ?? 0) + 1}]"
)
UNSEEN = node(
    "Unseen",
    "removeDuplicates",
    2,
    {"operation": "removeItemsSeenInPreviousExecutions", "dedupeValue": "={{ $json.order }}"},
)


def export(n, *nodes):
    return chain(*nodes or [COUNT], id="sync", staticData={"global": {"n": n}})


def counter(runtime, workflow_id="sync"):
    return static_data.stored(SharedState(runtime.store, workflow_id)).get("global", {}).get("n")


async def run_file(runtime, document, key=None, live=False):
    plan = plan_of(document)
    plan = plan if live else plan.as_trial_if_deployed(runtime.store)
    run_id, _ = await runtime.start(plan, items_from({"order": 7}), key)
    await work_off(runtime)
    return Finished(runtime.store, run_id)


@pytest.fixture
def play(tmp_path):
    async def within(scenario):
        async with running(tmp_path / "test.db") as runtime:
            await scenario(runtime)

    return lambda scenario: complete(within(scenario))


def test_a_trial_uses_up_no_cursor_seen_key_or_run_key(play):
    async def scenario(runtime):
        await deploy(runtime, chain(UNSEEN, COUNT, id="sync"))
        document = export(50, UNSEEN, COUNT)
        trial = await run_file(runtime, document, "k")
        assert trial.json() == (await run_file(runtime, document)).json() == [{"n": 51}]
        assert counter(runtime) is None
        assert (await run_file(runtime, document, "k")).id == trial.id

        real = await run_file(runtime, document, "k", live=True)
        assert (real.id != trial.id, real.json(), counter(runtime)) == (True, [{"n": 51}], 51)
        assert (await run_file(runtime, document, "k")).id == real.id

    play(scenario)


def test_a_file_that_is_not_deployed_is_no_trial(play):
    async def scenario(runtime):
        await deploy(runtime, callee("child", COUNT))
        for _ in range(2):
            await run_file(runtime, export(10, COUNT, call("child")))
        assert (counter(runtime), counter(runtime, "child")) == (12, 2)

    play(scenario)


def test_what_follows_from_a_trial_is_private_and_its_retry_repeats_nothing(play):
    statuses = iter([200, 500, 200])

    async def scenario(runtime):
        first, second = (request_node(server.url, method="POST") | {"name": n} for n in "AB")
        handler = chain(COUNT, start=node("Failed", "errorTrigger", 1), id="handler")
        document = export(10, COUNT, call("child"), COUNT | {"name": "Again"})
        document["settings"] |= {"errorWorkflow": "handler"}
        await deploy(runtime, document, handler, callee("child", COUNT, first, second))
        trial = await run_file(runtime, document)
        assert [each.json() for each in runs_of(runtime, "handler")] == [[{"n": 1}]]

        assert BULK_RULES["retry"].why_left_out(runtime.store, runtime.row(trial.id)) is None
        retry = await runtime.repairs.retry(trial.id, "Ops")
        await work_off(runtime)
        assert BULK_RULES["retry"].why_left_out(runtime.store, runtime.row(retry)) is None
        assert (Finished(runtime.store, retry).json(), len(server.requests)) == ([{"n": 12}], 3)
        assert [counter(runtime, each) for each in ("sync", "child", "handler")] == [10, None, None]

    with Server(lambda _: Answer({}, next(statuses))) as server:
        play(scenario)


def test_a_trial_writes_to_real_tables_and_its_fork_does_not(play):
    async def scenario(runtime):
        create = {"resource": "table", "operation": "create", "tableName": "=t{{ $execution.id }}"}
        document = export(1, COUNT, node("Create", "dataTable", 1.1, create))
        await deploy(runtime, document)
        trial = await run_file(runtime, document)
        fork = await runtime.repairs.fork(trial.id, 1, "Ops")
        await work_off(runtime)
        assert Finished(runtime.store, fork).status == "success"
        names = with_tables(runtime.store, lambda tables: [each.name for each in tables.all()])
        assert names == [f"t{trial.id}"]

    play(scenario)


@pytest.mark.parametrize(
    ("story", "is_used", "n"),
    [
        ("100", True, 100),
        ("100 900", True, 900),
        ("100 900 100", False, 900),
        ("100 live 100", False, 101),
        ("100 live undeploy 100", False, 101),
        ("100 live 900", False, 101),
        ("100 live 900 undeploy 900", False, 101),
        ("100 live undeploy 900", True, 900),
        ("100 trial 900", True, 900),
        ("live live 100", False, 102),
        ("set 100", False, 5),
    ],
)
def test_a_deploy_uses_a_fresh_export_or_says_why_not(play, story, is_used, n):
    async def scenario(runtime):
        *before, last = story.split()
        for deed in before:
            if deed.isdigit():
                await deploy(runtime, export(int(deed)))
            elif deed == "undeploy":
                await runtime.workflows.undeploy(["sync"])
            elif deed == "set":
                await runtime.static_data.replace("sync", {"global": {"n": 5}})
            else:
                await run_file(runtime, export(100), live=deed == "live")
        for dry_run, expected in ((True, counter(runtime)), (False, n)):
            [accepted] = (await deploy(runtime, export(int(last)), dry_run=dry_run)).workflows
            assert [(each.part, each.is_used) for each in accepted.static_data] == [
                ("global", is_used)
            ]
            assert counter(runtime) == expected

    play(scenario)


def test_the_api_tries_out_a_whole_workflow_and_runs_a_named_one(tmp_path):
    with Api(tmp_path / "test.db") as api:
        api("POST", "/workflows", {"workflows": [export(100)]})
        api.ran(export(100))
        api.ran("sync")
        api.ran(export(100), live=True)
        api.ran(export(100))
        assert sorted(each.json()[0]["n"] for each in api.runs()) == [101, 101, 102, 103]
        [accepted] = api("POST", "/workflows", {"workflows": [export(900)]})["workflows"]
        assert [each["isUsed"] for each in accepted["staticData"]] == [False]
