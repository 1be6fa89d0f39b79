"""`n8n import`, from small databases in n8n's form. `tests/real_n8n` has those of a real one."""

import json
from base64 import b64encode
from contextlib import closing
from hashlib import md5

import pytest

from stepfold.audit.verify import verify
from stepfold.engine.errors import Refusal
from stepfold.scheduler import open_source
from stepfold.scheduler.n8n.source.flatted import unflatten
from stepfold.scheduler.vault.credentials import Label
from stepfold.store.rows import RunFilter
from support import Finished, chain, complete, node, postgres, setter
from support.api import TOKEN, Api
from support.forms import field, form_ending, form_wait
from support.http import Server, request_node
from support.n8n_storage import BEGAN, N8nStorage, encrypted, moment, task
from support.server import InProcess, webhook
from support.webhooks import callback_wait, say

ORDER = task(None, {"body": {"id": 7}})
FED = task("Webhook", {"body": {"id": 7}})
SAY_BOTH = say("={{ $('Webhook').item.json.body.id }} {{ $json.body.word }}")
ANSWERED = callback_wait(mode="responseNode")


def hooked(name, *nodes, **keys):
    return chain(*nodes, start=webhook(name, mode="lastNode"), name=name, **keys)


ORDERS = hooked("orders", ANSWERED, SAY_BOTH)


@pytest.fixture
def n8n(tmp_path):
    return N8nStorage(tmp_path / "n8n")


@pytest.fixture
def server(tmp_path):
    with InProcess(tmp_path / "stepfold.db", worker=True) as server:
        yield server


def bring(server, n8n, is_stopped=False):
    """The findings, by kind and id."""

    async def work():
        with open_source(n8n.source, folder=n8n.folder) as source:
            findings = server.runtime.n8n_import.bring(
                source, "ada", is_dry_run=False, is_said_to_be_stopped=is_stopped
            )
            return {f"{each.kind} {each.id}": each async for each in findings}

    return complete(work())


def fates(findings):
    return {name: each.fate for name, each in findings.items()}


def answer(server, number, word="yes", query=None):
    query = f"signature=token-{number}" if query is None else query
    return server.request("POST", f"/webhook-waiting/{number}?{query}", json={"word": word})


def ended(server, run_id):
    async def ending():
        await server.runtime.ending(run_id)

    store = server.runtime.store
    complete(ending())
    assert verify(store, run_id).faults == []
    return Finished(store, run_id)


def test_an_old_link_goes_on_with_the_earlier_data_and_only_once(server, n8n):
    """The execution is years old, and its time in n8n must not count against the timeout."""
    document = ORDERS | {"settings": {"executionTimeout": 60}}
    n8n.waiting(5, document, {"Webhook": ORDER, "Wait": FED | {"startTime": BEGAN + 10**9}})
    run = bring(server, n8n)["execution 5"].run

    assert answer(server, 5, query="signature=token-6").status == 401
    assert answer(server, 5, query="").status == 401
    assert answer(server, 6).status == 404
    assert answer(server, 5).text == "7 yes"
    assert ended(server, run).status == "success"
    assert answer(server, 5, "again").status == 409


@pytest.mark.parametrize(
    ("published_at", "mode", "copied", "is_deployed_version"),
    [
        (BEGAN - 1, "webhook", {"notice": ""}, True),
        (BEGAN + 1, "webhook", {"notice": ""}, False),
        (BEGAN - 1, "integrated", {"notice": ""}, False),
        (BEGAN - 1, "webhook", {"httpMethod": "PUT"}, False),
    ],
)
def test_the_defaults_that_n8n_has_filled_in_make_no_other_version(
    server, n8n, published_at, mode, copied, is_deployed_version
):
    n8n.workflow(ORDERS)
    publishing = {"workflowId": "orders", "versionId": "orders-1", "event": "activated"}
    n8n.add("workflow_publish_history", id=1, createdAt=moment(published_at), **publishing)
    first, *others = ORDERS["nodes"]
    copy = ORDERS | {"nodes": [first | {"parameters": first["parameters"] | copied}, *others]}
    n8n.waiting(5, copy, {"Webhook": ORDER, "Wait": FED}, mode=mode)
    run, runtime = bring(server, n8n)["execution 5"].run, server.runtime

    deployed = runtime.workflows.program("orders")
    assert runtime.repairs.has_version(run, deployed) is is_deployed_version


