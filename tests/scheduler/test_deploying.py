"""Deploying is all or nothing, and says what is still missing."""

import asyncio

import pytest

from stepfold.engine.errors import Refusal
from stepfold.scheduler.shared.state import SharedState
from stepfold.store.rows import Write
from support import chain, complete, node, running
from support.deployed import call, callee, deploy, schedule


def hook(workflow_id, path, method="GET", **keys):
    start = node("Hook", "webhook", 2, {"path": path, "httpMethod": method}, webhookId="w")
    return chain(start=start, id=workflow_id, **keys)


def listed(runtime):
    return {each.id: each.status for each in runtime.workflows.deployed()}


@pytest.fixture
def runtime(tmp_path):
    manager = running(tmp_path / "db")
    yield complete(manager.__aenter__())
    complete(manager.__aexit__(None, None, None))


def test_it_reports_addresses_next_ticks_and_what_is_missing(runtime):
    nightly = chain(
        call("here", "A"),
        call("gone", "B"),
        start=schedule({"triggerAtHour": "={{ 1 + 2 }}"}),
        id="nightly",
        settings={"timezone": "Asia/Tokyo", "errorWorkflow": "alarm"},
    )
    here = callee("here", active=False, settings={"errorWorkflow": "hook"})
    report = complete(deploy(runtime, [nightly, here], hook("hook", "orders", "POST")))

    nightly, here, hooked = report.workflows
    assert [each.next for each in nightly.schedules] == ["2030-01-01T18:00:00.000Z"]
    assert [("'gone'" in each, "'alarm'" in each) for each in nightly.needs] == [
        *((True, False), (False, True))
    ]
    assert here.needs == ["its error workflow 'hook' has no Error Trigger"]
    [address] = hooked.addresses
    assert (address.method, address.url) == ("POST", "http://127.0.0.1:5678/webhook/orders")
    assert listed(runtime) == {"here": "inactive", "hook": "active", "nightly": "active"}


@pytest.mark.parametrize(
    ("documents", "cause"),
    [
        ([hook("a", "1"), hook("a", "2")], "1.json and 2.json both have a workflow 'a'"),
        ([hook("a", "x"), hook("b", "x")], "both listen at GET /webhook/x"),
        ([hook("a", "x/:id"), hook("b", "x/:name")], "both listen at"),
        ([hook("a", "taken")], "the deployed workflow 'old'"),
        ([chain(node("X", "other.madeUp"), id="a")], "other.madeUp is not supported"),
        ([chain(start=node("X", "other.madeUpTrigger"), id="a")], "madeUpTrigger is not supported"),
        ([chain(start=schedule({"triggerAtHour": "={{ 99 }}"}), id="a")], "bad hour"),
        ([chain(id="a", settings={"missedTicks": "some"})], "one, all or none"),
        ([{"hello": 1}], "1.json: it is not an n8n workflow"),
    ],
)
def test_one_fault_refuses_all(runtime, documents, cause):
    complete(deploy(runtime, hook("old", "taken")))
    with pytest.raises(Refusal, match=cause):
        complete(deploy(runtime, chain(id="fine"), *documents))
    assert listed(runtime) == {"old": "active"}


def test_an_address_is_free_for_another_method_or_once_its_holder_gives_it_up(runtime):
    complete(deploy(runtime, hook("a", "x"), hook("b", "x", "POST"), hook("c", "x", active=False)))
    complete(deploy(runtime, hook("a", "y"), hook("c", "x")))
    assert listed(runtime) == dict.fromkeys("abc", "active")


def test_of_two_processes_that_claim_one_address_at_once_one_is_refused(runtime, tmp_path):
    async def race():
        async with running(tmp_path / "db") as other:
            both = deploy(runtime, hook("a", "x")), deploy(other, hook("b", "x"))
            return await asyncio.gather(*both, return_exceptions=True)

    assert sorted(isinstance(each, Refusal) for each in complete(race())) == [False, True]
    assert len(listed(runtime)) == 1


def test_the_rest_of_an_export_can_be_deployed_without_its_unsupported_workflows(runtime):
    export = [
        chain(call("odd"), id="fine"),
        chain(node("X", "madeUp"), id="odd", name="Odd"),
        chain(id="torn", name="Torn", settings={"timezone": "Nowhere"}),
    ]
    report = complete(deploy(runtime, export, skip_unsupported=True))
    assert [each.workflow for each in report.skipped] == ["Odd", "Torn"]
    assert "'odd'" in report.workflows[0].needs[0]
    assert listed(runtime) == {"fine": "active"}


def test_static_data_comes_along_but_never_replaces_what_runs_have_stored(runtime):
    document = chain(id="a", staticData={"global": {"last": 1}})
    complete(deploy(runtime, document))
    shared = SharedState(runtime.store, "a")
    assert shared.get("static/global") == {"last": 1}
    shared.set("static/global", {"last": 2})
    complete(runtime.services.writer.write(Write(changes=shared.changes())))
    complete(runtime.workflows.undeploy(["a"]))
    complete(deploy(runtime, document))
    assert SharedState(runtime.store, "a").get("static/global") == {"last": 2}


def test_a_dry_run_changes_nothing(runtime):
    report = complete(deploy(runtime, chain(start=schedule({}), id="a"), dry_run=True))
    assert report.workflows[0].schedules
    assert (listed(runtime), runtime.store.records("schedules")) == ({}, {})


def test_a_paused_workflow_stays_paused_when_it_is_deployed_again(runtime):
    complete(deploy(runtime, chain(id="a")))
    complete(runtime.workflows.set_paused("a", "me", is_paused=True))
    complete(deploy(runtime, chain(node("New"), id="a")))
    assert listed(runtime) == {"a": "paused"}


def test_undeploy_takes_ids_and_unique_names_and_removes_all_or_none(runtime):
    complete(deploy(runtime, chain(id="a"), chain(id="b"), chain(id="c", name="Third")))
    for names, cause in ((["a", "z"], "no workflow 'z'"), (["test"], "several")):
        with pytest.raises(Refusal, match=cause):
            complete(runtime.workflows.undeploy(names))
    assert complete(runtime.workflows.undeploy(["a", "Third"])) == ["a", "c"]
    assert listed(runtime) == {"b": "active"}
