"""n8n's public API. The sets of fields are those in the replies of n8n 2.40.7."""

import json
from urllib.parse import quote

import pytest

from stepfold.nodes.loading.workflow_file import read_workflow
from stepfold.nodes.loading.writing import document_of
from support import chain, node, setter, workflow
from support.api import AUTHORIZED, TOKEN, Api
from support.http import Server, exported, request_node, with_credentials
from support.webhooks import webhook

LISTED = {"id", "finished", "mode", "retryOf", "retrySuccessId", "status", "startedAt"}
LISTED |= {"stoppedAt", "workflowId", "waitTill"}
WHOLE = LISTED | {"createdAt", "deletedAt", "storedAt", "tracingContext", "deduplicationKey"}
WHOLE |= {"jsonSizeBytes", "binaryDataSizeBytes", "workflowVersionId", "usedPrivateCredentials"}
DATA = {"data", "customData", "workflowData"}
WORKFLOW = {"id", "name", "active", "activeVersionId", "createdAt", "updatedAt", "isArchived"}
WORKFLOW |= {"versionId", "triggerCount", "nodes", "connections", "nodeGroups", "settings"}
WORKFLOW |= {"staticData", "meta", "pinData", "tags", "shared", "activeVersion"}

FINE = chain(setter("B", {"a": "1"}), id="fine", name="All fine", versionId="v1")
FAILS = chain(node("B", "stopAndError", 1, {"errorMessage": "Out of stock"}), id="fails")
WAITS = chain(node("Wait", "wait", 1.1, {"resume": "webhook"}), id="waits")


class N8nApi(Api):
    def n8n(self, method, path, body=None, status=200, key=TOKEN):
        reply = self.request(method, f"/api/v1{path}", None, {"X-N8N-API-KEY": key}, json=body)
        assert reply.status == status, reply.text
        return reply.json if status == 200 else reply.json["message"]

    def ids(self, path):
        return [each["id"] for each in self.n8n("GET", path)["data"]]


@pytest.fixture
def api(tmp_path):
    with N8nApi(tmp_path / "test.db") as server:
        server("POST", "/workflows", {"workflows": [FINE, FAILS, WAITS]})
        yield server


def test_the_header_chooses_the_api_and_only_the_token_opens_it(api):
    assert api.n8n("GET", "/workflows", status=401, key="wrong") == "Unauthorized"
    assert api.n8n("GET", "/nothing", status=401, key="") == "Unauthorized"
    assert "does not have GET /api/v1/runs" in api.n8n("GET", "/runs", status=404)
    api.n8n("DELETE", "/workflows/fine", status=405)
    both = AUTHORIZED | {"X-N8N-API-KEY": TOKEN}
    assert len(api.request("GET", "/api/v1/workflows", None, both).json["workflows"]) == 3
    assert api.request("GET", "/api/v1/executions", None, AUTHORIZED).status == 404
    assert api.request("GET", "/metrics", None, {"X-N8N-API-KEY": TOKEN}).status == 401


def test_executions_are_listed_filtered_paged_and_read(api):
    fine, failed, waiting = (api.ran(name) for name in ("fine", "fails", "waits"))
    page = api.n8n("GET", "/executions?limit=2&unknown=1")
    assert [(each["id"], set(each)) for each in page["data"]] == [
        (waiting, LISTED),
        (failed, LISTED),
    ]
    assert page["data"][0]["waitTill"] == "3000-01-01T00:00:00.000Z"
    last = api.n8n("GET", f"/executions?includeData=true&cursor={quote(page['nextCursor'])}")
    assert last["nextCursor"] is None
    (only,) = last["data"]
    assert only["workflowVersionId"] == "v1"
    assert only["data"]["resultData"]["runData"]["B"][0]["data"]["main"][0][0]["json"] == {"a": "1"}

    assert (
        api.ids("/executions?status=error") == api.ids("/executions?workflowId=fails") == [failed]
    )
    assert (
        api.ids("/executions?status=crashed") == api.ids("/executions?workflowId=All%20fine") == []
    )
    assert api.ids("/executions?startedBefore=2001-01-01T00:00:00Z") == []
    assert len(api.ids("/executions?startedAfter=2001-01-01T00:00:00Z")) == 3
    moment = only["startedAt"]
    assert api.ids(f"/executions?startedAfter={moment}&startedBefore={moment}") == [fine]
    for query in ("status=odd", "cursor=x", "cursor=%C3%A9", "limit=-1", "startedAfter=now"):
        api.n8n("GET", f"/executions?{query}", status=400)

    whole = api.n8n("GET", f"/executions/{fine}")
    assert (set(whole), whole["workflowVersionId"], whole["finished"]) == (WHOLE, "v1", True)
    assert set(api.n8n("GET", f"/executions/{fine}?includeData=true")) == WHOLE | DATA
    assert api.n8n("POST", f"/executions/{waiting[:-1]}/stop", status=404) == "Not Found"