def test_what_n8n_kept_of_a_callers_secrets_is_masked_for_readers_alone(server, n8n, stepfold):
    """An earlier Wait's item has the token, which still opens the Wait that is open now."""
    guard = {"credentials": {"jwtAuth": {"id": "j", "name": "Callers"}}}
    tell = say("={{ $('First').item.json.query.signature }}")
    document = hooked("twice", callback_wait("First"), ANSWERED, tell)
    document["nodes"][0] |= guard
    caller = {"headers": {"authorization": "Bearer the.callers.jwt"}}
    first = {"query": {"signature": "token-5"}}
    tasks = {"Webhook": task(None, caller), "First": task("Webhook", first)}
    n8n.waiting(5, document, tasks | {"Wait": task("First", first)})
    run = bring(server, n8n)["execution 5"].run

    shown = stepfold("show", run, "--json").stdout
    stored = stepfold.db.read_bytes() + stepfold.db.with_suffix(".db-wal").read_bytes()
    for secret in ("token-5", "the.callers.jwt"):
        assert secret not in shown
        assert secret.encode() not in stored
    assert answer(server, 5).text == "token-5"


def test_a_credential_that_was_renamed_in_n8n_is_still_found(server, n8n):
    def calling(name, known_as):
        call = request_node(shop.url, authentication="genericCredentialType")
        call["parameters"]["genericAuthType"] = "httpHeaderAuth"
        call["credentials"] = {"httpHeaderAuth": {"id": "c", "name": known_as}}
        return call | {"name": name}

    fields = encrypted({"name": "X-Key", "value": "the-shops-key"})
    n8n.add("credentials_entity", id="c", name="Newest", type="httpHeaderAuth", data=fields)
    with Server(lambda _: {}) as shop:
        n8n.workflow(hooked("orders", calling("Call", "Older")))
        then = hooked("orders", callback_wait(mode="lastNode"), calling("Call", "Oldest"))
        n8n.waiting(5, then, {"Webhook": ORDER, "Wait": FED})
        found = bring(server, n8n)
        assert not any("missing" in note for each in found.values() for note in each.notes)
        assert server.request("POST", "/webhook/orders", json={}).status == 200
        assert answer(server, 5).status == 200
        assert [each.headers["X-Key"] for each in shop.requests] == ["the-shops-key"] * 2


def test_a_script_can_stop_an_execution_by_the_number_that_n8n_gave_it(tmp_path, n8n):
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED})
    with Api(tmp_path / "api.db") as api:
        run, key = bring(api, n8n)["execution 5"].run, {"X-N8N-API-KEY": TOKEN}
        assert api.request("POST", "/api/v1/executions/5/stop", None, key).status == 200
        read = api.request("GET", "/api/v1/executions/5", None, key).json
        assert (read["id"], read["status"]) == (run, "canceled")
        assert api.request("GET", "/api/v1/executions/6", None, key).status == 404


def test_the_resume_url_of_a_form_leads_on_to_the_form(server, n8n):
    document = hooked("ask", form_wait("Wait", field("Size")))
    n8n.waiting(5, document, {"Webhook": ORDER, "Wait": FED})
    bring(server, n8n)
    reply = server.request("GET", "/webhook-waiting/5?signature=token-5")
    assert reply.status == 307
    assert "Size" in server.request("GET", reply.headers["location"]).text


def test_workflows_come_in_one_commit_and_one_that_clashes_keeps_no_other_out(server, n8n):
    server.deploy(hooked("taken") | {"name": "ours"})
    for name in "abc":
        n8n.workflow(hooked(name))
    before = server.runtime.workflows.edition()
    bring(server, n8n)
    assert server.runtime.workflows.edition() == before + 1

    for name in ("d", "taken", "z"):
        n8n.workflow(hooked(name))
    complete(server.runtime.workflows.undeploy(["a"]))
    n8n.execute("UPDATE workflow_history SET versionId = 'b-2' WHERE versionId = 'b-1'")
    n8n.execute("UPDATE workflow_entity SET activeVersionId = 'b-2' WHERE id = 'b'")
    found = {each.id: each for each in bring(server, n8n).values()}
    assert fates(found) == {
        "a": "left out",
        **dict.fromkeys("bc", "here already"),
        **dict.fromkeys("dz", "imported"),
        "taken": "cannot come",
    }
    assert "another version" in found["b"].notes[0]
    assert found["c"].notes == []


