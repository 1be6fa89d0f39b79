"""What changed between versions, their history, rollback and activation."""

import pytest

from stepfold.engine.errors import NotFound, Refusal
from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.scheduler.deploy.changes import changes_between
from stepfold.scheduler.deploy.plan import stored_candidate
from support import chain, complete, node, setter, workflow
from support.api import Api
from support.deployed import deploy, schedule
from support.running import running
from support.webhooks import webhook


def changes(old, new):
    return changes_between(*(read_workflow(each, "test").workflow for each in (old, new)))


def fanning(a, b, links=("Start > A", "Start > B"), **keys):
    return workflow([node("A", position=a), node("B", position=b)], links, **keys)


def numbered(number, **keys):
    return chain(setter("Set", {"n": str(number)}), id="w", versionId=f"v{number}", **keys)


def test_nodes_connections_and_settings_are_told_and_no_value_of_a_parameter():
    old = chain(setter("Set", {"key": "old secret"}, id="1"), node("Gone", "limit"), node("End"))
    new = chain(
        setter("Fields", {"key": "new secret"}, id="1", retryOnFail=True),
        node("If", "if", 2),
        node("End", disabled=True),
        settings={"errorWorkflow": "alarm", "timezone": "Asia/Tokyo"},
    )
    assert changes(old, new) == [
        "renamed node 'Set' to 'Fields'",
        "removed node 'Gone'",
        "changed node 'Fields': assignments.assignments[0].value and its retries",
        "added node 'If' (if)",
        "disabled node 'End'",
        "connected 'Fields' to 'If'",
        "connected output 1 of 'If' to 'End'",
        'changed the setting timezone from "UTC" to "Asia/Tokyo"',
        'added the setting errorWorkflow: "alarm"',
    ]
    assert changes(chain(node("A")), chain(node("B"))) == ["renamed node 'A' to 'B'"]
    assert changes(fanning([0, 0], [0, 1]), fanning([0, 0], [0, 1], ["Start > A", "A > B"])) == [
        "disconnected 'Start' from 'B'",
        "connected 'A' to 'B'",
    ]


def test_a_move_counts_only_if_it_changes_the_order():
    swapped = ["changed the order after 'Start': now 'B', then 'A'"]
    assert changes(fanning([0, 0], [0, 9]), fanning([70, 5], [0, 90])) == []
    assert changes(fanning([0, 0], [0, 9]), fanning([0, 10], [0, 9])) == swapped

    old = fanning([0, 0], [0, 9], order="v0")
    assert changes(old, fanning([0, 10], [0, 9], order="v0")) == []
    assert changes(old, fanning([0, 0], [0, 9], ["Start > B", "Start > A"], order="v0")) == swapped


def test_rollbacks_go_back_through_what_each_version_replaced(tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            workflows = runtime.workflows

            async def back(*version):
                return (await workflows.roll_back("w", "ana", *version)).version_id

            for number in (1, 2, 2, 3):
                await deploy(runtime, numbered(number))
            assert await back() == "v2"
            await deploy(runtime, numbered(4))
            assert [await back(), await back()] == ["v2", "v1"]
            plan = workflows.plan("w", None)
            assert "'value': '1'" in str(plan.program.workflow.nodes["Set"].parameters)
            with pytest.raises(Refusal, match="no version before 1"):
                await back()
            with pytest.raises(NotFound, match="It has 1 to 4"):
                await back(5)

            await workflows.undeploy(["w"], "ben")
            assert await back(3) == "v3"
            assert not workflows.deployed()[0].active
            return [(each.action, each.version) for each in reversed(workflows.history("w"))]

    assert complete(scenario()) == [
        *(("deployed", number) for number in (1, 2, 3)),
        ("rolled back", 2),
        ("deployed", 4),
        ("rolled back", 2),
        ("rolled back", 1),
        ("undeployed", 1),
        ("rolled back", 3),
    ]


def test_activation_makes_no_version_and_outlasts_a_rollback(tmp_path):
    def version(number):
        return numbered(number, start=schedule({"field": "days"}))

    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            workflows = runtime.workflows
            await deploy(runtime, version(1))
            await deploy(runtime, version(2))
            await workflows.set_active(["w"], "ana", is_active=False)
            await workflows.roll_back("w", "ana")
            [off] = workflows.deployed()
            assert (off.version, off.active, off.schedules) == (1, False, [])
            for _ in range(2):
                await workflows.set_active(["w"], "ben", is_active=True)
            [on] = workflows.deployed()
            assert (on.version, on.active, len(on.schedules)) == (1, True, 1)
            return [(each.action, each.by) for each in workflows.history("w")[:3]]

    assert complete(scenario()) == [
        ("activated", "ben"),
        ("rolled back", "ana"),
        ("deactivated", "ana"),
    ]


def test_what_was_chosen_before_another_deploy_is_chosen_again(tmp_path):
    async def scenario():
        async with running(tmp_path / "test.db") as runtime:
            await deploy(runtime, numbered(1))

            async def choose():
                seen = runtime.services.deployments.by_id["w"]
                if seen.version == 1:
                    await deploy(runtime, numbered(2))
                return [await stored_candidate(runtime.services, seen, is_active=False)]

            await runtime.workflows.deploy_chosen(choose, "ana")
            return runtime.workflows.deployed()

    [deployed] = complete(scenario())
    assert (deployed.version, deployed.active) == (2, False)


def test_a_deployment_with_no_history_is_version_1_and_the_api_goes_back_to_it(tmp_path):
    old, new = (numbered(number, start=webhook()) for number in (1, 2))
    unknown = chain(node("X", "madeUp"), id="odd")
    with Api(tmp_path / "test.db", old, unknown) as api:
        api("POST", "/workflows", {"workflows": [new]})
        assert api("POST", "/workflows/w/rollback", {"dryRun": True})["changes"]
        history = api("GET", "/workflows/w/versions")["history"]
        assert [(each["by"], each["versionId"]) for each in history] == [
            ("the API", "v2"),
            (None, None),
        ]
        assert api("POST", "/workflows/w/rollback")["version"] == 1
        assert api("POST", "/workflows/w/deactivate")["addresses"] == []
        assert api.request("POST", "/webhook/hook").status == 404

        api("POST", "/workflows", {"workflows": [new | {"id": "rival"}]})
        assert "both listen" in api("POST", "/workflows/w/activate", status=422)
        assert api("POST", "/workflows/odd/deactivate")["status"] == "inactive"
        assert "madeUp" in api("POST", "/workflows/odd/activate", status=422)


def test_the_commands_show_the_changes_and_the_history(stepfold):
    stepfold("deploy", stepfold.file(numbered(1, active=False)))
    published = numbered(2)
    file = stepfold.file(numbered(3) | {"activeVersion": published})
    change = "changed node 'Set': assignments.assignments[0].value"
    shown = stepfold("deploy", file, "--dry-run").stdout
    assert f"version 2, in place of 1:\n    {change}\n  until now it was inactive" in shown
    stepfold("deploy", file)
    assert "Rolled back to version 1" in stepfold("rollback", "test").stderr
    assert "w (test): inactive" in stepfold("deactivate", "w").stdout
    shown = stepfold("versions", "w").stdout
    assert f"deployed version 2 from workflow.json (n8n's v2)\n  {change}" in shown
