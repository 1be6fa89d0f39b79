"""`n8n import` brings waiting executions. `tests/real_n8n` has those of a real n8n."""

import pytest

from stepfold.audit.verify import verify
from stepfold.scheduler.n8n.source.flatted import unflatten
from stepfold.store.rows import RunFilter
from support import Finished, chain, complete, node, setter
from support.api import TOKEN, Api
from support.forms import field, form_ending, form_wait
from support.http import Server, request_node
from support.n8n_import import ANSWERED, FED, ORDER, ORDERS, answer, bring, fates, hooked
from support.n8n_storage import BEGAN, encrypted, moment, task
from support.webhooks import callback_wait, say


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


def test_flatted_keeps_numbers_and_texts_apart_and_ends_a_circle():
    assert unflatten('[{"a": "1", "b": 1, "c": "2", "d": "2"}, "0", ["0", "1"]]') == {
        "a": "0",
        "b": 1,
        "c": [None, "0"],
        "d": [None, "0"],
    }
