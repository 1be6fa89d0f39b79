"""The JSON API, over a real socket."""

import json
import os

import pytest
from click.testing import CliRunner
from openapi_spec_validator import validate

from stepfold.cli.main import main
from stepfold.engine.outcomes import Hold
from stepfold.engine.reasons import Restored
from support import chain, complete, node, setter
from support.api import AUTHORIZED, OPENAPI_FILE, Api

PLAIN = chain(setter("A", {"a": "1"}), node("B"), id="plain", name="Plain")
WAITS = chain(node("Wait", "wait", 1.1, {"amount": 1, "unit": "days"}), node("B"))
FAILS = chain(node("A"), node("B", "stopAndError", 1, {"errorMessage": "Out of stock"}))


@pytest.fixture
def api(tmp_path):
    with Api(tmp_path / "test.db") as server:
        yield server


def ids(page):
    return [run["id"] for run in page["runs"]]


def test_the_committed_openapi_file_is_valid_and_is_the_one_served(api):
    served = api.request("GET", "/api/v1/openapi.json", None, AUTHORIZED).json
    if os.environ.get("STEPFOLD_REWRITE"):
        OPENAPI_FILE.write_text(json.dumps(served, indent=2) + "\n")
    assert json.loads(OPENAPI_FILE.read_text()) == served, "STEPFOLD_REWRITE=1 rewrites it"
    validate(served)
    manual = OPENAPI_FILE.with_name("api.md").read_text()
    for path, methods in served["paths"].items():
        assert all(f"`{method.upper()} {path}`" in manual for method in methods), path


def test_it_reads_a_run_just_as_the_command_line_does(api, tmp_path):
    def printed(*words):
        return CliRunner().invoke(main, [*words, "--json", "--db", f"{tmp_path}/test.db"]).stdout

    name = api.ran(PLAIN, input=[{"n": 1}, {"n": 2}])
    assert api.runs()[0].json() == [{"n": 1, "a": "1"}, {"n": 2, "a": "1"}]
    assert api("GET", "/runs")["runs"] == json.loads(printed("runs"))
    assert api("GET", f"/runs/{name[:12]}") == json.loads(printed("show", name))
    assert api("GET", "/runs/last/replay?step=1") == json.loads(
        printed("replay", name, "--step", "1")
    )
    for query, words in (("", []), ("node=A&step=2", ["--node", "A", "--step", "2"])):
        lines = printed("history", name, *words).splitlines()
        assert api("GET", f"/runs/last/history?{query}")["events"] == [*map(json.loads, lines)]
        assert lines


def test_runs_and_events_come_page_by_page(api):
    names = [api.ran(PLAIN) for _ in range(4)][::-1]
    first = api("GET", "/runs?limit=2")
    second = api("GET", f"/runs?limit=2&before={first['next']}")
    assert (ids(first), ids(second), second["next"]) == (names[:2], names[2:], None)

    events, after = [], 0
    while after is not None:
        page = api("GET", f"/runs/last/history?limit=5&after={after}")
        events, after = events + page["events"], page["next"]
    assert len(events) > 10
    assert events == api("GET", "/runs/last/history")["events"]


def test_runs_are_filtered(api):
    plain, waiting, failed = api.ran(PLAIN, key="k"), api.ran(WAITS), api.ran(FAILS)
    for query, expected in {
        "status=waiting&status=error": [failed, waiting],
        "workflow=Plain": [plain],
        "key=k": [plain],
        "node=Wait": [waiting],
        "error=stock": [failed],
        "since=2999-01-01T00:00:00Z": [],
        "label=a=b": [],
        "held=true": [],
    }.items():
        assert ids(api("GET", f"/runs?{query}")) == expected, query


def test_a_key_gives_the_first_run(api):
    first, second = (api("POST", "/runs", {"workflow": PLAIN, "key": "k"}) for _ in range(2))
    assert (first["isNew"], second) == (True, {"id": first["id"], "isNew": False})


def test_a_waiting_run_is_resumed_released_or_canceled(api):
    first, second = api.ran(WAITS), api.ran(WAITS)
    assert "not waiting for a callback" in api("POST", f"/runs/{first}/resume", {"data": {}}, 422)
    api("POST", f"/runs/{first}/resume", {"now": True})

    assert "not held" in api("POST", f"/runs/{second}/release", status=422)
    complete(api.runtime.ownership.post(second, Hold(Restored())))
    assert api("POST", f"/runs/{second}/release")["held"] is None
    assert "has not finished" in api("POST", f"/runs/{second}/erase", status=422)
    assert api("POST", f"/runs/{second}/cancel")["status"] == "canceled"

    resumed, canceled = api.runs()
    assert resumed.status == "success"
    assert "the API canceled it" in canceled.history[-1]
    assert "already ended" in api("POST", f"/runs/{first}/cancel", status=422)