def test_a_schedule_whose_zone_n8n_does_not_store_is_pointed_out(server, n8n, monkeypatch):
    monkeypatch.delenv("GENERIC_TIMEZONE", raising=False)
    clock = node("Clock", "scheduleTrigger", 1.2, {"rule": {"interval": [{"triggerAtHour": 9}]}})
    n8n.workflow(chain(start=clock, name="unsaid") | {"settings": {}})
    n8n.workflow(chain(start=clock, name="said") | {"settings": {"timezone": "Asia/Tokyo"}})
    found = bring(server, n8n)
    assert "New York" in found["workflow unsaid"].notes[-1]
    assert "New York" not in str(found["workflow said"].notes)


def test_a_timer_that_is_overdue_fires_and_a_file_comes_along(server, n8n):
    (n8n.folder / "storage").mkdir()
    (n8n.folder / "storage/note").write_text("from n8n")
    item = {"json": {}, "binary": {"data": {"id": "filesystem-v2:note", "mimeType": "text/plain"}}}
    read = node("Read", "extractFromFile", 1, {"operation": "text"})
    document = hooked("later", node("Wait", "wait", 1.1, {"unit": "days"}), read)
    tasks = {"Webhook": task(None, item), "Wait": task("Webhook", item)}
    n8n.waiting(1, document, tasks, until=BEGAN + 1000)

    run = ended(server, bring(server, n8n)["execution 1"].run)
    assert run.json("Read") == [{"data": "from n8n"}]


def family(n8n, child_wait=None, items=1, **parameters):
    called = node("Called", "executeWorkflowTrigger", 1.1, {"inputSource": "passthrough"})
    child = chain(child_wait or callback_wait(), start=called, name="child")
    call = node("Call", "executeWorkflow", 1.2, {"workflowId": "child", **parameters})
    parent = hooked("parent", call, setter("Then", {"word": "={{ $json.body.word }}"}))
    started = task("Webhook", {}, metadata={"subExecution": {"executionId": "2"}})
    n8n.waiting(1, parent, {"Webhook": task(None, *[{}] * items), "Call": started})
    tasks = {"Called": task(None, {}), "Wait": task("Called", {})}
    link = {"executionId": "1", "shouldResume": True}
    n8n.waiting(2, child, tasks, mode="integrated", parentExecution=link)


@pytest.mark.parametrize("mode", ["once", "each"])
def test_a_parent_goes_on_with_its_childs_result_and_starts_no_other(server, n8n, mode):
    family(n8n, mode=mode)
    found = bring(server, n8n)
    assert answer(server, 2).status == 200
    assert ended(server, found["execution 1"].run).json("Then")[0]["word"] == "yes"
    assert ended(server, found["execution 2"].run).status == "success"
    assert len(server.runs()) == 2


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"child_wait": form_ending("Wait")}, "the form's ending"),
        ({"mode": "each", "items": 2}, "one at a time"),
    ],
)
def test_a_parent_and_its_child_come_together_or_not_at_all(server, n8n, options, why):
    family(n8n, **options)
    found = bring(server, n8n)
    assert set(fates(found).values()) == {"cannot come"}
    assert why in found["execution 1"].notes[0]
    assert found["execution 2"].notes == ["its parent, execution 1, cannot come"]
    assert server.runtime.store.runs(RunFilter()) == []


def test_what_cannot_come_is_named_and_keeps_nothing_else_out(server, n8n):
    tasks = {"Webhook": ORDER, "Wait": FED}
    strange = hooked("strange", ANSWERED, node("Odd", "n8n-nodes-odd.odd"))
    n8n.workflow(strange)
    n8n.workflow(ORDERS, is_published=False)
    n8n.waiting(1, strange, tasks)
    n8n.waiting(2, ORDERS, tasks, mode="manual")
    n8n.waiting(3, ORDERS, tasks, executionData={"nodeExecutionStack": []})
    outside = {"json": {}, "binary": {"data": {"id": "filesystem-v2:../config"}}}
    n8n.waiting(4, ORDERS, tasks | {"Webhook": task(None, outside)})
    n8n.waiting(5, ORDERS, tasks)
    n8n.execute('UPDATE execution_data SET data = \'[{"a": "9"}]\' WHERE executionId = 5')
    n8n.waiting(6, ORDERS, tasks)
    n8n.execute("UPDATE execution_entity SET status = 'running' WHERE id = 6")
    n8n.waiting(7, ORDERS, tasks)

    found = bring(server, n8n)
    assert found.pop("execution 7").fate == "imported"
    assert found.pop("workflow orders").fate == "left out"
    assert set(fates(found).values()) == {"cannot come"}
    causes = ["'Odd'", "'Odd'", "editor", "form", "have the file", "cannot be read", "not finished"]
    for finding, cause in zip(found.values(), causes, strict=True):
        assert cause in finding.notes[0]


