"""`n8n sync`, against a server that answers as n8n's public API does."""

import json
from datetime import UTC, datetime

import pytest

from stepfold.engine.errors import Refusal
from stepfold.nodes.sdk.json_input import items_from
from stepfold.scheduler import N8nApi, N8nOutage, SyncChoices
from stepfold.scheduler.vault.credentials import Label
from support import chain, complete, node, setter
from support.deployed import deploy
from support.http import Answer, Server, redirect
from support.n8n_storage import N8nStorage
from support.running import plan_of, running
from support.webhooks import webhook

KEY = "the-key-of-n8n"
OFF = {"active": False, "activeVersion": None, "activeVersionId": None, "isArchived": False}


def drawn(name, value="1", path=None, **keys):
    """A workflow that is switched off in n8n, which then has only its draft."""
    nodes = chain(setter("Set", {"n": value}), start=webhook(path or name), id=name, name=name)
    return nodes | OFF | {"versionId": f"{name}-{value}"} | keys


class N8n(Server):
    """It gives two workflows on a page."""

    def __init__(self):
        super().__init__(self.page)
        self.workflows, self.failure = [], None

    def page(self, request):
        if request.headers["X-N8N-API-KEY"] != KEY:
            return Answer({"message": f"{request.headers['X-N8N-API-KEY']} is wrong"}, 401)
        assert request.path == "/api/v1/workflows"
        start = int(request.query.get("cursor", "0=").rstrip("="))
        if self.failure and start + 2 >= len(self.workflows):
            return self.failure
        more = f"{start + 2}=" if start + 2 < len(self.workflows) else None
        return {"data": self.workflows[start : start + 2], "nextCursor": more}


@pytest.fixture
def n8n():
    with N8n() as server:
        yield server


@pytest.fixture
def scenario(tmp_path, n8n):
    """Runs a function, which is given the runtime and a way to sync some workflows."""

    async def within(function):
        async with running(tmp_path / "test.db") as runtime:

            async def sync(*workflows, **choices):
                n8n.workflows = list(workflows)
                syncing = runtime.sync_with(N8nApi(n8n.url, KEY), SyncChoices("ana", **choices))
                return {each.id: each for each in await syncing.once()}

            await function(runtime, sync)

    return lambda function: complete(within(function))


def states(runtime):
    return {each.id: (each.version_id, each.active) for each in runtime.workflows.deployed()}


def test_a_sync_turns_nothing_on_or_off_and_a_bad_workflow_stops_no_other(scenario):
    @scenario
    async def _(runtime, sync):
        live = [drawn(name) for name in ("on", "deleted", "archived", "same")]
        await deploy(runtime, *live, activate=True, max_concurrent_runs=3)
        await deploy(runtime, drawn("off"))
        published = {"active": True, "activeVersion": drawn("off", "2")}
        theirs = [
            drawn("on", "2"),
            drawn("off", "3", **published),
            drawn("archived", "2", isArchived=True),
            drawn("same", active=True),
            drawn("new", active=True),
            drawn("shelved", isArchived=True),
            drawn("blank", nodes=[], connections={}),
            chain(node("X", "madeUp"), id="odd"),
        ]
        before = states(runtime)
        assert (await sync(*theirs, dry_run=True))["on"].deployed
        assert states(runtime) == before

        found = await sync(*theirs)
        assert {name: each.status for name, each in found.items()} == {
            **dict.fromkeys(["on", "off"], "changed"),
            **dict.fromkeys(["new", "odd"], "new"),
            **dict.fromkeys(["deleted", "archived"], "gone"),
            "same": "unchanged",
        }
        assert states(runtime) == before | {
            "on": ("on-2", True),
            "off": ("off-2", False),
            "new": ("new-1", False),
        }
        assert found["on"].changes == ["changed node 'Set': assignments.assignments[0].value"]
        assert "madeUp" in found["odd"].problem
        assert "active in n8n too" in found["same"].warnings[0]
        assert "not the draft" in found["off"].warnings[0]
        assert not any(each.deployed for each in (await sync(*theirs)).values())


def test_workflows_may_swap_addresses_and_one_that_takes_anothers_is_left_out(scenario):
    @scenario
    async def _(runtime, sync):
        await deploy(runtime, drawn("a"), drawn("b"), activate=True)
        await sync(drawn("a", "2", path="b"), drawn("b", "2", path="a"))
        found = await sync(drawn("a", "3", path="a"), drawn("b", "3", path="a"))
        assert "both listen" in found["a"].problem
        assert states(runtime) == {"a": ("a-2", True), "b": ("b-3", True)}


def test_an_edit_that_needs_a_credential_waits_for_it(scenario):
    def guarded(name):
        hook = webhook(name, authentication="headerAuth")
        hook["credentials"] = {"httpHeaderAuth": {"id": "c", "name": "Callers"}}
        return drawn(name, "2") | chain(start=hook, name=name)

    @scenario
    async def _(runtime, sync):
        await deploy(runtime, drawn("a"), activate=True)
        found = await sync(guarded("a"), guarded("new"))
        assert "'Callers' (id c) is missing" in found["a"].problem
        assert states(runtime) == {"a": ("a-1", True), "new": ("new-2", False)}

        await runtime.services.vault.put({Label("c", "Callers", "httpHeaderAuth"): {}})
        assert (await sync(guarded("a")))["a"].deployed