def test_a_failed_run_is_retried_forked_and_erased(api):
    failed = api.ran(FAILS, input={"n": 1})
    retry = api("POST", f"/runs/{failed}/retry", {"workflow": chain(node("A"), node("B"))})
    fork = api("POST", f"/runs/{failed}/fork", {"step": 1, "pins": {"B": [{"n": 2}]}})
    assert (retry["origin"], fork["origin"]) == (failed, failed)
    assert [run.json() for run in api.runs()[1:]] == [[{"n": 1}], [{"n": 2}]]

    erasure = api("POST", f"/runs/{failed}/erase")
    assert {each["id"] for each in erasure["copies"]} == {retry["id"], fork["id"]}
    assert api("GET", f"/runs/{failed}")["erased"]
    assert "stock" not in json.dumps(api("GET", f"/runs/{failed}/history"))


def test_a_start_or_a_repair_says_when_it_leaves_out_a_draft(api):
    drafted = PLAIN | {"activeVersion": {part: FAILS[part] for part in ("nodes", "connections")}}
    failed = api.ran(FAILS)
    for path, body in [
        ("/runs", {}),
        (f"/runs/{failed}/retry", {}),
        (f"/runs/{failed}/fork", {"step": 1}),
    ]:
        assert "published version" in api("POST", path, body | {"workflow": drafted})["notice"]
    assert "notice" not in api("POST", "/runs", {"workflow": PLAIN})


def test_a_workflow_is_deployed_paused_and_undeployed(api):
    api("POST", "/workflows", {"workflows": [PLAIN], "dryRun": True})
    assert api("GET", "/workflows") == {"workflows": []}
    api("POST", "/workflows", {"workflows": [PLAIN, WAITS | {"id": "a/b c"}]})

    assert api("POST", "/workflows/Plain/pause") == {"workflow": "plain", "paused": True}
    name = api.ran("Plain")
    assert api("GET", "/runs?held=true")["runs"][0]["held"] == "WorkflowPaused"
    api("POST", "/workflows/plain/unpause")
    api("POST", f"/runs/{name}/resume")
    assert api.runs()[0].status == "success"

    assert api("DELETE", "/workflows/a%2Fb%20c") == {"undeployed": ["a/b c"]}
    assert [each["id"] for each in api("GET", "/workflows")["workflows"]] == ["plain"]


def test_each_bad_request_is_told_its_cause_and_changes_nothing(api):
    name = api.ran(PLAIN)
    unknown = chain(node("Odd", "noSuchType"))
    for method, path, body, status, cause in [
        ("GET", "/runs/zzz", None, 404, "no run 'zzz'"),
        ("GET", "/runs?before=zzz", None, 404, "no run 'zzz'"),
        ("GET", "/runs?limit=0", None, 400, "limit"),
        ("GET", "/runs?status=done", None, 400, "done"),
        ("GET", "/runs?stauts=error", None, 400, "stauts"),
        ("GET", "/runs?since=2030-01-01T00:00:00", None, 400, "timezone"),
        ("GET", "/runs/last/replay?step=9", None, 422, "steps 0 to 3"),
        ("GET", f"/runs/last/history?after={10**30}", None, 400, "after"),
        ("GET", "/runs/last/history?node=Z", None, 422, "'Z'"),
        ("POST", "/runs", None, 400, "workflow"),
        ("POST", "/runs", {"workflow": "absent"}, 404, "absent"),
        ("POST", "/runs", {"workflow": {}}, 422, "nodes"),
        ("POST", "/runs", {"workflow": unknown}, 422, "noSuchType"),
        ("POST", "/runs", {"workflow": PLAIN, "input": [1]}, 400, "input[0]"),
        ("POST", "/runs", {"workflow": PLAIN, "start": "Z"}, 422, "'Z'"),
        ("POST", "/runs/last/retry", None, 422, "has not failed"),
        ("POST", "/runs/last/fork", {"step": -1}, 422, "out of range"),
        ("POST", "/runs/last/cancel", {"hard": True}, 400, "hard"),
        ("POST", "/workflows", {"workflows": [PLAIN, unknown]}, 422, "noSuchType"),
        ("POST", "/workflows", {"workflows": [{"nodes": []}]}, 400, "an id or a name"),
        ("POST", "/workflows/absent/pause", None, 404, "absent"),
        ("DELETE", "/workflows/absent", None, 404, "absent"),
    ]:
        assert cause in api(method, path, body, status), path
    assert "not JSON" in api.request("POST", "/api/v1/runs", "{", AUTHORIZED).json["error"]
    wrong_method = api.request("PUT", "/api/v1/runs", None, AUTHORIZED)
    assert (wrong_method.status, wrong_method.headers["Allow"]) == (405, "GET,POST")
    assert (ids(api("GET", "/runs")), api("GET", "/workflows")["workflows"]) == ([name], [])


def test_a_draining_server_starts_nothing(api):
    complete(api.runtime.drain(0))
    reply = api.request("POST", "/api/v1/runs", None, AUTHORIZED, json={"workflow": PLAIN})
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")
    assert api("GET", "/runs")["runs"] == []