def test_an_execution_from_before_tokens_keeps_its_bare_link(server, n8n):
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED}, resumeToken=None)
    assert "no signature" in bring(server, n8n)["execution 5"].notes[1]
    assert answer(server, 5, query="").text == "7 yes"


def fill(n8n):
    unseen = {"operation": "removeItemsSeenInPreviousExecutions"}
    new = node("New", "removeDuplicates", 2, unseen | {"dedupeValue": "={{ $json.body }}"}, id="n")
    n8n.workflow(hooked("once", new), static_data={"global": {"cursor": 1}})
    seen = {"mode": "entries", "data": [b64encode(md5(b"old").digest()).decode()]}
    n8n.add("processed_data", workflowId="once", context="n:n", value=seen)
    n8n.add("credentials_entity", id="c", name="Shop", type="t", data=encrypted({"key": "theirs"}))
    n8n.add("variables", id="v", key="HOST", value="theirs")
    n8n.add("data_table", id="T1", name="Bills")
    for index, (name, kind) in enumerate(
        {"due": "date", "paid": "boolean", "total": "number"}.items()
    ):
        n8n.add("data_table_column", dataTableId="T1", name=name, type=kind, index=index)
    times = dict.fromkeys(("createdAt", "updatedAt", "due"), moment(BEGAN))
    n8n.add("data_table_user_T1", id=4, paid=True, total=2.5, **times)
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED})


def is_new(server, text):
    reply = server.request("POST", "/webhook/once", text, {"Content-Type": "text/plain"})
    return bool(Finished(server.runtime.store, reply.headers["Stepfold-Run"]).json("New"))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_everything_comes_from_either_database(server, tmp_path, kind):
    if kind == "postgres":
        postgres.require()
    n8n = N8nStorage(
        tmp_path / "n8n", postgres.new_database() if kind == "postgres" else None, "x_"
    )
    fill(n8n)
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM x_variables")
        if kind == "postgres":  # a lock on the file shows only to another process
            with pytest.raises(Refusal, match="seems to be running"):
                bring(server, n8n)
        found = bring(server, n8n, is_stopped=True)

    runtime, at = server.runtime, "2023-11-14T22:13:20.000Z"
    assert list(fates(found).values()) == ["imported"] * 7
    assert runtime.services.vault.fields(Label("c", "Shop", "t")) == {"key": "theirs"}
    assert runtime.variables.all() == {"HOST": "theirs"}
    assert runtime.with_tables(lambda tables: tables.all()[0].rows()) == [
        {"id": 4, "due": at, "paid": True, "total": 2.5, "createdAt": at, "updatedAt": at}
    ]
    assert [is_new(server, each) for each in ("old", "new", "new")] == [False, True, False]
    assert answer(server, 5).text == "7 yes"


def test_a_second_import_adds_what_is_new_and_undoes_nothing(server, n8n, stepfold):
    fill(n8n)
    runtime, label = server.runtime, Label("c", "Shop", "t")
    bring(server, n8n)
    complete(runtime.credentials.update(label, {"key": "ours"}))
    complete(runtime.variables.delete("HOST"))
    runtime.with_tables(lambda tables: tables.all()[0].clear())
    stepfold("static", "set", "once", '{"cursor": 9}')
    assert is_new(server, "here")

    n8n.execute("UPDATE workflow_entity SET staticData = ?", '{"global": {"cursor": 2}}')
    seen = {"mode": "entries", "data": [b64encode(md5(b"there").digest()).decode()]}
    n8n.execute("UPDATE processed_data SET value = ?", json.dumps(seen))
    n8n.waiting(6, ORDERS, {"Webhook": ORDER, "Wait": FED})
    new = [name for name, fate in fates(bring(server, n8n)).items() if fate != "here already"]

    assert new == ["seen keys once/n", "execution 6"]
    assert runtime.services.vault.fields(label) == {"key": "ours"}
    assert runtime.variables.all() == {}
    assert runtime.with_tables(lambda tables: tables.all()[0].rows()) == []
    assert stepfold.json("static", "show", "once") == {"global": {"cursor": 9}}
    assert [is_new(server, each) for each in ("old", "here", "there")] == [False] * 3

    n8n.execute("UPDATE execution_entity SET status = 'success' WHERE id = 5")
    assert bring(server, n8n)["execution 5"].fate == "in both"