def test_what_an_operator_has_done_stands_until_the_next_edit(scenario):
    @scenario
    async def _(runtime, sync):
        for value in "121":
            await sync(drawn("a", value))
        assert runtime.workflows.deployed()[0].version == 3
        await runtime.workflows.roll_back("a", "ben")
        assert "ben has since rolled back" in (await sync(drawn("a", "1")))["a"].held
        assert (await sync(drawn("a", "4")))["a"].deployed
        await runtime.workflows.undeploy(["a"], "ben")
        assert "ben has since undeployed" in (await sync(drawn("a", "4")))["a"].held
        assert states(runtime) == {}


def test_switching_off_in_n8n_does_not_deploy_a_draft_that_was_passed_over(scenario):
    def published(name, draft):
        return drawn(name, draft, active=True, activeVersion=drawn(name))

    @scenario
    async def _(runtime, sync):
        await deploy(runtime, published("a", "2"), drawn("b"), activate=True)
        await sync(published("b", "2"))
        found = await sync(drawn("a", "2"), drawn("b", "2"))
        assert all("never published" in each.held for each in found.values())
        await sync(drawn("a", "3"), drawn("b", "2", activeVersion=drawn("b", "2")))
        assert states(runtime) == {"a": ("a-3", True), "b": ("b-2", True)}


def test_nor_does_it_deploy_one_that_an_import_passed_over(stepfold, n8n):
    storage = N8nStorage(stepfold.folder / "n8n")
    storage.workflow(drawn("a"))
    assert "not the draft" in stepfold("n8n", "import", storage.folder).stdout
    n8n.workflows = [drawn("a", "2", versionId="draft")]
    [found] = stepfold.json("n8n", "sync", n8n.url, "--api-key", KEY)["workflows"]
    assert "never published" in found["held"]


def test_a_draft_is_taken_once_it_has_been_left_alone(scenario):
    @scenario
    async def _(runtime, sync):
        saved_at = datetime.fromtimestamp(runtime.now() / 1000 - 30, UTC).isoformat()
        draft = drawn("a", updatedAt=saved_at)
        assert "editing" in (await sync(draft, settle_ms=60_000))["a"].held
        assert (await sync(draft, settle_ms=20_000))["a"].deployed


@pytest.mark.parametrize("failure", [Answer(b"", 502), Answer(b"n8n is starting up"), Answer({})])
def test_nothing_is_deployed_from_half_a_list(scenario, n8n, failure):
    @scenario
    async def _(runtime, sync):
        n8n.failure = failure
        with pytest.raises(N8nOutage):
            await sync(*map(drawn, "abc"))
        assert states(runtime) == {}


def test_the_key_follows_no_redirect(n8n):
    with Server() as elsewhere:
        n8n.failure = redirect(elsewhere.url)
        with pytest.raises(Refusal, match="a redirect"):
            complete(N8nApi(f"{n8n.url}/api/v1/", KEY).workflows())
        assert elsewhere.requests == []


def test_the_command_prints_no_key_and_a_dry_run_leaves_no_database(stepfold, n8n):
    n8n.workflows = [drawn("a"), chain(node("X", "madeUp"), id="odd")]
    stepfold.env["N8N_API_KEY"] = KEY
    shown = stepfold("n8n", "sync", n8n.url, "--dry-run", status=1).stdout
    assert "✓ a: new\n  would be deployed as version 1, inactive" in shown
    assert "✗ odd (test): new\n  not deployed: node 'X'" in shown
    assert list(stepfold.folder.iterdir()) == []

    stepfold.env["N8N_API_KEY"] = "a-stale-key"
    with_password = n8n.url.replace("//", "//ana:a-password@")
    refused = stepfold("n8n", "sync", with_password, "--watch", status=2).stderr
    assert refused == f"Error: {n8n.url} answered 401: the API key is wrong or has expired\n"


def test_a_watch_outlasts_an_outage_and_tells_only_what_is_new(stepfold, n8n):
    def told():
        return [
            (each["id"], each["status"])
            for each in json.loads(watch.stdout.readline())["workflows"]
        ]

    n8n.workflows, n8n.failure = [drawn("a"), drawn("b")], Answer(b"", 503)
    stepfold.env["N8N_API_KEY"] = KEY
    watch = stepfold.start("n8n", "sync", n8n.url, "--watch", "--interval", 0.02, "--json")
    n8n.wait_for(3)
    n8n.failure = None
    assert told() == [("a", "new"), ("b", "new")]
    n8n.workflows = [drawn("b")]
    assert told() == [("a", "gone")]
    n8n.wait_for(len(n8n.requests) + 2)
    n8n.workflows = [drawn("b", "2")]
    assert told() == [("b", "changed")]
    watch.terminate()
    assert watch.communicate()[1].count("will keep trying") == 1


def test_a_change_is_deployed_only_if_it_rehearses_as_the_same(scenario):
    @scenario
    async def _(runtime, sync):
        await sync(drawn("shop"))
        run, _ = await runtime.start(plan_of(drawn("shop")), items_from({}))
        await runtime.settled(run)
        refused = (await sync(drawn("shop", "2"), rehearse=True))["shop"]
        assert (refused.deployed, refused.problem) == (False, "runs would be different")
        assert refused.runs[0].differences[0].text == "Set gives other data"
        taken = (await sync(drawn("shop", "={{ 2 - 1 }}"), rehearse=True))["shop"]
        assert taken.deployed and [each.same for each in taken.runs] == [True]


def test_an_edit_that_leaves_a_node_unfilled_does_not_replace_the_working_version(scenario):
    unfilled = chain(node("Page", "html", 1.2), start=webhook("a"), name="a")

    @scenario
    async def _(runtime, sync):
        await deploy(runtime, drawn("a"), activate=True)
        found = await sync(drawn("a", "2") | unfilled)
        assert "node 'Page': the field 'html' is empty" in found["a"].problem
        assert states(runtime) == {"a": ("a-1", True)}