def test_a_retry_answers_with_its_end_and_can_take_the_deployed_version(api):
    failed = api.ran("fails")
    again = api.n8n("POST", f"/executions/{failed}/retry")
    assert (again["status"], again["mode"], again["retryOf"]) == ("error", "retry", failed)
    results = again["data"]["resultData"]
    for error in (results["error"], results["runData"]["B"][0]["error"]):
        assert (error["name"], error["message"]) == ("NodeOperationError", "Out of stock")
        assert error["node"]["type"] == "n8n-nodes-base.stopAndError"

    api("POST", "/workflows", {"workflows": [FINE | {"id": "fails"}]})
    mended = api.n8n("POST", f"/executions/{failed}/retry", {"loadWorkflow": True})
    assert mended["status"] == "success"
    assert api.n8n("GET", f"/executions/{failed}")["retrySuccessId"] == mended["id"]
    for run in (failed, mended["id"], api.ran("waits")):
        api.n8n("POST", f"/executions/{run}/retry", status=409)


def test_executions_are_stopped_singly_and_by_filter(api):
    first, _, _ = (api.ran("waits") for _ in range(3))
    other = api.ran(WAITS | {"id": "other"})
    stopped = api.n8n("POST", f"/executions/{first}/stop")
    assert set(stopped) == {"mode", "startedAt", "stoppedAt", "finished", "status"}
    assert stopped["status"] == "canceled"
    api.n8n("POST", f"/executions/{first}/stop", status=409)
    api.n8n("POST", "/executions/stop", {}, status=400)
    chosen = {"status": ["waiting"], "workflowId": "waits"}
    assert api.n8n("POST", "/executions/stop", chosen) == {"stopped": 2}
    assert api.ids("/executions?status=waiting") == [other]


def test_workflows_are_listed_read_and_turned_on_and_off(api):
    api("POST", "/workflows", {"workflows": [chain(start=webhook(), id="hook", active=False)]})
    page = api.n8n("GET", "/workflows?limit=3")
    assert [set(each) for each in page["data"]] == [WORKFLOW] * 3
    assert api.ids(f"/workflows?cursor={page['nextCursor']}") == ["waits"]
    assert api.ids("/workflows?active=false") == ["hook"]
    assert (api.ids("/workflows?name=FINE"), api.ids("/workflows?tags=a")) == (["fine"], [])
    assert api.n8n("GET", "/workflows/fine")["activeVersion"]["nodes"][1]["name"] == "B"

    api.n8n("POST", "/workflows/hook/activate", {"versionId": "another"}, status=404)
    assert api.n8n("POST", "/workflows/hook/activate")["triggerCount"] == 1
    assert api.request("POST", "/webhook/hook").status == 200
    assert api.n8n("POST", "/workflows/hook/deactivate")["activeVersion"] is None
    assert api.request("POST", "/webhook/hook").status == 404
    api.n8n("POST", "/workflows/All%20fine/deactivate", status=404)


def test_neither_a_credential_nor_static_data_is_given_out(tmp_path):
    secret = "a-very-secret-value"
    db = with_credentials(
        tmp_path / "test.db", exported("httpHeaderAuth", name="X-Key", value=secret)
    )
    with Server() as echo, N8nApi(db) as api:
        asks = chain(request_node(echo.url, credential="httpHeaderAuth"), id="asks")
        api("POST", "/workflows", {"workflows": [asks | {"staticData": {"global": {"a": secret}}}]})
        run = api.ran("asks")
        assert echo.requests[0].headers["X-Key"] == secret
        paths = (
            "/executions?includeData=true",
            f"/executions/{run}?includeData=true",
            "/workflows",
        )
        replies = json.dumps([api.n8n("GET", path) for path in paths])
    assert '"x-key": "********"' in replies
    assert secret not in replies


def test_a_workflow_that_is_given_out_reads_as_the_same():
    nodes = [
        node("If", "if", 2.2, id="1", position=[1.5, 2], retryOnFail=True, executeOnce=True),
        node("Merge", "merge", 3, disabled=True, retry={"tries": 9, "pauseMs": 0, "backoff": 2}),
        node("Old", continueOnFail=True, credentials={"redis": "Mine"}, alwaysOutputData=True),
        node("Strict", onError="stopWorkflow", webhookId="hook"),
        node("Lenient"),
    ]
    document = workflow(nodes, ["Start > If", "If:1 > Merge:1", "If:1 > Old"], id="w")
    for tool in ("Strict", "Lenient"):
        document["connections"][tool] = {"ai_tool": [[{"node": "Old", "index": 0}]]}
    stored = read_workflow(document, "test").workflow
    assert read_workflow(document_of(stored), "other").workflow == stored