def test_what_only_n8n_has_changed_since_comes_and_what_both_have_is_named(server, n8n):
    def change_in_n8n(number):
        n8n.execute("UPDATE credentials_entity SET data = ?", encrypted({"key": f"v{number}"}))
        n8n.execute("UPDATE variables SET value = ?", f"v{number}")
        times = dict.fromkeys(("createdAt", "updatedAt"), moment(BEGAN))
        n8n.add("data_table_user_T1", id=number, **times)
        found = bring(server, n8n)
        return {found[each].fate for each in ("credential c", "variable HOST", "data table T1")}

    def here():
        rows = runtime.with_tables(lambda tables: tables.all()[0].rows())
        key = runtime.services.vault.fields(label)["key"]
        return key, runtime.variables.all()["HOST"], [row["id"] for row in rows]

    runtime, label = server.runtime, Label("c", "Shop", "t")
    fill(n8n)
    bring(server, n8n)
    n8n.execute("DELETE FROM data_table_user_T1")
    assert change_in_n8n(5) == change_in_n8n(6) == {"imported"}
    assert here() == ("v6", "v6", [5, 6])

    complete(runtime.credentials.update(label, {"key": "ours"}))
    complete(runtime.variables.set("HOST", "ours"))
    runtime.with_tables(lambda tables: tables.all()[0].insert({}))
    assert change_in_n8n(9) == {"left out"}
    assert here() == ("ours", "ours", [5, 6, 7])


def test_the_statement_to_cancel_names_the_table_and_spares_what_n8n_has_ended(stepfold, tmp_path):
    n8n = N8nStorage(tmp_path / "n8n", prefix="x_")
    for number in (5, 6):
        n8n.waiting(number, ORDERS, {"Webhook": ORDER, "Wait": FED})
    statement = stepfold("n8n", "import", n8n.folder).stderr.splitlines()[-1]
    n8n.execute("UPDATE x_execution_entity SET status = 'success' WHERE id = 6")
    n8n.execute(statement)
    found = stepfold.json("n8n", "import", n8n.folder, status=1)
    assert [(each["id"], each["fate"]) for each in found] == [("6", "in both")]


def files_in(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def test_while_n8n_runs_only_a_dry_run_goes_ahead_and_nothing_changes(stepfold, n8n):
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM variables")
        fill(n8n)  # so all of it is in the write-ahead log
        refused = stepfold("n8n", "import", n8n.folder, "--n8n-is-stopped", status=2)
        assert "n8n is running" in refused.stderr
        assert "go on with 1 waiting execution" in refused.stderr
        assert (
            "✓ execution 5 of orders\n" in stepfold("n8n", "import", n8n.folder, "--dry-run").stdout
        )
    assert not stepfold.db.exists()

    (n8n.folder / "crash.journal").touch()
    before = files_in(n8n.folder)
    assert "--n8n-is-stopped" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    done = stepfold("n8n", "import", n8n.folder, "--n8n-is-stopped")
    assert files_in(n8n.folder) == before

    n8n.execute(done.stderr.splitlines()[-1])
    with open_source(n8n.source) as source:
        assert list(source.executions(["waiting"])) == []


def test_a_new_credential_comes_while_colleagues_go_on_using_the_editor(stepfold, n8n):
    n8n.workflow(ORDERS)
    stepfold("n8n", "import", n8n.folder)
    n8n.waiting(5, ORDERS, {"Webhook": ORDER, "Wait": FED}, mode="manual")
    n8n.add("credentials_entity", id="c", name="Shop", type="t", data=encrypted({"key": "new"}))
    with closing(n8n.connect()) as as_n8n:
        as_n8n.execute("SELECT * FROM variables")
        assert "✓ credential Shop" in stepfold("n8n", "import", n8n.folder, status=1).stdout


def test_the_wrong_key_is_refused_before_anything_comes(stepfold, n8n):
    fill(n8n)
    stepfold.env["N8N_ENCRYPTION_KEY"] = "another"
    assert "encryption key" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    assert not stepfold.db.exists()


def test_the_key_is_read_from_a_file_that_windows_has_saved(stepfold, n8n):
    fill(n8n)
    config = n8n.folder / "config"
    text = config.read_text()
    config.write_text('{"encryptionKey": 7}')
    assert "`config`" in stepfold("n8n", "import", n8n.folder, status=2).stderr
    config.write_text(text, "utf-8-sig")
    stepfold("n8n", "import", n8n.folder)


def test_flatted_keeps_numbers_and_texts_apart_and_ends_a_circle():
    assert unflatten('[{"a": "1", "b": 1, "c": "2", "d": "2"}, "0", ["0", "1"]]') == {
        "a": "0",
        "b": 1,
        "c": [None, "0"],
        "d": [None, "0"],
    }
